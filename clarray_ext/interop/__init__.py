"""Adapters to other libraries. Each is imported on first use, and nothing else depends on them."""
