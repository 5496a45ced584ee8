"""Maps PyTorch's higher-order functions to JAX's: `autograd.Function`, `checkpoint`, `cond` and `while_loop`."""

from __future__ import annotations

import functools
from typing import Any

import jax
import torch
from jax import Array
from jax.typing import ArrayLike

import jaxstride as js
from jaxstride._dispatch.materialization import is_traced, to_device_array
from jaxstride._dispatch.signature import get_signature
from jaxstride._tensor.storage import Storage
from jaxstride._tensor.tensor import Tensor, make_tensor
from jaxstride._tensor.thread_local_state import get_bridge_mode, get_scope, get_trace_state, is_eager
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _internals, _rng, _trees
from jaxstride.bridge._dispatch_mode import BridgeDispatchMode
from jaxstride.bridge._function_mode import call_in_mode
from jaxstride.bridge._tensor import BridgeTensor
from jaxstride.layout import views
from jaxstride.layout.core import Layout

type _Arrays = dict[int, jax.Array]


class _Context(torch.autograd.function.FunctionCtx):
    to_save: Args = ()
    dirty_tensors: Args = ()
    non_differentiable: Args = ()
    output_grad_dtypes: tuple[torch.dtype | None, ...] | None = None
    needs_input_grad: tuple[bool, ...]

    @property
    def input_grad_buffers(self) -> tuple[None, ...]:
        return (None,) * len(self.needs_input_grad)

    @property
    def saved_tensors(self) -> Args:
        return self.to_save


def _is_inexact(value: object) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _get_array(tensor: torch.Tensor) -> jax.Array:
    return to_device_array(get_bridge_mode().lift_tensor(tensor).elem)


def _wrap_array(array: jax.Array, layout: Layout) -> BridgeTensor:
    return get_bridge_mode().wrap_tensor(make_tensor(Storage(array, views.make_owning_layout(layout))), True)


def _apply_function(cls: Any, *args: PyTree, **kwargs: PyTree) -> PyTree:
    """Run `forward` inline, with its side effects, then attach `backward` to its results with a `custom_vjp`."""
    if cls is torch.utils.checkpoint.CheckpointFunction:
        return _apply_checkpoint(args[0], args[2:], {})
    if cls is _internals.BackwardHookFunction:
        raise NotImplementedError("bridge: JAX would not call a module's backward hook. Remove it.")
    mode, ctx = get_bridge_mode(), _Context()
    takes_context = cls.setup_context is torch.autograd.Function.setup_context
    if kwargs or not takes_context:  # `backward` gives gradients by position, and `setup_context` gets the defaults.
        bound = get_signature(cls.forward).bind(*[ctx] * takes_context, *args, **kwargs)
        bound.apply_defaults()
        args, kwargs = bound.args[takes_context:], bound.kwargs
    if mode.log:
        mode.log.append(cls, [x for x in args if isinstance(x, int | float | str | None)])
    ctx.needs_input_grad = tuple(map(_is_inexact, args))
    kinds = {i: (x.shape, x.dtype) for i, x in enumerate(args) if _is_inexact(x)}
    inputs = {i: _get_array(args[i]) for i in kinds}
    with torch.no_grad():
        if takes_context:
            returned = cls.forward(ctx, *args, **kwargs)
        else:
            cls.setup_context(ctx, args, returned := cls.forward(*args, **kwargs))
    if is_eager() or not torch.is_grad_enabled():
        return returned
    results = list(returned) if isinstance(returned, tuple) else [returned]
    fixed, dirty = (set(map(id, group)) for group in (ctx.non_differentiable, ctx.dirty_tensors))
    differentiable = {i: mode.lift_tensor(x) for i, x in enumerate(results) if _is_inexact(x) and id(x) not in fixed}
    saved = {id(x): mode.lift_tensor(x) for x in _trees.get_tensors(vars(ctx))}
    layouts = {key: x.elem._layout for key, x in (*differentiable.items(), *saved.items())}
    outputs, device = {id(results[i]): i for i in differentiable}, mode.device

    def run_vjp_forward(inputs: _Arrays, arrays: _Arrays, kept: _Arrays) -> PyTree:
        arrays = attach(inputs, arrays, kept)  # A second derivative goes through the saved results too.
        return arrays, {key: arrays[outputs[key]] if key in outputs else x for key, x in kept.items()}

    def run_backward(kept: _Arrays, cotangents: _Arrays) -> PyTree:
        backward_context = _Context()
        vars(backward_context).update(_trees.map_tensors(lambda x: _wrap_array(kept[id(x)], layouts[id(x)]), vars(ctx)))
        blank = [torch.zeros(x.shape, dtype=x.dtype) if torch.is_tensor(x) else None for x in results]
        # JAX's cotangents are the conjugates of PyTorch's.
        provided: PyTree = [
            _wrap_array(cotangents[i], layouts[i]).conj() if i in differentiable else x for i, x in enumerate(blank)
        ]
        for i, dtype in enumerate(ctx.output_grad_dtypes or ()):
            provided[i] = provided[i].to(dtype) if dtype and i in differentiable else provided[i]
        provided = [provided] if getattr(cls, "boxed_grads_call", False) else provided
        output = (cls.vjp if cls.backward is torch.autograd.Function.backward else cls.backward)(
            backward_context, *provided
        )
        output = output if isinstance(output, tuple | list) else (output,)
        tangents = {i: torch.zeros(kind[0]) if output[i] is None else output[i].conj() for i, kind in kinds.items()}
        return {i: _get_array(x.sum_to_size(kinds[i][0]).to(kinds[i][1])) for i, x in tangents.items()}, None, None

    @js.functionalize
    def run_vjp_backward(kept: _Arrays, cotangents: _Arrays) -> PyTree:
        backward_mode = BridgeDispatchMode(None)
        backward_mode.device = device
        return call_in_mode(backward_mode, functools.partial(run_backward, kept, cotangents))

    attach = jax.custom_vjp(lambda inputs, arrays, kept: arrays)
    attach.defvjp(run_vjp_forward, run_vjp_backward)
    arrays, kept = ({key: _get_array(x) for key, x in group.items()} for group in (differentiable, saved))
    attached = list(results)
    for i, array in attach(inputs, arrays, kept).items():
        new = _wrap_array(array, layouts[i])
        attached[i] = results[i].copy_(new) if id(results[i]) in dirty else new
    return tuple(attached) if isinstance(returned, tuple) else attached[0]


