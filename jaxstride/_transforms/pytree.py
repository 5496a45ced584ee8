"""Tensor as a pytree: one leaf of logical values, with the strides as auxiliary data."""

from __future__ import annotations

import functools
import json
from typing import NamedTuple

import jax
import jax.export
import jax.extend.core
import numpy as np
from jax import Array
from jax.core import Tracer

from jaxstride import _jax_internals
from jaxstride._dispatch.materialization import to_device_array
from jaxstride._dispatch.operands import TensorSpec, get_base_spec
from jaxstride._tensor import dtypes
from jaxstride._tensor.host import upload_array
from jaxstride._tensor.storage import NO_ARRAY, Storage, StorageState
from jaxstride._tensor.tensor import LEAF_KEY, Tensor, is_tensor, make_tensor
from jaxstride._typing import PyTree
from jaxstride._xla.primitives.x64 import X64ShapeDtypeStruct
from jaxstride.layout import formats, views
from jaxstride.layout.core import MAX_ELEMENTS, Layout, Shape


class StrideAuxData(NamedTuple):
    """A Tensor's strides as pytree auxiliary data. Both fields are empty for row-major."""

    shape: Shape = ()
    strides: Shape = ()

    def __repr__(self) -> str:
        # JAX prints this when two trees differ.
        strides = f"strides {self.strides} of shape {self.shape}" if self.shape else "contiguous"
        return f"<{strides}; to match another tree's strides use js.restride_like(tree, like)>"


_ROW_MAJOR = StrideAuxData()


@functools.lru_cache(maxsize=4096)
def _make_aux_data(shape: Shape, strides: Shape) -> StrideAuxData:
    layout = views.make_owning_layout(Layout(shape, strides))  # JAX may give each element its own value.
    # With one channel or one pixel a tensor has both formats, and its strides decide that of a convolution's result.
    is_row_major = layout.is_contiguous and formats.suggest_format(layout) is formats.contiguous_format
    return _ROW_MAJOR if is_row_major else StrideAuxData(shape, layout.strides)


def _restore_layout(aux_data: StrideAuxData, shape: Shape) -> Layout:
    """The layout in `aux_data`, or a dense one if JAX changed the shape."""
    if shape == aux_data.shape:
        return Layout(shape, aux_data.strides)
    old, shared = aux_data.shape, 0
    while shared < min(len(old), len(shape)) and old[-1 - shared] == shape[-1 - shared]:
        shared += 1
    removed, added = len(old) - shared, len(shape) - shared
    order = [dim for dim in formats.get_dim_order(Layout(*aux_data)) if dim >= removed or old[dim] > 1]
    inner = order[len(order) - shared :]
    if any(dim < removed for dim in inner):
        return Layout.contiguous(shape)
    return Layout.dense(shape, [*range(added), *(dim - removed + added for dim in inner)])


@functools.lru_cache(maxsize=4096)
def _describe_leaf(
    aux_data: StrideAuxData, shape: Shape, dtype: np.dtype
) -> tuple[Layout, dtypes.DType, TensorSpec | None]:
    layout = _restore_layout(aux_data, shape)
    # The tangent of an integer has a type of its own, float0.
    element = dtypes.resolve_dtype(bool if dtype == jax.dtypes.float0 else dtype)
    computable = all(type(size) is int for size in shape) and layout.numel <= MAX_ELEMENTS
    return layout, element, get_base_spec(layout, element) if computable else None


# Leaves whose 64-bit type JAX would narrow at the next call.
_NARROWED = frozenset(
    {jax.ShapeDtypeStruct, np.ndarray, np.memmap, *(dtype.dtype.type for dtype in dtypes.NARROWED_DTYPES)}
)


def _flatten_tensor(tensor: Tensor) -> tuple[tuple[Array], StrideAuxData]:
    storage, layout, aux_data = tensor._storage, tensor._layout, tensor._aux_data
    if aux_data is None:
        aux_data = tensor._aux_data = _make_aux_data(layout[0], layout[1])
    if layout is storage.array_layout and not storage.view_meta and storage.state not in NO_ARRAY:
        return (storage.export_array() if storage.pooled_buffer or storage.is_numpy else storage.data,), aux_data
    if not isinstance(storage.data, Tracer):
        return (to_device_array(tensor),), aux_data
    # A view is read now, but `jvp` flattens its outputs only after its trace has ended.
    with jax.extend.core.set_current_trace(_jax_internals.get_tracer_trace(storage.data)):
        return (to_device_array(tensor),), aux_data


def _flatten_with_keys(tensor: Tensor) -> tuple[list[tuple[object, Array]], StrideAuxData]:
    (leaf,), aux_data = _flatten_tensor(tensor)
    return [(LEAF_KEY, leaf)], aux_data


def _unflatten_tensor(aux_data: StrideAuxData, leaves: PyTree) -> Tensor:
    (leaf,) = leaves
    if isinstance(leaf, Tensor):  # Jacobians nest them.
        return leaf
    try:
        shape, dtype = leaf.shape, leaf.dtype
        layout, element, spec = _describe_leaf(aux_data, shape, dtype)
    except (AttributeError, TypeError):  # JAX also passes None, axes and placeholders.
        number = dtypes.get_number_dtype(leaf if isinstance(leaf, dtypes.Number) else False)
        layout, element, spec = _describe_leaf(_ROW_MAJOR, (), number.dtype)
    if type(leaf) in _NARROWED and element in dtypes.NARROWED_DTYPES:
        leaf = (
            X64ShapeDtypeStruct.from_struct(leaf)
            if type(leaf) is jax.ShapeDtypeStruct
            else upload_array(np.asarray(leaf), element)
        )
    tensor = make_tensor(Storage(leaf, layout, element, StorageState.UNFLATTENED))
    tensor._storage.set_array(leaf)  # A NumPy leaf is the user's, and flattening must return it as it is.
    tensor._storage.cache_spec(spec)
    tensor._aux_data = aux_data
    return tensor


jax.tree_util.register_pytree_with_keys(Tensor, _flatten_with_keys, _unflatten_tensor, _flatten_tensor)
jax.export.register_pytree_node_serialization(
    Tensor,
    serialized_name="jaxstride.Tensor",
    serialize_auxdata=lambda aux_data: json.dumps(aux_data).encode(),
    deserialize_auxdata=lambda data: StrideAuxData(*map(tuple, json.loads(data))),
)


def restride_like(tree: PyTree, like: PyTree) -> PyTree:
    """Give each Tensor in `tree` the strides of its counterpart in `like`. Nothing is copied.

    JAX needs equal strides in a scan's carry, a cond's branches, tangents and their primals,
    and the trees of one `tree.map`.
    """

    def restride_node(node: object, model: object) -> object:
        if not (isinstance(node, Tensor) and isinstance(model, Tensor)):
            return node
        aux_data = model._aux_data or _make_aux_data(*model._layout[:2])
        return _unflatten_tensor(aux_data, [to_device_array(node)])

    return jax.tree.map(restride_node, tree, like, is_leaf=is_tensor)
