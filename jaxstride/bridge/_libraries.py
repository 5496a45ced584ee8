"""Special cases for one library each. None of them imports that library."""

from __future__ import annotations

import torch

from jaxstride._tensor.storage import Storage
from jaxstride._typing import Args, Kwargs
from jaxstride.bridge._internals import OpOverload

aten = torch.ops.aten


class LayerDropDetector:
    """In training, transformers branches on `torch.rand([]) < layerdrop`. For a probability of 0 that is a constant."""

    def __init__(self) -> None:
        self._last_uniform: Storage | None = None

    def record_result(self, op: OpOverload, storage: Storage) -> None:
        if op is aten.rand.default:
            self._last_uniform = storage

    def is_always_false(self, op: OpOverload, args: Args) -> bool:
        return op is aten.lt.Scalar and args[0].elem._storage is self._last_uniform and args[1] <= 0


def drop_tokenizer_encodings(instance: object, attributes: Kwargs) -> Kwargs:
    """As static data, the character offsets in a tokenizer's output would make `jit` compile for every batch."""
    return attributes | {"_encodings": None} if type(instance).__name__ == "BatchEncoding" else attributes
