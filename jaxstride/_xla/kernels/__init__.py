"""Array kernels: pure functions of JAX arrays, with their variants for each platform."""
