"""Draws docs/figures/copy-speed.svg from the memory-bound table in docs/performance.md.

python3 benchmarks/plot_copy_speed.py           writes the chart
python3 benchmarks/plot_copy_speed.py --check   fails if the chart is not that of the table
"""

import itertools
import math
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGE = DOCS / "performance.md"
CHART = DOCS / "figures" / "copy-speed.svg"

OWN_COLUMNS = ["Workload", "Copy", "sinter", "Copy speed"]  # each further column is a peer
WIDTH, HEIGHT = 900, 326
LEFT, RIGHT, TOP, BOTTOM = 56, 892, 34, 184


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    percents: list[float]


def memory_bound_rows() -> list[dict[str, str]]:
    lines = PAGE.read_text("utf-8").partition("## Memory-bound workloads")[2].splitlines()
    from_table = itertools.dropwhile(lambda line: not line.startswith("|"), lines)
    table = [
        [cell.strip(" `*") for cell in line.strip("|").split("|")]
        for line in itertools.takewhile(lambda line: line.startswith("|"), from_table)
    ]
    if len(table) < 3 or table[0][: len(OWN_COLUMNS)] != OWN_COLUMNS:
        sys.exit(f"{PAGE}: 'Memory-bound workloads' needs a table that starts with {OWN_COLUMNS}")
    return [dict(zip(table[0], cells, strict=True)) for cells in table[2:]]


def best_copy_speed(row: dict[str, str], columns: list[str]) -> float:
    """A cell without a time is a peer that did not run."""
    cells = [row[column].replace(",", "") for column in columns]
    times = [float(cell) for cell in cells if re.fullmatch(r"[\d.]+", cell)]
    if not times:
        sys.exit(f"{PAGE}: {row['Workload']} has no time under {columns}")
    return 100 * float(row["Copy"].replace(",", "")) / min(times)


def text(x: float, y: float, words: str, anchor: str = "end", angle: int = 0) -> str:
    place = f"translate({x:.1f} {y:.1f}) rotate({angle})"
    return f'<text transform="{place}" text-anchor="{anchor}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def chart(workloads: list[str], all_series: list[Series]) -> str:
    highest = max(100, *(percent for series in all_series for percent in series.percents))
    scale = (BOTTOM - TOP) / (10 * math.ceil(highest / 10))
    step = (RIGHT - LEFT) / len(workloads)
    bar = 0.76 * step / len(all_series)

    parts = [box(0, 0, WIDTH, HEIGHT, "white")]
    parts.append(text(14, (TOP + BOTTOM) / 2, "% of a device copy's speed", "middle", -90))
    for percent in range(0, 101, 25):
        y = BOTTOM - scale * percent
        parts.append(box(LEFT, y, RIGHT - LEFT, 1, "#555" if percent == 100 else "#ddd"))
        parts.append(text(LEFT - 6, y + 4, str(percent)))
    for place, workload in enumerate(workloads):
        parts.append(text(LEFT + step * (place + 0.6), BOTTOM + 11, workload, angle=-40))
    for number, series in enumerate(all_series):
        for place, height in enumerate(scale * percent for percent in series.percents):
            x = LEFT + step * (place + 0.12) + bar * number
            parts.append(box(x, BOTTOM - height, bar, height, series.colour))
        mean = statistics.geometric_mean(series.percents)
        x = LEFT + 220 * number
        parts.append(box(x, 10, 12, 12, series.colour))
        parts.append(text(x + 18, 20, f"{series.name}: geometric mean {mean:.0f}%", "start"))

    frame = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="11"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>', *parts, "</svg>\n"]
    )


def chart_of_table() -> str:
    rows = memory_bound_rows()
    peers = [column for column in rows[0] if column not in OWN_COLUMNS]
    return chart(
        [row["Workload"] for row in rows],
        [
            Series("sinter", "#1f6fb4", [best_copy_speed(row, ["sinter"]) for row in rows]),
            Series(
                "best peer on each row", "#f0a860", [best_copy_speed(row, peers) for row in rows]
            ),
        ],
    )


if __name__ == "__main__":
    if not sys.argv[1:]:
        CHART.write_text(chart_of_table())
    elif sys.argv[1:] != ["--check"]:
        sys.exit(__doc__)
    elif CHART.read_text() != chart_of_table():
        sys.exit(f"{CHART} is stale: run python3 {sys.argv[0]}")
