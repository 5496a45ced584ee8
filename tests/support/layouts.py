"""Tensors of the same values in every kind of layout, for T = torch or jaxstride."""

import math

SHAPE = (2, 3, 4, 5)


def make_sequence(T, *shape, dtype=None):
    values = T.arange(math.prod(shape), dtype=T.float32).reshape(shape) % 11 - 3
    return values if dtype is None else values.abs().to(getattr(T, dtype))


def _make_contiguous(T, **kw):
    return make_sequence(T, *SHAPE, **kw)


LAYOUTS = {
    "contiguous": _make_contiguous,
    "channels_last": lambda T, **kw: _make_contiguous(T, **kw).contiguous(memory_format=T.channels_last),
    "transposed": lambda T, **kw: make_sequence(T, 5, 3, 4, 2, **kw).transpose(0, 3),
    "gapped": lambda T, **kw: make_sequence(T, 2, 3, 8, 7, **kw)[:, :, ::2, :5],
    "offset": lambda T, **kw: make_sequence(T, 5, 3, 4, 5, **kw)[2:4],
    "expanded": lambda T, **kw: make_sequence(T, 2, 1, 4, 5, **kw).expand(SHAPE),
}
DEGENERATE = {
    "size_one": lambda T, **kw: make_sequence(T, 2, 4, 1, 1, **kw).permute(0, 3, 1, 2),
    "empty": lambda T, **kw: make_sequence(T, 2, 3, 4, 5, **kw)[:, :, :0].transpose(1, 3),
}
