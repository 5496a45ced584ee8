"""The API for declaring an op. The library's own ops use the same functions."""

from jaxstride._dispatch.cache import override_variants as override_variants
from jaxstride._dispatch.call import op as op
from jaxstride._dispatch.generator import stream_of as stream_of
from jaxstride._dispatch.registry import (
    CASTS as CASTS,
    SAME_DTYPE as SAME_DTYPE,
    SETS_DTYPE as SETS_DTYPE,
    OutRule as OutRule,
    publish_module as _publish_module,
)
from jaxstride._kernel.arrays import (
    dtype_of as dtype_of,
    is_number as is_number,
    layout_of as layout_of,
    promote as promote,
    result as result,
    result_in_format as result_in_format,
    result_like as result_like,
    values as values,
    wide as wide,
)
from jaxstride._kernel.checks import (
    check_choice as check_choice,
    check_dtype as check_dtype,
    check_mask as check_mask,
    check_ndim as check_ndim,
    check_number as check_number,
    check_range as check_range,
    check_representable as check_representable,
    check_same_dtype as check_same_dtype,
    check_shape as check_shape,
    checked_index as checked_index,
    fill as fill,
    refuse as refuse,
)
from jaxstride._kernel.effects import warn as warn
from jaxstride._kernel.elementwise import Rule as Rule, layout_for as layout_for, pointwise as pointwise
from jaxstride._tensor.annotations import (
    Dims as Dims,
    Key as Key,
    Operand as Operand,
    Out as Out,
    Scalar as Scalar,
    Tensors as Tensors,
)
from jaxstride._tensor.devices import DeviceLike as DeviceLike
from jaxstride._tensor.dtypes import requested as requested
from jaxstride._xla.kernels.reductions import largest as largest, smallest as smallest
from jaxstride._xla.numerics import differentiated as differentiated, divide as divide
from jaxstride._xla.primitives.custom_vjp import CustomVJP as CustomVJP
from jaxstride._xla.variants import Formulation as Formulation
from jaxstride.layout.core import (
    Layout as Layout,
    broadcast_shapes as broadcast_shapes,
    computable_shape as computable_shape,
    wrap_dim as wrap_dim,
    wrap_dims as wrap_dims,
)

__all__ = _publish_module(__name__)
