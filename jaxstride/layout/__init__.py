"""Stride algebra: pure functions of integers that import nothing from JAX or the library."""

from jaxstride.layout.core import Layout

__all__ = ["Layout"]
