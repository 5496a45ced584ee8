"""Runs small kernels without compiling: one NumPy rule for each JAX primitive, and a trace that generates Python."""
