"""tutorial.py PROGRAM [--redraw]: fails if docs/tutorial.md shows what sinter no longer gives.

PROGRAM is examples/tutorial.cpp, built. The page's text blocks must be part of its output, and the
page's pictures must be its drawings. With --redraw, which needs Graphviz, they are written anew.
"""

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pages import ROOT, blocks

PAGE = ROOT / "docs" / "tutorial.md"
FIGURES = ROOT / "docs" / "figures"
STYLE = ["-Nfontname=Helvetica", "-Nfontsize=10", "-Nheight=0.25", "-Nwidth=0.4"]
STYLE += ["-Efontname=Helvetica", "-Efontsize=10", "-Earrowsize=0.6"]
STYLE += ["-Gfontname=Helvetica", "-Gfontsize=10", "-Granksep=0.2", "-Gnodesep=0.12"]


def stamp(drawing: str) -> str:
    """Ties a picture to its drawing, so that checking it needs no Graphviz."""
    return f"<!-- drawing {hashlib.sha256(drawing.encode()).hexdigest()[:16]} -->\n"


def redraw(name: str, drawing: str) -> None:
    picture = subprocess.check_output(["dot", "-Tsvg", *STYLE], input=drawing, text=True)
    (FIGURES / f"{name}.dot").write_text(drawing)
    (FIGURES / f"{name}.svg").write_text(picture + stamp(drawing))


def faults(output: str, drawings: dict[str, str]) -> Iterator[str]:
    for block in blocks(PAGE):
        if block.language == "text" and block.text not in output:
            yield f"{block}: the program does not print this. It prints:\n{output}"
    for name in sorted({*drawings, *(file.stem for file in FIGURES.glob("tutorial-*"))}):
        source, picture = FIGURES / f"{name}.dot", FIGURES / f"{name}.svg"
        if name not in drawings or f"(figures/{picture.name})" not in PAGE.read_text("utf-8"):
            yield f"{name} must be both drawn by the program and shown in {PAGE}"
        elif not source.is_file() or source.read_text() != drawings[name]:
            yield f"{source} is stale: run python3 {sys.argv[0]} {sys.argv[1]} --redraw"
        elif not picture.is_file() or not picture.read_text().endswith(stamp(drawings[name])):
            yield f"{picture} is stale: run python3 {sys.argv[0]} {sys.argv[1]} --redraw"


def main(program: str, redraws: bool) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "SINTER_DEVICE": "emulator"}
        output = subprocess.check_output([program, folder], env=environment, text=True)
        drawings = {file.stem: file.read_text() for file in Path(folder).iterdir()}
    if redraws:
        for name, drawing in drawings.items():
            redraw(name, drawing)
    return "\n".join(faults(output, drawings)) or None


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--redraw"]):
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], redraws=len(sys.argv) > 2))
