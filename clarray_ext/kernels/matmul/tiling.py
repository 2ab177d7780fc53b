"""The shape of one work-group's share of a product."""

from typing import NamedTuple

from ...base.dtypes import DType
from ...codegen import vendor

MIN_SPAN = 256  # summed elements that make a split worth its partial results


class Tiling(NamedTuple):
    """A tile of `height` by `width` has `down` by `across` members: work-items, or warps if it has stages."""

    height: int
    width: int
    down: int
    across: int
    depth: int
    staged: DType  # what operands are kept as in local memory
    stages: int = 0
    in_strips: bool = False

    @property
    def threads(self) -> int:
        return self.down * self.across * (vendor.MATRIX_WARP if self.stages else 1)
