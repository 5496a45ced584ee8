"""PyTorch's in-place methods. Each calls its functional variant with `out=self`."""

from __future__ import annotations

import functools
import inspect

from jaxstride._dispatch.call import op
from jaxstride._dispatch.out import OutMode, OutTarget
from jaxstride._dispatch.registry import OpFunction
from jaxstride._dispatch.scopes import check_writable, require_scope, set_view_metadata, write_storage
from jaxstride._dispatch.signature import set_signature
from jaxstride._tensor.annotations import Dims
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride.layout import formats, views
from jaxstride.layout.formats import memory_format as Format
from jaxstride.ops.creation.constants import parse_shape
from jaxstride.ops.movement.padding import pad
from jaxstride.ops.random.fills import (
    copy,
    exponential,
    fill_bernoulli,
    fill_constant,
    fill_diagonal,
    fill_normal,
    random,
    uniform,
    zero,
)
from jaxstride.ops.views.slices import make_checked_view

# The methods that also have an in-place form.
_FUNCTIONAL_METHODS = """
    abs acos acosh add addcdiv addcmul addmm as_strided asin asinh atan atan2 atanh baddbmm bitwise_and
    bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor ceil clamp clamp_max clamp_min clip
    copysign cos cosh cumprod cumsum deg2rad detach digamma div eq erf erfc erfinv exp exp2 expm1 floor floor_divide
    fmod frac ge gt hypot index_add index_copy index_fill index_put le lerp lgamma log log10 log1p log2 logical_and
    logical_not logical_or logical_xor logit lt masked_fill masked_scatter mul nan_to_num ne neg pow rad2deg
    reciprocal relu remainder round rsqrt scatter scatter_add scatter_reduce sgn sigmoid sign sin sinc sinh sqrt
    square squeeze sub swapaxes swapdims t tan tanh transpose tril triu true_divide trunc unsqueeze xlogy addbmm
    addmv addr i0 igamma igammac index_reduce mvlgamma nextafter polygamma put""".split()  # noqa: SIM905


@op(kind="view", name="_resize")
def resize(self: Tensor, *sizes: Dims, memory_format: Format | None = None) -> Tensor:
    """Make the tensor dense in another shape over the same storage, which is extended with zeros if needed."""
    shape, storage = parse_shape(sizes), self._storage
    if shape == self._layout.shape and memory_format is None:
        return self
    layout = formats.make_layout(shape, memory_format).with_offset(self._layout.offset)
    if layout.numel and layout.offset + layout.storage_length > storage.size:
        check_writable(self)
        grown = pad(self.storage(), (0, layout.offset + layout.storage_length - storage.size))
        write_storage(self, grown._storage, grown._layout)
    return make_checked_view(self, layout)


@op(kind="view", name="_resize_as")
def resize_as(self: Tensor, the_template: Tensor, *, memory_format: Format | None = None) -> Tensor:
    """`resize_` to the shape of `the_template`."""
    return resize(self, the_template.shape, memory_format=memory_format)


# In-place methods that have no functional method of the same name, each with the code to write outside a scope.
_REWRITE_HINTS: dict[OpFunction, str] = {
    copy: "t = t.at[...].set(src)",
    fill_constant: "t = js.full_like(t, value)",
    zero: "t = js.zeros_like(t)",
    fill_diagonal: "t = t.diagonal_scatter(values)",
    fill_normal: "t = js.normal(mean, std, t.shape, out=t)",
    uniform: "t = low + (high - low) * js.rand_like(t)",
    fill_bernoulli: "t = t.bernoulli(p)",
    random: "t = js.randint_like(t, low, high)",
    exponential: "t = -js.log1p(-js.rand_like(t)) / lambd",
    resize: "t = t.reshape(shape)",
    resize_as: "t = t.reshape(other.shape)",
}


def _declare_in_place_method(name: str, functional: OpFunction, rewrite: str) -> None:
    @functools.wraps(functional)
    def run_in_place(self: Tensor, /, *args: object, **kwargs: object) -> Tensor:
        require_scope(f"Write {rewrite}")
        if functional.op.kind == "view":
            return set_view_metadata(self, functional(self, *args, **kwargs))
        # A scalar fill is allowed on a tensor with internal overlap.
        target = (
            make_tensor(self._storage, views.drop_expansion(self._layout))
            if functional in (fill_constant, zero)
            else self
        )
        functional(target, *args, **kwargs, out=OutTarget(target, OutMode.WRITE))
        return self

    signature = inspect.signature(functional)
    kept = [parameter for parameter in signature.parameters.values() if parameter.name not in ("out", "inplace")]
    run_in_place.__module__ = __name__
    set_signature(run_in_place, kept, signature.return_annotation)
    doc = f"In place, inside `js.functionalize`: {functional.__doc__[0].lower()}{functional.__doc__[1:]}"
    op(
        run_in_place,
        kind="composite",
        name=f"{name}_",
        doc=f"In-place `{name}`, inside `js.functionalize`." if name in _FUNCTIONAL_METHODS else doc,
        method=True,
    )


def declare_in_place_methods() -> None:
    for name in _FUNCTIONAL_METHODS:
        _declare_in_place_method(name, getattr(Tensor, name), f"t = t.{name}(...)")
    for functional, rewrite in _REWRITE_HINTS.items():
        _declare_in_place_method(functional.op.name, functional, rewrite)
