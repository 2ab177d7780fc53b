"""`cx.cuda`: the few names of `cupy.cuda` that scripts use to pick a device and to wait for it."""

from typing import Any, ClassVar, Self

from ..base.errors import DeviceError
from ..cl.context import Context, as_context, current_context, set_default_context
from ..cl.discovery import devices, select
from ..graph.host import synchronize

__all__ = ["Device", "Stream", "get_current_stream"]


class Device:
    """`with Device(n):` sends new arrays there. Device 0 is the default one, and None the current one."""

    def __init__(self, device: int | None = None) -> None:
        self._context = current_context() if device is None else _numbered(device)

    def __enter__(self) -> Self:
        self._context.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._context.__exit__(*error)

    def use(self) -> Self:
        """Make it the default device."""
        set_default_context(self._context)
        return self

    def synchronize(self) -> None:
        synchronize()


def _numbered(number: int) -> Context:
    first = select()
    listed = [first, *(device for device in (devices() if number else ()) if device != first)]
    if not 0 <= number < len(listed):
        raise DeviceError(f"there is no device {number}: they go from 0 to {len(listed) - 1}")
    return as_context(listed[number])


class Stream:
    """Each context has one in-order queue, so every stream is the same."""

    null: ClassVar["Stream"]

    def __init__(self, null: bool = False, non_blocking: bool = False) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def synchronize(self) -> None:
        synchronize()


Stream.null = Stream()


def get_current_stream() -> Stream:
    return Stream.null
