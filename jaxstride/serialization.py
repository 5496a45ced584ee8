"""Pickling and copying. Stored pickles refer to the names in `__all__`, so these and their meanings must not change."""

from __future__ import annotations

import copy
from typing import Any

import jax
import numpy as np

from jaxstride._dispatch.call import op
from jaxstride._dispatch.materialization import to_host_array
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Donation
from jaxstride._tensor.host import from_host, make_strided_view
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._transforms.pytree import StrideAuxData
from jaxstride._typing import Args
from jaxstride.layout import views
from jaxstride.layout.core import MAX_EXTENT, Layout, Shape
from jaxstride.ops.indexing.updates import Updater

__all__ = ["FORMAT_VERSION", "Donation", "StrideAuxData", "Updater", "rebuild"]
Donation.__module__ = StrideAuxData.__module__ = Updater.__module__ = __name__

FORMAT_VERSION = 1


def rebuild(version: int, *state: Any) -> Tensor:
    """Load a pickled Tensor."""
    if type(version) is int and version > FORMAT_VERSION:
        raise RuntimeError(
            f"pickle: this Tensor has format version {version}, and this jaxstride reads "
            f"version {FORMAT_VERSION}. Upgrade jaxstride."
        )
    try:
        if version != FORMAT_VERSION:
            raise ValueError(f"there is no format version {version!r}")
        parts = _parse_version_1(*state)
    except (OverflowError, RuntimeError, SyntaxError, TypeError, ValueError) as reason:
        raise RuntimeError(f"pickle: this Tensor is damaged, so load another copy. The cause: {reason}") from None
    return from_host(*parts)


def _parse_version_1(name: str, shape: Shape, strides: Shape, offset: int, data: bytes) -> Args:
    """`data` has the elements in row-major order or, if they may overlap, the storage range that contains them."""
    if not all(isinstance(number, int) for number in (*shape, *strides, offset)) or offset > MAX_EXTENT:
        raise ValueError(f"shape {shape}, strides {strides} and offset {offset} do not form a layout")
    dtype, layout = dtypes.resolve_dtype(name), views.make_strided_layout(tuple(shape), tuple(strides), offset)
    if dtype.name != name or (dtype is dtypes.bool_ and data.translate(None, b"\0\1")):
        raise ValueError(f"its bytes are not valid for {name!r}")
    flat = np.frombuffer(data, dtype.dtype)
    if flat.size != (layout.storage_length if layout.may_overlap else layout.numel):
        raise ValueError(f"{flat.size} elements do not fill {layout}")
    array = make_strided_view(flat, layout) if layout.may_overlap else flat.reshape(shape)
    return array, layout, dtype


@op(kind="composite", method=True)
def __reduce__(self: Tensor) -> Args:
    layout = self._layout
    stored = Layout((layout.storage_length,), (1,), layout.offset) if layout.may_overlap else layout
    data = to_host_array(make_tensor(self._storage, stored)).tobytes()
    return rebuild, (FORMAT_VERSION, self.dtype.name, *layout, data)


@op(kind="composite", method=True)
def __copy__(self: Tensor) -> Tensor:
    return self  # A Tensor is immutable.


@op(kind="composite", method=True)
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    old = self._storage
    if id(old) not in memo:  # Views that shared a storage share its copy.
        with jax.enable_x64(True):
            memo[id(old)] = old.derive_storage(copy.deepcopy(old.export_array(), memo))
    copied = make_tensor(memo[id(old)], self._layout)
    copied._aux_data = self._aux_data
    return copied
