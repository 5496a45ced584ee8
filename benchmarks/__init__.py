"""Benchmarks beside PyTorch and plain JAX. Run `python -m benchmarks --help`."""
