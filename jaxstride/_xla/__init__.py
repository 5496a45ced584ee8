"""Functions and primitives on JAX arrays, written so that XLA compiles them correctly and to fast code."""
