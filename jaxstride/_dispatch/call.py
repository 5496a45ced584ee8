"""`@op`, which declares an op, and the path that a call takes: normalize, run, commit.

A kernel's body is traced once for each cache key. It makes its checks, takes the layout of its result from a rule in
`layout`, and computes on logical values. The dispatcher reads views, passes numbers at run time, and applies `out=`
and `device=`, so that no body has to.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Literal, Protocol, cast, overload

import jax

from jaxstride._dispatch.cache import get_compiled_plan, get_plan
from jaxstride._dispatch.generator import supply_key
from jaxstride._dispatch.numpy_plan import NumpyPlan
from jaxstride._dispatch.operands import convert_argument, flatten_argument
from jaxstride._dispatch.out import Destination, OutMode, OutSpec, OutTarget, get_base_out_key
from jaxstride._dispatch.plan import Plan
from jaxstride._dispatch.program import Results, evaluate_body
from jaxstride._dispatch.registry import SAME_DTYPE, SETS_DTYPE, Op, OpFunction, OutRule, register_op
from jaxstride._dispatch.scopes import require_scope
from jaxstride._dispatch.signature import TENSOR, ParameterKind, Signature, set_signature
from jaxstride._dispatch.unused_result import find_discarding_frame, make_lost_write_error
from jaxstride._tensor import devices
from jaxstride._tensor.annotations import Donation
from jaxstride._tensor.errors import prefix_error_message
from jaxstride._tensor.sharding import get_committed_sharding, get_single_device, is_concrete
from jaxstride._tensor.storage import Storage, get_owner
from jaxstride._tensor.tensor import Tensor, is_tensor, make_tensor, wrap_kernel_output
from jaxstride._tensor.thread_local_state import context, is_eager
from jaxstride._typing import Args, DeviceOrSharding, Function, KernelArguments, Kwargs, PyTree
from jaxstride.layout.core import splice_tuple


class _Decorator(Protocol):
    def __call__[**P, R](self, body: Callable[P, R], /) -> OpFunction[P, R]: ...


@overload
def op[**P, R](body: Callable[P, R], /, **options: object) -> OpFunction[P, R]: ...


@overload
def op(**options: object) -> _Decorator: ...


def op(  # type: ignore[misc]
    body: Function | None = None,
    /,
    *,
    kind: Literal["kernel", "view", "composite"] = "kernel",
    name: str | None = None,
    doc: str | None = None,
    method: bool | str = False,
    is_property: bool = False,
    out: OutRule | None = None,
    creates: bool = False,
    inplace: bool = False,
    is_pointwise: bool = False,
) -> object:
    """Declare an op. Its annotations say which arguments are tensors and run-time numbers.

    A "kernel" is traced into one XLA program, and gets `out=` by the rule `out`. A "view" or a "composite" runs
    as plain Python. `method` puts it on Tensor, under its own name or these ones. `creates` adds `device=` and
    PyTorch's other keywords for a new tensor, `inplace` adds `inplace=`, and `key: Key` adds `generator=`.
    `is_pointwise` states that the body broadcasts its operands and reads no size, so one trace serves all shapes.
    """
    if body is None:
        options = {option: value for option, value in locals().items() if option != "body"}
        return functools.partial(op, **options)
    name = name or body.__name__
    signature = Signature(body, kind == "kernel", creates, inplace)
    methods = method.split() if isinstance(method, str) else [name] * (method or is_property)
    rule = out or (SETS_DTYPE if creates and "dtype" in signature.kinds else SAME_DTYPE)
    label = name.strip("_") if name.startswith("_") else name  # The name in errors and in `explain`.
    declared = Op(label, body, kind, signature, rule, tuple(methods), is_property, is_pointwise)
    function = functools.wraps(body)((_make_kernel_function if kind == "kernel" else _make_python_function)(declared))
    function.__name__ = function.__qualname__ = name
    function.__doc__, vars(function)["op"] = doc or body.__doc__, declared
    set_signature(function, signature.get_public_parameters(), signature.return_annotation)
    register_op(cast(OpFunction, function))
    return function


def _normalize_arguments(op: Op, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
    args, kwargs, is_in_place = op.signature.normalize_arguments(args, kwargs)
    if is_in_place:
        require_scope("Drop inplace=True and use the result")
        kwargs["out"] = OutTarget(convert_argument(args[0] if args else kwargs.get("input"), TENSOR), OutMode.WRITE)
    out = kwargs.get("out")
    if op.out.sets_dtype and out is not None and kwargs.get("dtype") is None:
        kwargs["dtype"] = getattr(getattr(out, "tensor", out), "dtype", None)
    if op.signature.is_random:
        supply_key(args, kwargs, op.signature.creates)
    return args, kwargs


def _make_python_function(declared: Op) -> Function:
    signature, body = declared.signature, declared.body
    # The parameters that take only tensors. An array passed to one is converted to a Tensor.
    names = {name for name, kind in signature.kinds.items() if kind in (TENSOR, ParameterKind(tensor=True, none=True))}
    positions = [i for i, name in enumerate(list(signature.kinds)[: len(signature.positional)]) if name in names]
    is_simple = positions in ([], [0]) and not signature.inplace

    def call_body(*args: object, **kwargs: object) -> object:
        try:
            if is_simple and not kwargs and (not positions or (args and type(args[0]) is Tensor)):
                return body(*args)
            args, kwargs = _normalize_arguments(declared, args, kwargs)
            for i in positions:
                if i < len(args) and type(args[i]) is not Tensor:
                    args = splice_tuple(args, i, convert_argument(args[i], signature.positional[i]))
            for name in names & kwargs.keys():
                kwargs[name] = convert_argument(kwargs[name], signature.kinds[name])
            return body(*args, **kwargs)
        except Exception as error:
            prefix_error_message(declared.name, error)
            raise

    return call_body


def _make_kernel_function(declared: Op) -> Function:
    signature = declared.signature
    positional, is_random = signature.positional, signature.is_random
    has_out_shortcut = not (is_random or declared.out.sets_dtype)

    def call_kernel(*args: object, **kwargs: object) -> object:
        is_busy, kinds, out, device = context.is_busy, positional, None, None
        outs: Sequence[Destination] = ()
        out_keys: tuple[OutSpec, ...] = ()
        try:
            # 1. Normalize. An `out=` that contributes only its strides and dtype needs no `Destination`.
            if kwargs or is_random or len(args) > len(positional):
                if has_out_shortcut and not is_busy and len(args) <= len(positional):
                    out_keys = get_base_out_key(args, kwargs)
                if not out_keys:
                    args, kwargs = _normalize_arguments(declared, args, kwargs)
                    device = devices.resolve_device(kwargs.pop("device", None)) if signature.creates else None
                out = kwargs.pop("out", None)
                kinds = positional if out_keys else signature.get_kinds(len(args), kwargs)
                outs = () if out_keys or out is None else _make_destinations(out)
            if is_busy and context.effects is not None:
                return _commit_results(declared, *_call_nested(declared, args, kwargs, outs), outs, device)

            # 2. Run.
            arrays: KernelArguments = []
            values = (*args, *kwargs.values()) if kwargs else args
            argument_keys: Args = ()
            for i, value in enumerate(values):  # Twice as fast as `map` or a generator, for two arguments.
                argument_keys += (flatten_argument(value, kinds[i], arrays),)
            if outs:
                out_keys = tuple([destination.flatten(values, arrays) for destination in outs])
            plan = get_plan((declared, is_eager(), tuple(kwargs) if kwargs else (), out_keys, argument_keys), arrays)
            if plan is None:
                return _make_storage_function(declared)(
                    *args, **kwargs, out=out, **{"device": device} if device else {}
                )
            needs_bookkeeping = outs or device or (is_busy and (context.observer or type(plan) is Plan))
            if plan.fast_path_spec and not needs_bookkeeping and (array := plan.kernel(*arrays)) is not None:
                return wrap_kernel_output(array, plan.fast_path_spec, None, get_owner() if is_busy else None)
            if out_keys and not outs:
                outs = [Destination(out)]
                outs[0].flatten(values, arrays)
            tensors, device = _run_plan(plan, arrays, outs, device)

            # 3. Commit.
            output = _commit_results(declared, tensors, plan.program.results, outs, device)
            if context.observer is not None:
                context.observer.record_kernel(values, tensors, _describe_out(outs, plan.program.results))
            return output
        except Exception as error:
            raise _translate_error(declared.name, error, (args, kwargs)) from error.__cause__

    return call_kernel


@functools.cache
def _make_storage_function(declared: Op) -> Function:
    """The same op, but its kernel gets whole storages, for a body that reads outside its operands' elements."""
    if any(kind.storage for kind in declared.signature.kinds.values()):
        raise RuntimeError(
            "its body reads the storage of a tensor that it closed over. Pass that tensor as an argument."
        )
    return _make_kernel_function(dataclasses.replace(declared, signature=declared.signature.with_storages()))


