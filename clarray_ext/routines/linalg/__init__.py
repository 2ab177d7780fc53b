"""`numpy.linalg`'s decompositions, and what stands on them. Importing these registers their routines."""

from . import cholesky, least_squares, lu, qr, spectral

__all__ = ["cholesky", "least_squares", "lu", "qr", "spectral"]
