"""Turns timings into tables. A row is a workload, and a cell is one peer's time on it."""

from statistics import geometric_mean
from typing import NamedTuple


class Comparison(NamedTuple):
    heading: str
    meaning: str
    ours: str
    rivals: tuple[str, ...]


OURS = ("clarray", "cx.jit")
_LINE_FOR_LINE = ("cupy", "torch", "numpy")
_OWN_FORMS = ("cupy own", "torch own")
_COMPILED = ("cupy.fuse", "torch.compile", "torch.compile own", "jax.jit")
COLUMNS = (*OURS, *_LINE_FOR_LINE, *_OWN_FORMS, *_COMPILED, "numexpr", "opencv")

ANY_EAGER = Comparison(
    "x eager", "the fastest eager peer in any form", "clarray", _LINE_FOR_LINE + _OWN_FORMS
)
COMPARISONS = (
    Comparison("x same lines", "the fastest line-for-line eager peer", "clarray", _LINE_FOR_LINE),
    ANY_EAGER,
    Comparison("x compiler", "the best compiler", "clarray", _COMPILED),
    Comparison("cx.jit x eager", "the fastest eager peer in any form", "cx.jit", ANY_EAGER.rivals),
    Comparison("cx.jit x compiler", "the best compiler", "cx.jit", _COMPILED),
)
Row = dict[str, dict]


def by_workload(cells: list[dict]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for cell in cells:
        rows.setdefault(cell["workload"], {})[cell["peer"] + " own" * cell["own"]] = cell
    return rows


def speed_up(row: Row, comparison: Comparison) -> float | None:
    """Against the fastest rival. There is none if its result or ours differs from the reference."""
    timed = [row[name] for name in comparison.rivals if "seconds" in row.get(name, {})]
    ours, best = row.get(comparison.ours, {}), min(timed, key=lambda cell: cell["seconds"], default={})
    return best["seconds"] / ours["seconds"] if ours.get("agrees") and best.get("agrees") else None


def _milliseconds(cell: dict | None) -> str:
    if not cell:
        return ""
    return (
        f"{cell['seconds'] * 1e3:.4g}{'' if cell['agrees'] else ' DIFFERS'}"
        if "seconds" in cell
        else "FAILED"
    )


def _markdown(rows: dict[str, dict[str, str]]) -> str:
    """Without the columns that are empty."""
    headings = [h for h in next(iter(rows.values())) if any(row[h] for row in rows.values())]
    table = [["workload", *headings], ["---"] * (len(headings) + 1)]
    table += [[name, *(row[heading] for heading in headings)] for name, row in rows.items()]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in table)


def _table(rows: dict[str, Row], comparisons: list[Comparison], copy_rate: float) -> str:
    table = {}
    for name, row in rows.items():
        table[name] = texts = {f"{column} ms": _milliseconds(row.get(column)) for column in COLUMNS}
        texts |= {c.heading: f"{ratio:.2f}" if (ratio := speed_up(row, c)) else "" for c in comparisons}
        ours = row.get("clarray", {})
        rate = ours["nbytes"] / ours["seconds"] if "seconds" in ours and ours["group"] != "program" else 0
        texts["GB/s"] = f"{rate / 1e9:.0f}" if rate else ""
        texts["of copy"] = f"{rate / copy_rate:.0%}" if rate and copy_rate else ""
    return _markdown(table)


def _first_calls(rows: dict[str, Row]) -> list[str]:
    """Only where there are compilers to compare with."""
    table = {
        name: {c: f"{row[c]['first_call']:.2f}" if "first_call" in row.get(c, {}) else "" for c in COLUMNS}
        for name, row in rows.items()
        if row.keys() & set(_COMPILED)
    }
    return ["First calls in seconds; with --jobs they run side by side.", _markdown(table)] if table else []


def _mean(group: str, rows: dict[str, Row], comparison: Comparison) -> str:
    ratios = {
        name: speed_up(row, comparison)
        for name, row in rows.items()
        if comparison.ours in row and row.keys() & set(comparison.rivals)
    }
    if not (counted := [ratio for ratio in ratios.values() if ratio]):
        return ""
    left_out = "; ".join(name for name, ratio in ratios.items() if not ratio)
    return (
        f"- {group}: {comparison.ours} against {comparison.meaning}: {geometric_mean(counted):.2f}"
        f" over {len(counted)} rows{f' (left out: {left_out})' if left_out else ''}"
    )


def report(cells: list[dict]) -> str:
    """Markdown: a table for each group, then the geometric means. "Of copy" is of the fastest copy."""
    copies = [c["nbytes"] / c["seconds"] for c in cells if c["workload"] == "copy" and "seconds" in c]
    packages = sorted({package for cell in cells for package in cell.get("packages", ())})
    parts, means = [f"{cells[0]['device']}\n{', '.join(packages)}"], []
    for group in dict.fromkeys(cell["group"] for cell in cells):
        rows = by_workload([cell for cell in cells if cell["group"] == group])
        has_own_forms = any(row.keys() & set(_OWN_FORMS) for row in rows.values())
        comparisons = [c for c in COMPARISONS if has_own_forms or c is not ANY_EAGER]
        parts += [f"## {group}", _table(rows, comparisons, max(copies, default=0)), *_first_calls(rows)]
        means += filter(None, (_mean(group, rows, comparison) for comparison in comparisons))
    return "\n\n".join([*parts, "## Geometric mean speed-ups", "\n".join(means)])
