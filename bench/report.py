"""Turns timings into a table of ratios and bandwidths."""

from statistics import geometric_mean

EAGER = ("cupy", "torch", "numpy")


def report(results: list[dict]) -> str:
    """A Markdown table. The speed-up is against the fastest eager peer; "of copy", the fastest copy."""
    peers = list(dict.fromkeys(result["peer"] for result in results))
    rows: dict[str, dict[str, dict]] = {}
    for result in results:
        rows.setdefault(result["workload"], {})[result["peer"]] = result
    copies = [r["nbytes"] / r["seconds"] for r in rows.get("copy", {}).values()]
    table = [["workload", *(f"{name} ms" for name in peers), "speed-up", "GB/s", "of copy"]]
    speedups: dict[str, list[float]] = {}
    for name, row in rows.items():
        cells = [
            name,
            *(f"{row[peer]['seconds'] * 1e3:.4g}" if peer in row else "" for peer in peers),
            "",
            "",
            "",
        ]
        if ours := row.get("clarray"):
            rate = ours["nbytes"] / ours["seconds"]
            cells[-2:] = f"{rate / 1e9:.0f}", f"{rate / max(copies):.0%}" if copies else ""
            if eager := [row[peer]["seconds"] for peer in EAGER if peer in row]:
                speedups.setdefault(ours["group"], []).append(min(eager) / ours["seconds"])
                cells[-3] = f"{min(eager) / ours['seconds']:.2f}"
        table.append(cells)
    table.insert(1, ["---"] * len(table[0]))
    means = ", ".join(f"{group} {geometric_mean(values):.2f}" for group, values in speedups.items())
    first_calls = [
        f"First call of {name}: " + ", ".join(f"{peer} {row[peer]['first_call']:.2f} s" for peer in row)
        for name, row in rows.items()
        if any("." in peer for peer in row)
    ]
    return "\n".join(
        [
            *("| " + " | ".join(cells) + " |" for cells in table),
            "",
            *first_calls,
            f"Geometric mean speed-up: {means}",
        ]
    )
