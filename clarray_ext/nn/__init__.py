"""The operators of neural networks that plain array arithmetic cannot express well."""

from .attending import attention

__all__ = ["attention"]
