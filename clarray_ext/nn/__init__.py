"""The operators of neural networks that plain array arithmetic cannot express well."""

from .attending import attention
from .convolution import conv2d
from .pooling import pool2d

__all__ = ["attention", "conv2d", "pool2d"]
