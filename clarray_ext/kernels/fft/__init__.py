"""Fourier transforms. transform.py breaks one of any length into those that tile.py does in one kernel."""
