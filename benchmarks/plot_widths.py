"""Plots copy speed against row width. Needs matplotlib.

./run benchmarks widths --peers none > sinter.tsv
./run benchmarks few_widths --peers inductor > inductor.tsv
python3 benchmarks/plot_widths.py sinter.tsv inductor.tsv widths.png
"""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

KINDS = {"softmax": "softmax", "rms_norm": "rmsNorm"}


def copy_speeds(table: Path, kind: str, column: str) -> tuple[list[int], list[float]]:
    with table.open(newline="") as file:
        rows = [r for r in csv.DictReader(file, delimiter="\t") if r["workload"].startswith(kind)]
    widths = [int(row["workload"].split(":")[1].split("x")[-1]) for row in rows]
    return widths, [100 * float(row["copy_us"]) / float(row[column]) for row in rows]


def plot(ours: Path, theirs: Path, picture: Path) -> None:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for axes, (kind, title) in zip(figure.subplots(1, 2, sharey=True), KINDS.items(), strict=True):
        axes.plot(*copy_speeds(ours, kind, "sinter_us"), ".-", label="sinter")
        axes.plot(*copy_speeds(theirs, kind, "inductor_us"), "s", label="torch.compile")
        axes.set_xscale("log", base=2)
        axes.set(title=title, xlabel="elements in a row", ylim=(0, 105))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("% of copy speed")
    figure.axes[0].legend(loc="lower center")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    plot(*map(Path, sys.argv[1:]))
