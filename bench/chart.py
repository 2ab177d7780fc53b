"""`python -m bench.chart results.json chart.svg` draws the applications of `python -m bench --json`."""

import json
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

from .report import EAGER


def main(results, picture):
    seconds = {}
    for entry in json.loads(Path(results).read_text()):
        if entry["group"] == "application":
            seconds.setdefault(re.sub(r", \d.*", "", entry["workload"]), {})[entry["peer"]] = entry["seconds"]
    ratios = sorted(
        (min(row[p] for p in EAGER if p in row) / row["clarray"], name) for name, row in seconds.items()
    )
    values, names = zip(*ratios, strict=True)
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 0.22 * len(names) + 0.8), layout="constrained")
    axes.bar_label(axes.barh(names, values, color="#3b6fb6"), fmt="%.1fx", padding=3)
    axes.axvline(1, color="#555", linewidth=1)
    axes.margins(x=0.08, y=0.02)
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"Speed-up over the fastest eager peer: geometric mean {geometric_mean(values):.1f}x", size=11
    )
    figure.savefig(picture, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
