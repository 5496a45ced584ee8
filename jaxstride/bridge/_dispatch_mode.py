"""The dispatch mode of one bridged call, which sends each ATen op to jaxstride."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Callable, Iterable
from typing import ClassVar, NoReturn

import jax
import torch

from jaxstride._dispatch.materialization import is_traced
from jaxstride._tensor import dtypes
from jaxstride._tensor.annotations import Key
from jaxstride._tensor.tensor import Tensor
from jaxstride._tensor.thread_local_state import context, get_scope, is_eager
from jaxstride._typing import Args, Function, Kwargs, PyTree
from jaxstride.bridge import _boolean_indexing, _internals, _precision
from jaxstride.bridge._aten import Rule, find_rule
from jaxstride.bridge._constants import ConstantFolder
from jaxstride.bridge._decompositions import decompose_op
from jaxstride.bridge._internals import OpOverload
from jaxstride.bridge._libraries import LayerDropDetector
from jaxstride.bridge._mutation_log import MutationLog
from jaxstride.bridge._rng import RngState
from jaxstride.bridge._side_effects import OpLog, copy_constant
from jaxstride.bridge._source_lines import SourceLocator
from jaxstride.bridge._tensor import (
    CPU,
    BridgeTensor,
    from_torch,
    get_reported_device,
    get_torch_device,
    list_tensors,
    tree_map_tensors,
)
from jaxstride.layout.core import Layout

aten = torch.ops.aten
_LIFT_FRESH = aten.lift_fresh.default
type _OperandState = tuple[BridgeTensor, Tensor, Layout, int]  # With the layout and version from before an op.
type AliasFinder = Callable[[torch.Tensor], BridgeTensor | None]


class BridgeDispatchMode(_internals.TorchDispatchMode):
    supports_higher_order_operators = True
    # `_higher_order.install_handlers` sets these, because the handlers themselves need this class.
    patch_handlers: ClassVar[_internals.PatchHandlers]
    higher_order_handlers: ClassVar[dict[str, Function]]

    def __init__(self, key: Key, log: OpLog | None = None) -> None:
        super().__init__()
        self.constants, self.rng, self.mutations, self.log = ConstantFolder(), RngState(key), MutationLog(), log
        self.locator, self._layer_drop = SourceLocator(sys._getframe(1)), LayerDropDetector()
        self._lifted: dict[int, tuple[torch.Tensor, BridgeTensor]] = {}  # By id: tensors that the code closed over.
        self._find_alias: AliasFinder | None = None
        self._deferred_error: Exception | None = None
        self._decomposition_depth = 0
        self.device = CPU  # A CUDA device, once any tensor of the call reports one.
        self._factory_result: object = None  # For `explain`: the last op's result, if that op was a factory.

    def bind_module_tensors(self, pairs: Iterable[tuple[torch.Tensor, BridgeTensor]], find_alias: AliasFinder) -> None:
        """Replace each of a module's own tensors, and its views, wherever a hook or a closure still refers to it."""
        self._lifted.update((id(pair[0]), pair) for pair in pairs)
        self._find_alias = find_alias

    def defer_error(self, error: Exception) -> None:
        """Have `raise_deferred_error` raise `error`, even if the bridged code catches it."""
        self._deferred_error = error

    def raise_deferred_error(self) -> None:
        if self._deferred_error:
            raise self._deferred_error

    def wrap_tensor(
        self, tensor: Tensor, requires_grad: bool = False, cls: type[BridgeTensor] = BridgeTensor
    ) -> BridgeTensor:
        wrapper = cls(tensor, self.constants, requires_grad)
        wrapper.reported_device = self.device
        self.mutations.record_tensor(wrapper)
        if self.log:
            self.log.register(wrapper)
        return wrapper

    def wrap_argument(self, tensor: Tensor) -> BridgeTensor:
        return self.set_device(self.wrap_tensor(tensor, is_traced(tensor)), get_torch_device(tensor))

    def set_device(self, wrapper: BridgeTensor, device: torch.device) -> BridgeTensor:
        wrapper.reported_device = device
        self.device = self.device if device is CPU else device
        return wrapper

    def lift_tensor(self, tensor: torch.Tensor) -> BridgeTensor:
        """`tensor` as a tensor of this call. One from outside the call becomes a read-only copy."""
        if isinstance(tensor, BridgeTensor) and tensor.constants is self.constants:
            return tensor
        if id(tensor) in self._lifted:
            return self._lifted[id(tensor)][1]
        if not isinstance(tensor, BridgeTensor):
            if self._find_alias and (alias := self._find_alias(tensor)) is not None:
                return alias
            elem = from_torch(tensor)
            elem._storage.mark_read_only()
        elif is_traced(tensor.elem) and tensor.constants.is_constant(tensor.elem):  # Another bridged call created it.
            elem = from_torch(copy_constant(tensor))
            elem._storage.mark_read_only()
            self.constants.declare_constant(elem._storage)
        else:
            elem = tensor.elem
        self._lifted[id(tensor)] = tensor, (wrapper := BridgeTensor(elem, self.constants))
        self.set_device(wrapper, get_reported_device(tensor))
        if self.log:
            self.log.register(wrapper, identity=("outside", id(tensor)))
        return wrapper

    def __torch_dispatch__(
        self, op: OpOverload, types: object, args: Args = (), kwargs: Kwargs | None = None
    ) -> PyTree:
        try:
            output = self._dispatch_op(op, args, kwargs or {})
            # An op that changes nothing, such as `to`, returns its operand itself, and not the lifted copy.
            is_unchanged = self._lifted and args and output is self._lifted.get(id(args[0]), (None, self))[1]
            return args[0] if is_unchanged and op is not _LIFT_FRESH else output
        except Exception as error:
            self.locator.prefix_error_message(op, error)
            raise

    def _dispatch_op(self, op: OpOverload, args: Args, kwargs: Kwargs) -> PyTree:
        if op.namespace == "higher_order":
            if op.name() not in (handlers := self.higher_order_handlers):
                raise NotImplementedError(f"only {' and '.join(handlers)} are bridged. Write a Python loop.")
            with self:
                return handlers[op.name()](*args, **kwargs)
        if op is _LIFT_FRESH and not isinstance(args[0], BridgeTensor):
            with _internals.disable_dispatch_modes():
                # False for `from_numpy`, whose array a write would not reach.
                if not args[0].untyped_storage().resizable():
                    return self.lift_tensor(args[0])
                return self.set_device(self.wrap_tensor(from_torch(args[0])), CPU)
        if op.namespace == "profiler":
            return op(*args, **kwargs)
        _check_settings(kwargs)
        name, rule, cuda_kernel, composite_kernel = _describe_op(op)
        if (composite_kernel or (cuda_kernel and self.device is not CPU)) and not self._decomposition_depth:
            output = _precision.run_with_autocast(self, cuda_kernel, composite_kernel, args, kwargs)
            if output is not NotImplemented:
                return output
        rule = rule and _precision.apply_tf32_setting(name, rule)
        if rule and context.observer and op is aten.detach.default and args[0] is self._factory_result:
            # PyTorch detaches a factory's result. `explain` must not list that as a step.
            return context.call_with(functools.partial(self.run_rule, op, rule, args, kwargs), observer=None)
        output = self.run_rule(op, rule, args, kwargs) if rule else NotImplemented
        self._factory_result = output if context.observer and "device" in kwargs else None
        if output is not NotImplemented:
            return output
        self._decomposition_depth += 1
        try:
            with self:
                run_copy = functools.partial(self.run_rule, aten.copy_.default, kwargs={})
                return decompose_op(op, args, kwargs, self._decomposition_depth, run_copy)
        finally:
            self._decomposition_depth -= 1

    def run_rule(self, op: OpOverload, rule: Rule, args: Args, kwargs: Kwargs) -> PyTree:
        """Call `rule` on the unwrapped tensors, where PyTorch would call `op` on its own."""
        if not is_eager():
            return self._trace_rule(op, rule, args, kwargs)
        states: list[_OperandState] = []

        def unwrap_operand(tensor: torch.Tensor) -> Tensor:
            elem = (wrapper := self.lift_tensor(tensor)).elem
            states.append((wrapper, elem, elem._layout, elem._storage.root.version))
            return elem

        output = rule(tree_map_tensors(unwrap_operand, args), kwargs and tree_map_tensors(unwrap_operand, kwargs))
        return output if output is NotImplemented else self._wrap_results(op, states, output)

    def _trace_rule(self, op: OpOverload, rule: Rule, args: Args, kwargs: Kwargs) -> PyTree:
        """`run_rule` under a transformation, where it also stops gradients and tracks constants."""
        args, kwargs = tree_map_tensors(self.lift_tensor, (args, kwargs))
        operands: list[BridgeTensor] = list_tensors((args, kwargs))
        if any(type(x) is not BridgeTensor for x in operands):
            return _boolean_indexing.run_masked_op(self, op, rule, args, kwargs, operands)
        # `no_grad` is `detach` on every operand: no gradient flows, and a write leaves the old one.
        is_grad_enabled, may_detach = torch.is_grad_enabled(), torch.Tag.inplace_view not in getattr(op, "tags", ())
        elems = {
            id(x): _stop_gradient(x.elem) if may_detach and (x.is_frozen or not is_grad_enabled) else x.elem
            for x in operands
        }
        states = [(x, elems[id(x)], x.elem._layout, x.elem._storage.root.version) for x in operands]
        constants = self._find_constant_operands(op, args, operands)
        if constants is not None:
            captured = tree_map_tensors(lambda x: self.constants.capture_operand(x.elem), (args, kwargs))
        elif self.log:
            self.log.append(op, (args, kwargs))
        try:
            output = rule(*tree_map_tensors(lambda x: elems[id(x)], (args, kwargs)))
        except TypeError as error:
            output, constants = self._run_with_constants(op, rule, args, kwargs, operands, error), None
        if output is NotImplemented:
            return output
        if any(elem._layout != layout for _, elem, layout, _ in states):
            constants = None
        if constants is not None:
            self.constants.record_op(op, captured, [x.elem._storage.addressed_storage for x in constants], output)
        if type(output) is Tensor:
            self._layer_drop.record_result(op, output._storage)
        output = self._wrap_results(op, states, output)
        if not is_grad_enabled and constants is None and _internals.is_in_unpatched_function():
            _forbid_gradient(list_tensors(output), operands)
        return output

    def _wrap_results(self, op: OpOverload, states: list[_OperandState], output: PyTree) -> PyTree:
        """Record what `op` did to its operands, and wrap its results. One that is an operand keeps its wrapper."""
        wrappers, requires_grad, device = {}, False, CPU
        for wrapper, elem, layout, version in states:
            wrappers[id(elem)], requires_grad = wrapper, requires_grad or wrapper.requires_grad
            device = wrapper.reported_device if device is CPU else device
            if is_restrided := elem._layout != layout:
                wrapper.set_elem(elem)
            if is_restrided or elem._storage.root.version != version:
                self._record_write(op, wrapper)
        requires_grad = requires_grad and op is not aten.detach.default and torch.is_grad_enabled()

        def wrap_result(x: Tensor) -> BridgeTensor:
            if id(x) in wrappers:
                return wrappers[id(x)]
            (wrapper := self.wrap_tensor(x, requires_grad)).reported_device = device
            return wrapper

        return tree_map_tensors(wrap_result, output)

    def _record_write(self, op: OpOverload, wrapper: BridgeTensor) -> None:
        self.mutations.record_tensor(wrapper)
        if (storage := wrapper.elem._storage.root) in get_scope().writes:
            self.mutations.record_writer(storage, self.locator.format_location(op))

    def _find_constant_operands(
        self, op: OpOverload, args: Args, operands: list[BridgeTensor]
    ) -> list[BridgeTensor] | None:
        """The operands whose values `op` reads, if its result is a constant."""
        name = op.__name__.partition(".")[0]
        if name.endswith("_like") or name.startswith("new_") or self._layer_drop.is_always_false(op, args):
            operands = operands[1:]
        elif op in (aten.type_as.default, aten.to.other):
            operands = operands[:1]
        is_deterministic = torch.Tag.nondeterministic_seeded not in getattr(op, "tags", ())
        return operands if is_deterministic and all(self.constants.is_constant(x.elem) for x in operands) else None

    def _run_with_constants(
        self, op: OpOverload, rule: Rule, args: Args, kwargs: Kwargs, operands: list[BridgeTensor], error: TypeError
    ) -> PyTree:
        """`rule` may have raised `error` because it needs concrete values. Retry with those of the constants."""
        is_constant = [self.constants.is_constant(x.elem) for x in operands]
        if all(is_constant) and hasattr(op, "tags") and not _internals.get_schema(op).is_mutable:
            args, kwargs = tree_map_tensors(BridgeTensor.to_real_tensor, (args, kwargs))
            with _internals.disable_dispatch_modes():
                return tree_map_tensors(from_torch, op(*args, **kwargs))
        index_ids = {id(x) for x in itertools.compress(operands[1:], is_constant[1:]) if not x.is_floating_point()}
        tags = getattr(op, "tags", ())
        if torch.Tag.data_dependent_output in tags or (torch.Tag.dynamic_output_shape in tags and not index_ids):
            for operand in reversed(operands):
                operand.to_real_tensor()  # This raises, with advice that suits PyTorch code.
        if not index_ids:
            raise error

        def unwrap_operand(x: BridgeTensor) -> Tensor:
            return from_torch(x.to_real_tensor()) if id(x) in index_ids else x.elem

        return rule(*tree_map_tensors(unwrap_operand, (args, kwargs)))


