"""Quantized arrays: affine, float8 and nf4 schemes, and GGUF's block formats."""

from .array import QuantizedArray, from_blocks, quantize
from .files import load, save
from .formats import FORMATS as _FORMATS
from .gguf_files import GGUFFile, load_gguf
from .safetensors_files import SafetensorsFile, load_safetensors
from .schemes import SCHEMES as _SCHEMES

SCHEME_NAMES = (*_SCHEMES, *_FORMATS)

__all__ = [
    "SCHEME_NAMES",
    "GGUFFile",
    "QuantizedArray",
    "SafetensorsFile",
    "from_blocks",
    "load",
    "load_gguf",
    "load_safetensors",
    "quantize",
    "save",
]
