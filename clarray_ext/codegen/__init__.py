"""How a graph becomes a kernel and its arguments."""
