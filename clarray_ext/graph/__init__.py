"""Deferred evaluation: values are recorded as nodes, then planned, emitted and launched as kernels."""
