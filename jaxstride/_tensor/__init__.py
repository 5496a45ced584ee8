"""The data of a Tensor: its storage, dtype and device."""
