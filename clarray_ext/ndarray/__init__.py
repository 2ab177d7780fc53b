"""The parts of CLArray."""
