"""Saving and loading. docs/quantization.md describes the format; pickles hold the same records."""

import io
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ..array import CLArray, as_shape, asarray
from ..base.dtypes import UINT8, device_dtype
from ..base.errors import BuildError, DeviceError
from ..base.integers import ceil_div
from ..graph.host import host_array
from .arguments import find_scheme
from .array import QuantizedArray, from_blocks
from .blocks import BlockStore
from .coded import PARAMETERS
from .schemes import SCHEMES
from .selection import Window

FORMAT, VERSION = "clarray_ext.quant", 1

Record = tuple[dict[str, Any], dict[str, np.ndarray]]  # what JSON can hold, and arrays


def to_record(q: QuantizedArray) -> Record:
    store, window = q._store, q._window
    if isinstance(store, BlockStore):
        store, window = store.cropped(window)
        entry: dict[str, Any] = {"scheme": q.scheme, "shape": store.shape, "view": window._asdict()}
        return entry, {"blocks": store.to_bytes().get()}
    codes, zero_point = q.codes.get(), q.zero_point.get()
    if store.scheme.is_packed:
        nibbles = np.pad(codes.ravel().view(UINT8) & 15, (0, codes.size % 2))
        codes = nibbles[0::2] | nibbles[1::2] << 4
    if not isinstance(store.zero_point, CLArray):
        zero_point = np.asarray(store.zero_point)
    entry = {"scheme": q.scheme, "shape": q.shape, "axis": q.axis, "block_size": q.block_size}
    entry |= {"calibrated": store.calibrated} if store.calibrated else {}
    return entry, {"codes": codes, "scale": q.scale.get(), "zero_point": zero_point}


def from_record(entry: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> QuantizedArray:
    name, shape = entry["scheme"], as_shape(entry["shape"])
    if name not in SCHEMES:
        stored = from_blocks(arrays["blocks"], name, shape)
        return stored._over(stored._store, _checked_window(entry["view"], shape))
    codes, scheme = arrays["codes"], SCHEMES[name]
    if scheme.is_packed:
        if codes.dtype != UINT8 or codes.shape != (ceil_div(prod(shape), 2),):
            raise ValueError(f"{codes.nbytes} bytes are not the packed codes of shape {shape}")
        pairs = np.stack([codes << 4, codes], axis=-1).view(scheme.dtype) >> 4
        codes = pairs.ravel()[: prod(shape)]
    shared = {"axis": entry["axis"], "block_size": entry["block_size"]}
    q = QuantizedArray(codes.reshape(shape), arrays["scale"], arrays["zero_point"], scheme=name, **shared)
    calibrated = entry.get("calibrated", ())
    if not set(calibrated) <= set(PARAMETERS[: 2 - scheme.centred]):
        raise ValueError(f"{name} does not calibrate {calibrated}")
    return q._calibrating(calibrated)


def _checked_window(view: Mapping[str, Any], stored: tuple[int, ...]) -> Window:
    """A kernel trusts a window to stay inside its store."""
    window = Window(as_shape(view["shape"]), *(tuple(view[part]) for part in Window._fields[1:]))
    along = [axis for axis in window.axes if axis is not None]
    valid = (
        all(type(number) is int for number in (*along, *window.steps, *window.starts))
        and len(window.shape) == len(window.axes) == len(window.steps)
        and len(window.starts) == len(stored)
        and len(along) == len(set(along) & set(range(len(stored))))
        and all(n <= 1 for n, axis in zip(window.shape, window.axes, strict=True) if axis is None)
        and all(0 < abs(step) <= max(*stored, 1) for step in window.steps)
        and all(0 <= start <= n for start, n in zip(window.starts, stored, strict=True))
    )
    for stored_axis, start in enumerate(window.starts if valid and window.size else ()):
        axis = window.find(stored_axis)
        last = start if axis is None else start + (window.shape[axis] - 1) * window.steps[axis]
        valid = valid and min(start, last) >= 0 and max(start, last) < stored[stored_axis]
    if not valid:
        raise ValueError(f"the view {dict(view)} does not lie inside blocks of shape {stored}")
    return window


def save(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Write quantized and plain arrays to an .npz file. A failure leaves the old file whole."""
    if not isinstance(arrays, Mapping) or not all(isinstance(name, str) for name in arrays):
        raise TypeError("save takes a mapping from names, which are strings, to arrays")
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(temporary, "xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                _write_members(archive, arrays)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def _write_members(archive: zipfile.ZipFile, arrays: Mapping[str, Any]) -> None:
    def write(member: str, array: np.ndarray) -> None:
        with archive.open(f"{member}.npy", "w", force_zip64=True) as stream:
            np.lib.format.write_array(stream, array, allow_pickle=False)

    entries = []
    for number, (name, value) in enumerate(arrays.items()):
        if isinstance(value, QuantizedArray):
            entry, parts = to_record(value)
        else:
            entry, parts = {"scheme": None}, {"values": host_array(value)}
            device_dtype(parts["values"].dtype)  # refuse what `load` could not bring back
        entries.append({"name": name, **entry})
        for part, array in parts.items():
            write(f"{number}.{part}", array)
    header = json.dumps({"format": FORMAT, "version": VERSION, "arrays": entries})
    write("header", np.frombuffer(header.encode(), UINT8))


def load(path: str | os.PathLike[str]) -> dict[str, QuantizedArray | CLArray]:
    """The arrays that `save` wrote, on the current device."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_members(archive)
        except (MemoryError, BuildError, DeviceError):  # not the file's fault
            raise
        except KeyError as error:
            raise ValueError(
                f"cannot load {path}: it lacks a part that cx.quant.save writes ({error})"
            ) from error
        except (ValueError, TypeError) as error:
            raise ValueError(f"cannot load {path}: {error}") from error
        except Exception as error:  # zipfile, its codecs and the parsers each fail in their own ways
            raise ValueError(
                f"cannot load {path}: it is truncated, damaged or no .npz file ({error!r})"
            ) from error


def _read_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """Reads all of a member before trusting its header, since only then is the checksum tested."""
    content = archive.read(f"{member}.npy")
    stream, npy = io.BytesIO(content), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    values = np.frombuffer(content, dtype, offset=stream.tell())
    return values.reshape(as_shape(shape), order="F" if is_fortran else "C")


def _read_members(archive: zipfile.ZipFile) -> dict[str, QuantizedArray | CLArray]:
    read = partial(_read_array, archive)
    header = json.loads(read("header").tobytes())
    if (header["format"], header["version"]) != (FORMAT, VERSION):
        raise ValueError(
            f"it has version {header['version']} of {header['format']}, and this release reads "
            f"version {VERSION} of {FORMAT}"
        )
    found: dict[str, QuantizedArray | CLArray] = {}
    for number, entry in enumerate(header["arrays"]):
        if not isinstance(entry["name"], str) or entry["name"] in found:
            raise ValueError(f"the name {entry['name']!r} is repeated or is no string")
        if entry["scheme"] is None:
            found[entry["name"]] = asarray(read(f"{number}.values"))
        else:
            parts = ("codes", "scale", "zero_point") if entry["scheme"] in SCHEMES else ("blocks",)
            find_scheme(entry["scheme"])
            found[entry["name"]] = from_record(entry, {part: read(f"{number}.{part}") for part in parts})
    return found
