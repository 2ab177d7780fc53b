"""What needs no device: errors, dtypes, layouts, options, and tracing sizes."""
