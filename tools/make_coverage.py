"""Rewrites the generated part of coverage.md from the registry: `python -m tools.make_coverage`."""

import textwrap
from pathlib import Path

import numpy as np
from numpy.testing.overrides import get_overridable_numpy_array_functions

from clarray_ext import scipy
from clarray_ext.ndarray.dispatch import IMPLEMENTATIONS
from clarray_ext.random.arguments import ON_DEVICE
from clarray_ext.routines import exchange, host_io
from clarray_ext.ufuncs.table import ROWS

PAGE = Path(__file__).parents[1] / "docs/coverage.md"
START, END = "<!-- generated: start -->", "<!-- generated: end -->"
DEVICE, HOST, FALLBACK = "On the device", "On the host by nature", "By fallback"
NUMPY = "NumPy " + ".".join(np.__version__.split(".")[:2])


def place(function):
    if function in (np.shares_memory, np.may_share_memory):  # they compare addresses, and transfer nothing
        return DEVICE
    if function in IMPLEMENTATIONS and IMPLEMENTATIONS[function].__module__ in (
        exchange.__name__,
        host_io.__name__,
    ):
        return HOST
    return DEVICE if function in IMPLEMENTATIONS or function in ROWS else FALLBACK


def functions(module, wanted=callable):
    values = {name: getattr(module, name) for name in module.__all__}
    return {
        name: place(f) for name, f in values.items() if callable(f) and not isinstance(f, type) and wanted(f)
    }


def sections():
    """For each group of functions, where each of them runs."""
    overridable = get_overridable_numpy_array_functions()
    methods = {name for name in dir(np.random.Generator) if not name.startswith("_")} - {
        "bit_generator",
        "spawn",
    }
    return {
        "Overridable functions of `numpy`": functions(np, overridable.__contains__),
        "Ufuncs of `numpy`": functions(np, lambda f: isinstance(f, np.ufunc)),
        "`numpy.linalg`": functions(np.linalg),
        "`numpy.fft`": functions(np.fft),
        "`cx.random.Generator`": {name: DEVICE if name in ON_DEVICE else FALLBACK for name in methods},
    }


def listed(label, names):
    return textwrap.fill(f"**{label}:** " + " ".join(f"`{name}`" for name in sorted(names)), 110)


def generated():
    groups, places = sections(), (DEVICE, HOST, FALLBACK)
    rows = [(f"Names in {NUMPY}", *places), ("---",) * 4]
    rows += [
        (title, *(list(group.values()).count(where) for where in places)) for title, group in groups.items()
    ]
    parts = ["\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)]
    for title, group in groups.items():
        names = {where: [name for name in group if group[name] == where] for where in places}
        parts += [f"## {title}", *(listed(where, found) for where, found in names.items() if found)]
    for name in scipy.__all__:
        parts += [f"## `cx.scipy.{name}`", listed(DEVICE, getattr(scipy, name).__all__)]
    parts += ["SciPy's other names in these modules run by fallback."]
    return "\n\n".join([START, *parts, END])


def updated(page):
    return page[: page.index(START)] + generated() + page[page.index(END) + len(END) :]


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
