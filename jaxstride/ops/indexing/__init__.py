"""Indexing by tensors: gathers, scatters and masks."""
