"""Skeletons for linear algebra: whole small matrices (stacks.py), and the steps of large ones (panels.py)."""
