"""The OpenCL runtime: the only package that imports pyopencl."""