@functools.cache
def _describe_op(op: OpOverload) -> tuple[str, Rule | None, Function | None, Function | None]:
    """Its name, rule and autocast kernels, in one lookup because an op hashes slowly."""
    return op.overloadpacket.__name__, find_rule(op), *_precision.find_autocast_kernels(op)


def _stop_gradient(tensor: Tensor) -> Tensor:
    return tensor.detach() if tensor.dtype.category >= dtypes.Kind.FLOAT and tensor.numel() else tensor


def _forbid_gradient(results: list[BridgeTensor], operands: list[BridgeTensor]) -> None:
    """Make a backward pass through these results raise. Their values are unchanged."""

    def raise_error(*_: object) -> NoReturn:
        raise NotImplementedError(
            "bridge: an autograd.Function's apply was bound before jaxstride.bridge was imported, so its backward "
            "cannot be found. Import the bridge first, or call it as MyFunction.apply(x)."
        )

    attach = jax.custom_vjp(lambda array, inputs: array)
    attach.defvjp(lambda array, inputs: (array, None), raise_error)
    inputs = [x.elem._storage.read() for x in operands if x.is_floating_point() or x.is_complex()]
    for storage in (x.elem._storage for x in results if x.is_floating_point() or x.is_complex()):
        storage.set_array(attach(storage.read(), inputs))


def _check_settings(kwargs: Kwargs) -> None:
    if kwargs.get("generator") is not None:
        raise NotImplementedError("a torch.Generator cannot be traced. Drop generator=, and pass key= to the call.")
    if kwargs.get("layout") not in (None, torch.strided):
        raise NotImplementedError(f"tensors are always strided, got {kwargs['layout']}. Use a dense tensor.")
    if torch.get_default_dtype() is not torch.float32:
        raise NotImplementedError(f"the default dtype is {torch.get_default_dtype()}. Set it to torch.float32.")
