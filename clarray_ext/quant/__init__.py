"""Quantized arrays."""

from .array import QuantizedArray, quantize

__all__ = ["QuantizedArray", "quantize"]
