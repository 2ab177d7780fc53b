"""Benchmarks against NumPy and, where installed, numexpr, CuPy, PyTorch and JAX. See docs/performance.md."""
