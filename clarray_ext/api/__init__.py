"""The names that users call, besides arrays and routines."""
