"""`cx.profile`: what ran, how long it took and how many bytes it moved."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..cl import events
from ..cl.context import all_contexts
from ..cl.events import Event
from ..cl.memory import format_bytes
from ..graph.launcher import launch_dropped


class Profile:
    """The events of a `with cx.profile()` block, in order, from all threads and devices."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def _of(self, *kinds: str) -> list[Event]:
        return [event for event in self.events if event.kind in kinds]

    @property
    def kernels(self) -> list[Event]:
        return self._of("kernel")

    @property
    def transfers(self) -> list[Event]:
        return self._of("upload", "download")

    @property
    def compiles(self) -> list[Event]:
        return self._of("compile")

    @property
    def fallbacks(self) -> list[Event]:
        return self._of("fallback")

    @property
    def allocations(self) -> list[Event]:
        return self._of("allocation")

    def table(self) -> list[tuple[str, ...]]:
        """A heading, then a row for each kind and name of event, the most time first."""
        groups: dict[tuple[str, str], list[Event]] = {}
        for event in self.events:
            if event.kind != "allocation":
                groups.setdefault((event.kind, event.name), []).append(event)
        totals = [
            (sum(e.seconds for e in group), sum(e.nbytes for e in group), len(group), key)
            for key, group in groups.items()
        ]
        rows: list[tuple[str, ...]] = [("kind", "name", "calls", "ms", "bytes", "GB/s")]
        for seconds, nbytes, calls, key in sorted(totals, reverse=True):
            traffic = (
                (format_bytes(nbytes), f"{nbytes / seconds / 1e9:.1f}") if nbytes and seconds else ("", "")
            )
            rows.append((*key, str(calls), f"{seconds * 1e3:.3f}", *traffic))
        return rows

    def __repr__(self) -> str:
        rows = self.table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>>>", widths, strict=True)
            )
            for row in rows
        )

    def _repr_html_(self) -> str:
        from ..interop.notebook import table_html

        kinds = ("kernels", "transfers", "compiles", "fallbacks")
        caption = ", ".join(f"{kind}: {len(getattr(self, kind))}" for kind in kinds)
        return table_html(caption, self.table(), text_columns=2)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the events in the format that chrome://tracing and Perfetto open."""
        origin = min((event.start for event in self.events), default=0)
        trace = [
            {
                "name": event.name,
                "cat": event.kind,
                "ph": "X",
                "ts": (event.start - origin) * 1e6,
                "dur": event.seconds * 1e6,
                "pid": 0,
                "tid": event.kind,
                "args": {"bytes": event.nbytes},
            }
            for event in self.events
        ]
        Path(path).write_text(json.dumps({"traceEvents": trace}), encoding="utf-8")


def _launch_all_dropped() -> None:
    for context in all_contexts():
        launch_dropped(context)
        context.flush()


@contextmanager
def profile() -> Iterator[Profile]:
    """Record kernels, transfers, compiles, allocations and host fallbacks.

    Each kernel is waited for, to read its device time. A result that is still pending at the end of the
    block has not run, so call `.wait()` on it inside.
    """
    result = Profile()
    _launch_all_dropped()
    events.listeners.append(result.events)
    try:
        yield result
        _launch_all_dropped()
    finally:
        events.listeners[:] = [listener for listener in events.listeners if listener is not result.events]
