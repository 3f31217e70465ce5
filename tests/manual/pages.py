"""The manual's pages, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCE = re.compile(r"[\s>]*(?P<fence>```+|~~~+)\s*(?P<language>[^`]*?)\s*")
NOTE = re.compile(r"\s*<!--(?P<note>.*)-->\s*")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int  # of the opening fence
    language: str
    text: str
    notes: list[str]  # the one-line HTML comments just above it

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def blocks(page: Path) -> list[Block]:
    found: list[Block] = []
    notes: list[str] = []
    lines = enumerate(page.read_text(encoding="utf-8").splitlines(), start=1)
    for number, line in lines:
        if comment := NOTE.fullmatch(line):
            notes.append(comment["note"].strip())
            continue
        if opening := FENCE.fullmatch(line):
            text = ""
            for _, inner in lines:
                if (closing := FENCE.fullmatch(inner)) and not closing["language"]:
                    break
                text += inner + "\n"
            else:
                raise SystemExit(f"{page}:{number}: this block is never closed")
            found.append(Block(page, number, opening["language"], text, notes))
        notes = []
    return found
