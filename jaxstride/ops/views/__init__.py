"""Views, which give a new layout over the same storage, and queries on tensors."""