def _apply_checkpoint(function: Function, args: Args, kwargs: Kwargs) -> PyTree:
    """Every tensor that `function` creates or writes is an output of `jax.checkpoint`, so it may have side effects."""
    if is_eager():
        return function(*args, **kwargs)
    mode, scope, outer = get_bridge_mode(), get_scope(), get_trace_state()
    returned, storages, key = [], dict[Storage, None](), mode.rng.key

    def run_region() -> tuple[list[Array], PyTree]:
        scope.transparent_traces.append((get_trace_state(), scope.resolve_trace(outer)))
        with mode.mutations.track_region() as touched:
            returned.append(function(*args, **kwargs))
        for wrapper in touched.values():
            tensor = wrapper.elem
            while is_traced(tensor) and storages.setdefault(tensor._storage) is None and tensor._storage.view_meta:
                tensor = tensor._storage.view_meta.base
        return [storage.read() for storage in storages], None if mode.rng.key is key else mode.rng.get_words()

    arrays, words = jax.checkpoint(run_region)()
    for array, storage in zip(arrays, storages, strict=True):
        storage.set_array(array)
    if words is not None:  # The function seeded or restored the generator.
        mode.rng.set_words(words)
    return returned[0]


def _make_pure(function: Function, like: list[PyTree] | None = None) -> Function:
    """A branch or a loop's body as a function of Tensors. Its results take the strides of those in `like`."""
    mode = get_bridge_mode()

    def call_function(operands: PyTree) -> PyTree:
        output = _trees.unwrap_tree(function(*_trees.wrap_tree(operands, mode.wrap_tensor)), mode)
        like.append(output) if like == [] else None
        return output if like is None else js.restride_like(output, like[0])

    return js.functionalize(call_function)


def _apply_cond(pred: torch.Tensor | bool, true_fn: Function, false_fn: Function, operands: Args) -> PyTree:
    mode = get_bridge_mode()
    flag: Tensor = mode.lift_tensor(torch.as_tensor(pred)).elem.bool().view(())
    if not is_traced(flag):
        return (true_fn if flag else false_fn)(*operands)
    first: list[PyTree] = []
    output = jax.lax.cond(
        flag.jax(), _make_pure(true_fn, first), _make_pure(false_fn, first), _trees.unwrap_tree(operands, mode)
    )
    return _trees.wrap_tree(output, mode.wrap_tensor)


def _apply_while_loop(cond_fn: Function, body_fn: Function, carried: Args, others: Args) -> PyTree:
    mode = get_bridge_mode()
    if is_eager():
        while cond_fn(*carried, *others):
            carried = body_fn(*carried, *others)
        return carried
    start, loop_key = _trees.unwrap_tree(tuple(carried), mode), mode.rng.split_key()
    should_continue = _make_pure(lambda *xs: cond_fn(*xs, *others))
    run_body = _make_pure(lambda *xs: tuple(body_fn(*xs, *others)), [start])

    def call_with_key(function: Function, index: ArrayLike, operands: PyTree) -> PyTree:
        with mode.rng.substitute_key(None if loop_key is None else jax.random.fold_in(loop_key, index)):
            return function(operands)

    _, final = jax.lax.while_loop(
        lambda carry: call_with_key(should_continue, *carry).jax().reshape(()),
        lambda carry: (carry[0] + 2, call_with_key(run_body, carry[0] + 1, carry[1])),
        (0, start),
    )
    return _trees.wrap_tree(final, mode.wrap_tensor)


def install_handlers() -> None:
    BridgeDispatchMode.higher_order_handlers = {"cond": _apply_cond, "while_loop": _apply_while_loop}
    BridgeDispatchMode.patch_handlers = _internals.PatchHandlers(
        _apply_function, _apply_checkpoint, _rng.manual_seed, _rng.get_rng_state, _rng.set_rng_state
    )
    _internals.patch_torch()