def _make_destinations(out: object) -> list[Destination]:
    is_sequence = type(out) is not Donation and isinstance(out, list | tuple)
    return list(map(Destination, out)) if is_sequence else [Destination(out)]  # type: ignore[call-overload]


def _call_nested(op: Op, args: Args, kwargs: Kwargs, outs: Sequence[Destination]) -> tuple[list[Tensor], Results]:
    """The run step for a call inside another op: the body joins that op's trace."""
    arrays: KernelArguments = []
    values = (*args, *kwargs.values())
    out_keys = [destination.flatten(values, arrays) for destination in outs]
    converted = list(map(convert_argument, values, op.signature.get_kinds(len(args), kwargs)))
    run_body = functools.partial(
        evaluate_body, op, converted[: len(args)], dict(zip(kwargs, converted[len(args) :], strict=True)), out_keys
    )
    outputs, results = context.call_with(lambda: run_body(enumerate(arrays)), scope=None)
    pairs = zip(outputs, results.specs, strict=True)
    return [make_tensor(Storage(x, spec.layout, spec.dtype)) for x, spec in pairs], results


def _run_plan(
    plan: Plan | NumpyPlan, arrays: KernelArguments, outs: Sequence[Destination], device: DeviceOrSharding | None
) -> tuple[list[Tensor], DeviceOrSharding | None]:
    """The results, and the device that `device=` or `out=` requires of them."""
    donated = {}
    for destination, keeps_layout in zip(outs, plan.program.results.keeps_out_layout, strict=False):
        device = device or destination.get_required_device(arrays)
        if destination.donated_buffer is not None and keeps_layout and not _find_discarding_caller(outs):
            donated[id(destination.donated_buffer)] = destination.donated_buffer

    def run_kernel() -> list[Tensor]:
        if isinstance(plan, Plan):
            return plan.run(arrays, donated.values())
        return plan.run(arrays) or get_compiled_plan(plan.program.key, arrays).run(arrays, donated.values())

    if device is None:
        return run_kernel(), None
    with jax.default_device(get_single_device(device)):
        return run_kernel(), device


