"""Text and HTML representations of a Tensor."""
