"""`python -m bench.chart results.json chart.svg` draws the applications of `python -m bench --json`."""

import json
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

from .report import ANY_EAGER, by_workload, speed_up


def main(results, picture):
    cells = [cell for cell in json.loads(Path(results).read_text()) if cell["group"] == "application"]
    ratios = sorted(
        (ratio, re.sub(r", \d.*", "", name))
        for name, row in by_workload(cells).items()
        if (ratio := speed_up(row, ANY_EAGER))
    )
    values, names = zip(*ratios, strict=True)
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 0.22 * len(names) + 0.8), layout="constrained")
    axes.bar_label(axes.barh(names, values, color="#3b6fb6"), fmt="%.1fx", padding=3)
    axes.axvline(1, color="#555", linewidth=1)
    axes.margins(x=0.08, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    title = "Speed-up over the fastest eager peer, built-in functions included"
    figure.suptitle(f"{title}: geometric mean {geometric_mean(values):.1f}x", size=11)
    figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
