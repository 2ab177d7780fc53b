"""Non-linear filters and resize."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .filters import nonlinear_filter
from .resizing import resize

if TYPE_CHECKING:
    from ..scipy.ndimage.ranks import (
        maximum_filter,
        median_filter,
        minimum_filter,
        percentile_filter,
        rank_filter,
    )

__all__ = [
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "nonlinear_filter",
    "percentile_filter",
    "rank_filter",
    "resize",
]


def __getattr__(name: str) -> Any:
    """The five rank filters are those of `cx.scipy.ndimage`, which loads on first use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module("..scipy.ndimage.ranks", __name__), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
