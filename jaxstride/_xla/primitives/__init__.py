"""Custom JAX primitives, with their differentiation, batching and lowering rules."""
