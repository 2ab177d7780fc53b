"""`np.errstate`, for those who ask for more than NumPy's warnings.

The device has no floating-point flags. So its results are screened for the values that an error leaves
behind, and if there are any, NumPy repeats the call on host copies and reacts as it was told to.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from ml_dtypes import finfo

from ..base.dtypes import is_inexact
from ..base.options import call_with
from ..capture.nesting import leaves, map_nested
from ..capture.rehearsal import Rehearsal
from ..cl.context import existing_context
from ..graph.storage import SCALAR, View

_DIVISIONS = (np.floor_divide, np.remainder, np.fmod, np.divmod, np.reciprocal)


def checked(perform: Callable[[], Any], function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The result of `perform()`, which does on the device what `function(*args, **kwargs)` does in NumPy."""
    arrays = _arrays_in((args, kwargs))
    for context in existing_context(), *(array.context for array in arrays):
        if isinstance(context, Rehearsal):
            context.skipped_float_checks = True
            return call_with({}, perform)
    before = map_nested(_snapshot, (args, kwargs))
    result = call_with({}, perform)
    outputs = _arrays_in(result if result is not None else args[:2])
    has_floats = any(is_inexact(array.dtype) for array in arrays)
    tiny_counts = np.geterr()["under"] not in ("ignore", "warn")
    if any(
        call_with(_PLAIN, _is_suspect, a, has_floats or function in _DIVISIONS, tiny_counts) for a in outputs
    ):
        host_args, host_kwargs = map_nested(_on_host, before)
        function(*host_args, **host_kwargs)
    return result


_PLAIN = {"saturate": False, "activation": None}


def _arrays_in(value: Any) -> list[Any]:
    return [item for item in leaves(value) if isinstance(item, View)]


def _snapshot(value: Any) -> Any:
    """The call may overwrite its arguments. A device copy costs nothing unless that happens."""
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if not isinstance(value, View):
        return value
    copy = call_with({}, value.copy, "K")  # type: ignore[attr-defined]
    copy._storage.node.is_read = True
    return copy


def _on_host(value: Any) -> Any:
    if not isinstance(value, View):
        return value
    return value.get()[()] if value._flags & SCALAR else value.get()  # type: ignore[attr-defined]


def _is_suspect(result: Any, integers_count: bool, tiny_counts: bool) -> bool:
    """An integer shows no trace of a division by zero or of a cast from NaN, so it is always suspect then."""
    if not is_inexact(result.dtype):
        return integers_count and result.dtype.kind != "b"
    parts = (result.real, result.imag) if result.dtype.kind == "c" else (result,)
    least = finfo(result.dtype).tiny if tiny_counts else 0
    return not all((np.isfinite(part) & (abs(part) >= least)).all() for part in parts)
