"""Ops that must allocate their result and little more, on any platform."""

from __future__ import annotations

import jaxstride as js

WORK = {
    "add": lambda x: x + x.contiguous(memory_format=js.channels_last),
    "views": lambda x: x.permute(0, 2, 3, 1)[1:, ::2] * 2,
    "expanded": lambda x: x[:, :1].expand(x.shape) + x,
    "diagonal": lambda x: x.diagonal(0, 1, 2) + 1,
    "windows": lambda x: x.unfold(3, 4, 2).contiguous(),
    "long_windows": lambda x: x.view(-1).unfold(0, 512, 128) + 1,
    "window_sums": lambda x: x.view(-1).unfold(0, 16, 1).sum(-1),
    "cat": lambda x: js.cat([x, x.mT], 1),
    "stack": lambda x: js.stack([x, x], -1),
    "normal": lambda x: js.normal(x, 0.5),
    "normal_of_tensors": lambda x: js.normal(x, x),
    "gapped_out": lambda x: js.neg(x[:, 0], out=x[:, 1]),
}
