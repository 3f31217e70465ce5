"""compile_samples.py COMPILER [FLAG...]: fails unless every C++ sample of the manual compiles.

A sample with a `main` is a program, and is compiled as it stands. Any other is taken as statements
that follow prelude.hpp. Comments on the lines just above its fence can say more:

    <!-- given: TensorView x, y; Tensor input; -->   the variables that it assumes
    <!-- at file scope -->                           it holds definitions, not statements
    <!-- from: examples/tutorial.cpp -->             it quotes that file, which the build compiles
"""

import subprocess
import sys
from pathlib import Path

from pages import PAGES, ROOT, Block, blocks

PRELUDE = f'#include "{Path(__file__).resolve().with_name("prelude.hpp")}"\n'
OTHER_LANGUAGES = ["cmake", "json", "python", "sh", "text"]


def note(sample: Block, kind: str) -> str:
    return " ".join(n.removeprefix(kind).strip() for n in sample.notes if n.startswith(kind))


def givens(sample: Block) -> str:
    declarations = [part for part in note(sample, "given:").split(";") if part.strip()]
    externs = "".join(f"extern {declaration};" for declaration in declarations)
    return f'#line {max(sample.line - 1, 1)} "{sample.page}"\n{externs}\n'


def code(sample: Block) -> str:
    return f'#line {sample.line + 1} "{sample.page}"\n{sample.text}'


def unindented(text: str) -> str:
    return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"


def is_quoted_from(sample: Block, file: Path) -> bool:
    return file.is_file() and unindented(sample.text) in unindented(file.read_text("utf-8"))


def compiles(unit: str, compiler: list[str]) -> bool:
    flags = ["-std=c++20", "-DSINTER_SEPARATE_COMPILATION", "-Werror", "-fsyntax-only"]
    command = [*compiler, *flags, "-x", "c++", "-"]
    return subprocess.run(command, input=unit, encoding="utf-8", check=False).returncode == 0


def main(compiler: list[str]) -> str | None:
    found = [block for page in PAGES for block in blocks(page)]
    samples = [block for block in found if block.language == "cpp"]
    faults = [
        f"{block}: name this block's language: cpp, {', '.join(OTHER_LANGUAGES)}"
        for block in found
        if block.language not in ["cpp", *OTHER_LANGUAGES]
    ]
    if not samples:
        return "found no sample"

    units: dict[str, str] = {}
    statements = PRELUDE
    for number, sample in enumerate(samples):
        if source := note(sample, "from:"):
            if not is_quoted_from(sample, ROOT / source):
                faults.append(f"{sample}: {source} does not hold these lines")
        elif "int main(" in sample.text:
            units[str(sample)] = code(sample)
        elif "at file scope" in sample.notes:
            units[str(sample)] = PRELUDE + givens(sample) + code(sample)
        else:
            body = f"void run() {{\n{code(sample)}}}"
            statements += f"namespace sample{number} {{\n{givens(sample)}{body}\n}}\n"
    units["a sample of statements"] = statements

    faults += [f"{name} does not compile" for name in units if not compiles(units[name], compiler)]
    print(f"{len(samples)} samples in {len(PAGES)} pages, compiled as {len(units)} units")
    return "\n".join([*faults, "", str(__doc__)]) if faults else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
