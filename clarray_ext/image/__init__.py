"""Non-linear filters and resize."""

from .filters import nonlinear_filter
from .ndimage import maximum_filter, median_filter, minimum_filter, percentile_filter, rank_filter
from .resizing import resize

__all__ = [
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "nonlinear_filter",
    "percentile_filter",
    "rank_filter",
    "resize",
]
