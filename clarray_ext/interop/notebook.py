"""HTML for notebooks. Only the values that are shown leave the device."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from ..base.integers import ceil_div
from ..cl.memory import format_bytes

THUMBNAIL_SIDE = 192
LEAST_IMAGE_SIDE = 32
PREVIEW_AXES = 3
CORNER = (5, 6)

# No colours are set, so that light and dark themes both work.
_CARD = (
    "display:inline-block;max-width:100%;box-sizing:border-box;padding:8px 12px;"
    "border:1px solid rgba(128,128,128,.4);border-radius:6px"
)
_BODY = "display:flex;gap:16px;align-items:flex-start;margin-top:6px"
_VALUES = f"margin:0;font:13px/1.3 monospace;white-space:pre;overflow:auto;max-height:{THUMBNAIL_SIDE}px"


def array_html(array: Any) -> str:
    facts = [f"shape {array.shape}", str(array.dtype), format_bytes(array.nbytes)]
    leading = max(array.ndim - PREVIEW_AXES, 0) if array.size else 0
    return _card("CLArray", facts, array, _preview(array, (0,) * leading, str))


def quantized_html(array: Any) -> str:
    if array.block_size:
        sharing = f"in blocks of {array.block_size} along axis {array.axis}"
    else:
        sharing = "per tensor" if array.axis is None else f"per index of axis {array.axis}"
    facts = [f"shape {array.shape}", f"{array.scheme} {sharing}", format_bytes(array.nbytes)]
    if array.nbytes:
        facts.append(f"{4 * array.size / array.nbytes:.1f}x smaller than float32")
    # Only a corner is decoded.
    corner = (*[0] * (array.ndim - 2), *[slice(n) for n in CORNER[len(CORNER) - min(array.ndim, 2) :]])
    is_small = not array.size or (array.ndim <= 2 and array[corner].shape == array.shape)
    preview = _preview(array, () if is_small else corner, lambda part: str(np.asarray(part)))
    return _card("QuantizedArray", facts, array, preview)


def _card(title: str, facts: Iterable[str], array: Any, preview: str) -> str:
    return (
        f'<div style="{_CARD}">'
        f"<div><b>{title}</b> &ensp;{' &middot; '.join(map(escape, facts))}</div>"
        f'<div style="opacity:.7;font-size:90%">on {escape(str(array.device))}</div>'
        f'<div style="{_BODY}">{_thumbnail(array)}<pre style="{_VALUES}">{escape(preview)}</pre></div>'
        "</div>"
    )


def _preview(array: Any, key: tuple[Any, ...], to_text: Callable[[Any], str]) -> str:
    label = ", ".join(f":{item.stop}" if isinstance(item, slice) else str(item) for item in key)
    with np.printoptions(threshold=100, edgeitems=3 if array.ndim < 3 else 2, precision=4, linewidth=90):
        return f"[{label}] =\n{to_text(array[key])}" if key else to_text(array)


def _thumbnail(array: Any) -> str:
    """For a large enough matrix, or an image with its 1, 3 or 4 channels last or first."""
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))
    if not is_image or min(array.shape[:2]) < LEAST_IMAGE_SIDE or array.dtype.kind == "c":
        return ""
    step = ceil_div(max(array.shape[:2]), THUMBNAIL_SIDE)
    down, across = (min(step, n // LEAST_IMAGE_SIDE) for n in array.shape[:2])  # keep a strip visible
    data = b64encode(_png(_pixels(np.atleast_3d(np.asarray(array[::down, ::across]))))).decode()
    return (
        f'<img alt="thumbnail" style="margin:0;image-rendering:pixelated" src="data:image/png;base64,{data}">'
    )


def _pixels(sample: np.ndarray) -> np.ndarray:
    """RGBA bytes. Values are stretched over their range unless they are colours already; NaN is clear."""
    finite = np.isfinite(sample)
    if sample.dtype != np.uint8:
        halves = np.where(finite, sample, 0).astype(float) / 2  # so that the range cannot overflow
        low, high = (halves[finite].min(), halves[finite].max()) if finite.any() else (0, 0)
        if sample.shape[2] > 1 and low >= 0 and high <= 0.5:
            low, high = 0, 0.5
        sample = np.rint((halves.clip(low, high) - low) / (high - low or 1) * 255).astype(np.uint8)
    pixels = np.full((*sample.shape[:2], 4), 255, np.uint8)
    pixels[..., : max(3, sample.shape[2])] = sample
    pixels[~finite.all(2)] = 0
    return pixels


def _png(pixels: np.ndarray) -> bytes:
    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each starts with its filter: none
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0),  # 8-bit RGBA
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def table_html(caption: str, rows: Sequence[Sequence[str]], text_columns: int) -> str:
    """The first row is the heading, and the columns after the text hold numbers."""

    def row(tag: str, cells: Sequence[str]) -> str:
        sides = ["left"] * text_columns + ["right"] * (len(cells) - text_columns)
        parts = (
            f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(row("td", cells) for cells in rows[1:])
    return f"<p>{escape(caption)}</p><table><thead>{row('th', rows[0])}</thead><tbody>{body}</tbody></table>"
