"""Function transformations, and Tensor as a pytree."""
