"""leaks.py COMPILER [FLAG...]: fails if sinter's headers add a macro or a global name of their own.

It reads the preprocessor's output, whose line markers say which file each piece comes from.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2] / "include" / "sinter"

TOKEN = re.compile(
    r"""^\#\ \d+\ "(?P<file>[^\n]*)"[^\n]*
      | ^\#(?P<directive>define|undef)\ (?P<macro>\w+)[^\n]*
      | ^\#[^\n]*
      | (?P<code> R"(?P<fence>[^\s(]*)\((?s:.*?)\)(?P=fence)"
                | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
                | \d[\w.']* | \w+ | :: | \S )""",
    re.MULTILINE | re.VERBOSE,
)

ALLOWED = re.compile(
    r"""namespace\ sinter\b.*
      | template\ <.*>\ struct\ std\ ::\ \w+\ <\ sinter\ ::.*
      | namespace\ boost | static_assert\ .* | .*\ BOOST_HANA_\w+\ <\ >  # from Hana's macros
      | struct\ (CU\w+_st|DLManagedTensor\w*|ncclComm)  # others' types, declared as they do
      | extern\ "C"\ .*\ __(asan|lsan|tsan|sanitizer)_\w+\ \(.*
      | """,
    re.VERBOSE,
)

# With separate compilation, a user's file sees the C++ standard library and no more.
HEAVY = re.compile(r"/(cuda\w*|nvrtc|cublas\w*|elf|link|dlfcn|fcntl|spawn|mman)\.h$|/boost/")


def leaks(command: list[str], separate: bool) -> Iterator[str]:
    text = subprocess.run(
        [*command, "-std=c++20", f"-I{LIBRARY.parent}", "-E", "-dD", "-x", "c++", "-"]
        + (["-DSINTER_SEPARATE_COMPILATION"] if separate else []),
        input="#include <sinter/harness.hpp>\n",
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    file, depth, declarations = "", 0, 0
    head: list[str] = []
    macros: dict[str, str] = {}
    for token in TOKEN.finditer(text):
        if token["file"]:
            file = token["file"]
            if separate and HEAVY.search(file):
                yield f"{file} is included although compilation is separate"
        elif not file.startswith(str(LIBRARY)):
            continue
        elif token["directive"] == "define":
            macros[token["macro"]] = file
        elif token["directive"] == "undef":
            if not macros.pop(token["macro"], None):
                yield f"{file} undefines {token['macro']}, which is not sinter's"
        elif code := token["code"]:
            if depth == 0 and code in ("{", ";"):
                declarations += 1
                if not ALLOWED.fullmatch(" ".join(head)):
                    yield f"{file} declares, outside namespace sinter: {' '.join(head)}"
                head = []
            elif depth == 0:
                head.append(code)
            depth += {"{": 1, "}": -1}.get(code, 0)
    assert depth == 0 and declarations > 20 and "SINTER_DECL" in macros, "the scan lost its place"
    for macro, file in macros.items():
        if not macro.startswith("SINTER_"):
            yield f"{file} leaves the macro {macro} defined"


if __name__ == "__main__":
    found = sorted({*leaks(sys.argv[1:], separate=False), *leaks(sys.argv[1:], separate=True)})
    sys.exit("\n".join(found) or 0)
