"""What one bridged call has written, for error messages and for `checkpoint`."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator

from jaxstride._tensor.storage import Storage
from jaxstride.bridge._tensor import BridgeTensor

type TensorsById = weakref.WeakValueDictionary[int, BridgeTensor]


class MutationLog:
    def __init__(self) -> None:
        self._writers: dict[Storage, str] = {}
        self._regions: list[TensorsById] = []

    def record_writer(self, storage: Storage, location: str) -> None:
        self._writers[storage] = location

    def get_last_writer(self, storage: Storage) -> str | None:
        """The op and source line that last wrote `storage`, which is the root storage of an argument."""
        return self._writers.get(storage)

    def record_tensor(self, tensor: BridgeTensor) -> None:
        """`tensor` was created or written."""
        for region in self._regions:
            region[id(tensor)] = tensor

    @contextlib.contextmanager
    def track_region(self) -> Iterator[TensorsById]:
        """Collect the live tensors that are created or written inside."""
        self._regions.append(weakref.WeakValueDictionary())
        try:
            yield self._regions[-1]
        finally:
            self._regions.pop()
