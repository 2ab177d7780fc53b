"""Kernel skeletons, which take their input from loaders and so absorb pending work."""
