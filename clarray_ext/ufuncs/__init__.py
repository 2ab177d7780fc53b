"""Elementwise operations and their reductions, with NumPy's rules. They take views and return nodes."""
