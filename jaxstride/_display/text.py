"""The text representation of a Tensor."""

from __future__ import annotations

import jax
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_host_array
from jaxstride._tensor import devices, dtypes
from jaxstride._tensor.sharding import is_concrete
from jaxstride._tensor.storage import StorageState
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._typing import Kwargs
from jaxstride.layout import formats
from jaxstride.layout.core import Layout

_MAX_SHOWN = 1000  # A tensor with more elements shows only the edges of each dimension.
_IMPLIED_DTYPES = (dtypes.float32, dtypes.bool_, dtypes.complex64, dtypes.int64)


def get_format_name(layout: Layout) -> str:
    """A name for the memory order of `layout`."""
    format = formats.suggest_format(layout)
    if layout.is_contiguous and format is formats.contiguous_format:
        return "contiguous"
    if layout.is_non_overlapping_and_dense:
        return "permuted" if format is formats.contiguous_format else format.name
    if layout.may_overlap:
        return "expanded" if any(not layout.strides[d] for d in layout.dims_by_stride) else "overlapping"
    return "gapped" if format is formats.contiguous_format else f"gapped {format.name}"


def _read_edges(tensor: Tensor, edge: int) -> np.ndarray:
    """The first and last `edge` elements of each dimension, with one between them where NumPy prints dots."""
    layout, dims, indices = tensor._layout, [], []
    for size, stride in layout.dims:
        is_truncated = size > 2 * edge
        dims += [(2, (size - edge) * stride), (edge, stride)] if is_truncated else [(size, stride)]
        indices.append([*range(edge), 0, *range(edge, 2 * edge)] if is_truncated else list(range(size)))
    ends = to_host_array(make_tensor(tensor._storage, layout.with_dims([d for d in dims if d[0] != 1])))
    return ends.reshape([min(size, 2 * edge) for size in layout.shape])[np.ix_(*indices)]


def format_values(tensor: Tensor, prefix: str) -> str:
    array = tensor._storage.data
    if tensor._storage.root.state is StorageState.DONATED:
        return "<donated>"
    if (
        tensor._storage.state is not StorageState.UNALLOCATED
        and not is_concrete(array)
        and not isinstance(array, np.ndarray)
    ):
        return repr(array)  # A tracer, or another object that JAX used as the leaf.
    if array is not None and not getattr(array, "is_fully_addressable", True):
        return "<on several hosts>"
    if not tensor.numel():
        return "[]"
    options: Kwargs = {"precision": 4, "separator": ", ", "prefix": prefix}
    if tensor.numel() > _MAX_SHOWN:
        for edge in (3, 2, 1):
            if np.prod([min(size, 2 * edge) for size in tensor.shape], dtype=float) <= _MAX_SHOWN:
                break
        else:
            return "..."
        options |= {"threshold": 0, "edgeitems": edge}
    data = _read_edges(tensor, edge) if "edgeitems" in options else to_host_array(tensor)
    return np.array2string(data.astype(dtypes.to_opmath(tensor.dtype).dtype), **options)


def _get_implied_devices() -> tuple[str, str]:
    """The devices that `repr` omits: JAX's default device, whether or not it is a GPU."""
    first = devices.device(jax.local_devices()[0])
    return str(first), first.type


@op(kind="composite", method=True)
def __repr__(self: Tensor) -> str:
    layout, text = self._layout, format_values(self, "tensor(")
    notes = []
    if not 0 < self.numel() <= _MAX_SHOWN or text[0] == "<":
        notes.append(f"shape={layout.shape}")
    if self.dtype not in _IMPLIED_DTYPES:
        notes.append(f"dtype={self.dtype.name}")
    if layout.strides != Layout.contiguous(layout.shape).strides:
        notes += [f"strides={layout.strides}", f"format={get_format_name(layout)}"]
    if layout.offset:
        notes.append(f"offset={layout.offset}")
    if text != "<donated>" and str(self.device) not in _get_implied_devices():
        notes.append(f"device='{self.device}'")
    return f"tensor({', '.join([text, *notes])})"