def _find_discarding_caller(outs: Sequence[Destination]) -> FrameType | None:
    return find_discarding_frame() if outs[0].is_returned else None


def _commit_results(
    op: Op, tensors: list[Tensor], results: Results, outs: Sequence[Destination], device: DeviceOrSharding | None
) -> object:
    for i, tensor in enumerate(tensors) if device is not None else ():
        sharding = get_committed_sharding(tensor._storage.data)
        if sharding != device and get_single_device(sharding) is not device:
            moved = jax.device_put(tensor._storage.export_array(), device)
            tensors[i] = make_tensor(Storage(moved, tensor._layout, tensor.dtype))
    if outs and (frame := _find_discarding_caller(outs)):  # After the op's own checks, and with nothing donated.
        raise make_lost_write_error(frame, op.name, outs[0].tensor._layout != outs[0].tensor._storage.array_layout)
    for i, destination in enumerate(outs):
        tensors[i] = destination.commit(tensors[i], results.keeps_out_layout[i])
    return results.pack(tensors)


def _describe_out(outs: Sequence[Destination], results: Results) -> str | None:
    """The value of `Step.out`."""
    if not outs:
        return None
    return "written" if outs[0].is_write else "kept" if all(results.keeps_out_layout) else "restrided"


def _translate_error(name: str, error: Exception, arguments: PyTree) -> Exception:
    """Prefix the op's name, and explain JAX's rejection of arguments on different devices."""
    if type(error) is ValueError:
        arrays = [x._storage.data if is_tensor(x) else x for x in jax.tree.leaves(arguments, is_leaf=is_tensor)]
        device_sets = {str(set(x.devices())) for x in arrays if is_concrete(x) and not x.is_deleted() and x.committed}
        if len(device_sets) > 1:
            error = RuntimeError(
                f"the operands are on {' and '.join(sorted(device_sets))}. Move them with .to(device)."
            )
    prefix_error_message(name, error)
    return error
