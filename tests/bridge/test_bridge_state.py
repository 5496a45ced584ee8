"""Python state that bridged code changes is carried, or is shown to be harmless, or raises."""

import collections
import contextlib
import gc
import itertools
import pickle
import random
import sys
import types
import warnings
import weakref

import jax
import numpy as np
import pytest
import torch
from support.oracle import assert_same
from torch import nn
from torch.nn import functional as F

import jaxstride as js
from jaxstride import bridge

KEY = jax.random.key(0)
TRANSFORMS = pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
BATCHES = [torch.arange(float(length)) + step for step, length in enumerate((2, 2, 2, 5, 2))]


class Stateful(nn.Module):
    def __init__(self, run_forward):
        super().__init__()
        self.run_forward, self.weight = run_forward, nn.Parameter(torch.tensor(2.0))
        self.is_ready, self.step_count, self.cached, self.history = False, 0, None, []
        self.scheduler, self.table = types.SimpleNamespace(step_index=0), {"count": 0}
        self.window = collections.deque(maxlen=2)
        self.register_buffer("center", torch.zeros(()))

    def forward(self, x):
        return self.run_forward(self, x)


def initialize_once(self, x):
    if not self.is_ready:
        self.center.copy_(x.mean())
        self.is_ready = True
    return x - self.center


def initialize_if_none(self, x):
    self.cached = x.mean() if self.cached is None else self.cached
    return x - self.cached


def initialize_if_absent(self, x):
    if not hasattr(self, "first_length"):
        self.first_length = len(x)
    return x * self.first_length


def warm_up(self, x):
    self.step_count += 1
    return x * 2 if self.step_count == 4 else x


def step_scheduler(self, x):
    self.scheduler.step_index += 1
    return x * self.scheduler.step_index


def count_in_dict(self, x):
    self.table["count"] += 1
    return x * self.table["count"]


def toggle_flag(self, x):
    self.is_ready = not self.is_ready
    return x if self.is_ready is True else -x


def read_history_length(self, x):
    self.history.append(x.sum())
    return x * (len(self.history) == 4)


def average_window(self, x):
    self.window.append(x.sum())
    return x - sum(self.window)


def accumulate_tensor(self, x):
    self.cached = x.sum() if self.cached is None else self.cached + x.sum()
    return x + self.cached


def rescale_table_by_length(self, x):
    if len(x) > self.step_count:
        self.step_count, self.cached = len(x), torch.arange(len(x)) / len(x)
    return x + self.cached[: len(x)]


def store_activation(self, x):
    self.cached, self.last_length = x * self.weight, len(x)
    return self.cached + self.last_length


def count_calls(self, x):
    self.step_count += 1
    return x * self.weight


def append_activation(self, x):
    self.history.append(x * self.weight)
    return self.history[-1]


def cache_constant(self, x):
    if self.cached is None:
        self.cached = torch.arange(8.0).cos()
    self.cached = self.cached.to(x.device)
    return x + self.cached[: len(x)]


def warn_once(self, x):
    if not self.is_ready:
        self.is_ready = True
    return x + 1


def install_hook_once(self, x):
    if not self.is_ready:
        self.is_ready = bool(self.register_state_dict_post_hook(lambda *_: None))
    return x + 1


CARRIED = [
    initialize_once, initialize_if_none, warm_up, step_scheduler, count_in_dict, toggle_flag, read_history_length,
    average_window, accumulate_tensor,
]  # fmt: skip
HARMLESS = [store_activation, count_calls, append_activation, cache_constant, warn_once, install_hook_once]


@pytest.mark.filterwarnings("ignore:apply. the plain attributes")
@TRANSFORMS
@pytest.mark.parametrize("run_forward", [*CARRIED, *HARMLESS, initialize_if_absent, rescale_table_by_length])
def test_a_module_follows_pytorch_over_several_calls(run_forward, transform):
    model, reference = Stateful(run_forward), Stateful(run_forward)
    apply, params, state = bridge.module(model)
    apply = transform(apply)
    for x in BATCHES:
        output, state = apply(params, state, js.tensor(x))
        assert_same(output, reference(x))
    assert (model.is_ready, model.step_count, model.cached, model.history) == (False, 0, None, [])
    assert "_attributes" in state or run_forward not in CARRIED


@pytest.mark.parametrize("run_forward", HARMLESS)
def test_harmless_changes_leave_the_state_fit_for_a_scan(run_forward):
    (apply, params, state), reference = bridge.module(Stateful(run_forward)), Stateful(run_forward)
    batches = torch.stack(BATCHES[:3])
    _, outputs = jax.lax.scan(lambda state, x: apply(params, state, x)[::-1], state, js.tensor(batches))
    assert_same(outputs, torch.stack([reference(x) for x in batches]))


@pytest.mark.parametrize("run_forward", CARRIED)
def test_a_closed_over_module_is_right_eagerly_and_raises_under_jit(run_forward):
    model, reference = Stateful(run_forward), Stateful(run_forward)
    if run_forward is not initialize_once:  # That writes a tensor that is no argument.
        for x in BATCHES:
            assert_same(bridge.function(model)(js.tensor(x)), reference(x))
    model = Stateful(run_forward)
    with pytest.raises(RuntimeError, match=r"test_bridge_state.py:\d+: the (call changes|function closed over)"):
        jax.jit(bridge.function(model))(js.ones(2))
    assert (model.is_ready, model.step_count, model.cached, model.history) == (False, 0, None, [])


@pytest.mark.parametrize("run_forward", HARMLESS)
def test_harmless_changes_to_a_closed_over_module_run_under_jit(run_forward):
    function, reference = jax.jit(bridge.function(model := Stateful(run_forward))), Stateful(run_forward)
    for x in BATCHES:
        assert_same(function(js.tensor(x)), reference(x))
    assert model.step_count + len(model.history) <= 2  # Once for each shape.


def test_carried_attributes_pickle_and_load_back():
    apply, params, state = bridge.module(model := Stateful(initialize_once))
    state = pickle.loads(pickle.dumps(apply(params, state, js.tensor([1.0, 3.0]))[1]))
    assert apply(params, state, js.zeros(1))[0].item() == -2
    bridge.load(model, params, state)
    assert model.is_ready and model(torch.zeros(1)).item() == -2


def test_a_counter_that_recompiles_warns():
    apply, params, state = bridge.module(Stateful(warm_up))
    state = jax.jit(apply)(params, state, js.ones(1))[1]
    with pytest.warns(UserWarning, match=r"step_count.*register_buffer"):
        jax.jit(apply)(params, state, js.ones(1))


def test_a_change_in_a_later_call_is_carried():
    class Counter(nn.Module):
        update_count = 0

        def forward(self, x, should_update):
            self.update_count += should_update
            return x * self.update_count

    (apply, params, state), actual = bridge.module(Counter()), []
    for should_update in (False, True, True):
        output, state = apply(params, state, js.ones(1), should_update)
        actual.append(output.item())
    assert actual == [0, 1, 2]


def test_a_dropped_value_that_a_later_call_reads_raises():
    class Memory(nn.Module):
        def forward(self, x, should_store):
            if should_store:
                self.stored = x
                return x
            with contextlib.suppress(RuntimeError):
                return x + self.stored

    apply, params, state = bridge.module(Memory())
    state = apply(params, state, js.ones(1), True)[1]
    with pytest.raises(RuntimeError, match=r"'stored'.*register_buffer"):
        apply(params, state, js.ones(1), False)


def create_layer(self, x):
    self.cached = self.cached or nn.ReLU6()
    self.is_ready = not self.is_ready
    return self.cached(x)


def count_in_array(self, x):
    self.counts[0] += 1
    return x * int(self.counts[0])


@pytest.mark.parametrize(("run_forward", "name"), [(create_layer, "cached"), (count_in_array, "counts")])
def test_state_that_cannot_be_carried_raises(run_forward, name):
    model = Stateful(run_forward)
    model.counts = np.zeros(1)
    apply, params, state = bridge.module(model)
    with pytest.raises(RuntimeError, match=f"attribute '{name}'"):
        apply(params, state, js.ones(1))


global_step = 0


class Schedule:
    shared_step = 0


def make_outside_state_functions():
    step, counter, cycle, generator = 0, itertools.count(), itertools.cycle([1, 2]), (n for n in range(9))

    def count_in_closure(x):
        nonlocal step
        step += 1
        return x * (step > 3)

    def count_in_global(x):
        global global_step
        global_step += 1
        return x * (global_step > 3)

    def count_in_class(x):
        Schedule.shared_step += 1
        return x * (Schedule.shared_step > 3)

    def count_in_default(x, calls=[]):  # noqa: B006
        calls.append(None)
        return x * (len(calls) > 3)

    return {
        "step": count_in_closure,
        "global_step": count_in_global,
        "shared_step": count_in_class,
        "__defaults__": count_in_default,
        "counter": lambda x: x * next(counter),
        "cycle": lambda x: x * next(cycle),
        "generator": lambda x: x * next(generator),
    }


@pytest.mark.parametrize("name", make_outside_state_functions())
def test_state_outside_any_module_raises_under_jit(name):
    function = make_outside_state_functions()[name]
    with pytest.raises(RuntimeError, match=f"changes '[^']*{name}"):
        jax.jit(bridge.function(function))(js.ones(1))
    apply, params, state = bridge.module(Stateful(lambda self, x: function(x)))
    with pytest.raises(RuntimeError, match=f"changes '[^']*{name}"):
        jax.jit(apply)(params, state, js.ones(1))
    assert (global_step, Schedule.shared_step) == (0, 0)


def test_state_under_grad_alone_advances_as_in_pytorch():
    gradient = js.grad(bridge.function(make_outside_state_functions()["step"]))
    assert [gradient(js.ones(())).item() for _ in range(4)] == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "make_draw",
    [
        lambda: random.random,
        lambda: np.random.rand,
        lambda: np.random.default_rng(0).random,
        lambda: random.Random(0).random,
    ],
)
def test_host_random_numbers_raise_under_jit_unless_accepted(make_draw):
    sample = make_draw()
    function = lambda x: x * sample()  # noqa: E731
    assert len({bridge.function(function)(js.ones(1)).item() for _ in range(3)}) == 3
    with pytest.raises(RuntimeError, match=r"random generator.*freeze_host_rng=True"):
        jax.jit(bridge.function(function))(js.ones(1))
    frozen = jax.jit(bridge.function(function, freeze_host_rng=True))
    assert frozen(js.ones(1)).item() == frozen(js.ones(1)).item()


def test_a_modules_own_random_generator_advances_eagerly():
    model = Stateful(lambda self, x: x * self.generator.random())
    model.generator = np.random.default_rng(0)
    apply, params, state = bridge.module(model)
    assert len({apply(params, state, js.ones(1))[0].item() for _ in range(3)}) == 3
    with pytest.raises(RuntimeError, match=r"'Stateful.generator'"):
        jax.jit(apply)(params, state, js.ones(1))


class Cursor:
    def __init__(self):
        self.values, self.position = torch.arange(4.0), 0


def test_a_number_in_an_argument_advances_eagerly_and_must_be_returned_under_jit():
    def read_next(cursor):
        cursor.position += 1
        return cursor.values[cursor.position].clone()

    cursor = Cursor()
    assert [bridge.function(read_next)(cursor).item() for _ in range(3)] == [1, 2, 3]
    with pytest.raises(RuntimeError, match=r"cursor\.position.*mutates='cursor'"):
        jax.jit(bridge.function(read_next))(bridge.tensors(Cursor()))
    assert jax.jit(bridge.function(read_next, mutates="cursor"))(bridge.tensors(Cursor()))[1].position == 1


@TRANSFORMS
def test_popping_a_key_leaves_the_callers_dict(transform):
    batch = {"labels": js.ones(1)}
    assert transform(bridge.function(lambda batch: batch.pop("labels") * 2))(batch).item() == 2 and batch


class Recorder:
    def __init__(self):
        self.outputs = []

    def record_output(self, module, inputs, output):
        self.outputs.append(output)

    __call__ = record_output


@TRANSFORMS
@pytest.mark.parametrize("get_hook", [lambda recorder: recorder.record_output, lambda recorder: recorder])
def test_a_hook_reaches_its_own_object_once(get_hook, transform):
    model, recorder = Stateful(store_activation), Recorder()
    model.register_forward_hook(get_hook(recorder))
    apply, params, state = bridge.module(model)
    transform(apply)(params, state, js.ones(2))
    assert len(recorder.outputs) == 1
    if transform is not jax.jit:
        assert recorder.outputs[0].tolist() == [4, 4]


def test_features_that_a_hook_collects_can_be_returned_under_jit():
    model, features = nn.Sequential(nn.ReLU(), nn.Tanh()), {}
    model[0].register_forward_hook(lambda module, inputs, output: features.update(relu=output))
    function = jax.jit(bridge.function(lambda x: (model(x), features["relu"])[1]))
    assert [function(js.tensor([x])).item() for x in (-1.0, 2.0)] == [0, 2]


def update_center(self, x):
    self.center = self.center + x.detach().sum()
    return x * self.weight + self.center


@TRANSFORMS
@pytest.mark.parametrize("is_method", [False, True])
def test_a_patched_forward_runs_on_the_copy(is_method, transform):
    def create_model():
        layer = Stateful(update_center)
        original = layer.forward
        layer.forward = (
            types.MethodType(lambda self, x: original(x) * 2, layer) if is_method else lambda x: original(x) * 2
        )
        return nn.Sequential(layer)

    reference, (apply, params, state) = create_model(), bridge.module(model := create_model())
    for x in BATCHES[:2]:
        output, state = transform(apply)(params, state, js.tensor(x))
        assert_same(output, reference(x))
    assert type(model[0].center) is torch.Tensor and not model[0].center


@TRANSFORMS
def test_a_change_to_the_original_module_raises_and_is_undone(transform):
    originals = []
    originals.append(model := Stateful(lambda self, x: update_center(originals[0], x)))
    apply, params, state = bridge.module(model)
    with pytest.raises(RuntimeError, match="center"):
        transform(apply)(params, state, js.ones(2))
    assert type(model.center) is torch.Tensor and not model.center


def test_a_plain_tensor_attribute_is_copied_at_bridging():
    model = Stateful(lambda self, x: x * self.cached)
    model.cached = torch.ones(1)
    apply, params, state = bridge.module(model)
    model.cached.mul_(5)
    assert apply(params, state, js.ones(1))[0].item() == 1


@TRANSFORMS
@pytest.mark.parametrize("kind", ["attribute", "detached", "closure", "parameter"])
def test_a_view_of_a_parameter_follows_it(kind, transform):
    def create_model():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(3, 2, bias=False), nn.Tanh(), nn.Linear(2, 3, bias=False))
        view = model[0].weight.t()
        if kind == "parameter":
            model[2].weight.data = view.data
        elif kind == "closure":
            model[2].forward = lambda x: F.linear(x, view)
        else:
            del model[2].weight
            model[2].weight = view.detach() if kind == "detached" else view
        return model

    reference, x = create_model(), torch.ones(4, 3)
    apply, params, state = bridge.module(model := create_model())
    gradients = transform(js.grad(lambda params: apply(params, state, x)[0].square().sum()))(params)
    reference(x).square().sum().backward()
    torch.optim.SGD(reference.parameters(), lr=0.5).step()
    params = {name: params[name] - 0.5 * gradients[name] for name in params}
    with torch.no_grad():
        assert_same(transform(apply)(params, state, js.tensor(x))[0], reference(x))
    bridge.load(model, params)
    torch.testing.assert_close(model[0].weight, reference[0].weight)


def test_parameters_that_overlap_in_part_raise_and_disjoint_ones_do_not():
    memory = torch.zeros(2, 4)
    with pytest.raises(ValueError, match="share memory"):
        bridge.module(nn.ParameterList([memory[:, :3], memory[:, 1:]]))
    assert len(bridge.module(nn.ParameterList([memory[:, :2], memory[:, 2:]]))[1]) == 2


@TRANSFORMS
def test_the_generators_state_is_saved_and_restored(transform):
    def sample_values(x):
        with torch.random.fork_rng(devices=[]):
            forked = F.dropout(x)
        state, first = torch.get_rng_state().clone(), F.dropout(x)
        torch.set_rng_state(state)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            seeded = F.dropout(x)
        return forked, first, F.dropout(x), seeded, F.dropout(x)

    results = [transform(bridge.function(sample_values))(js.ones(64), key=jax.random.key(seed)) for seed in (1, 2)]
    (forked, first, replayed, seeded, last), other = results
    assert forked.equal(first) and first.equal(replayed) and not last.equal(first)
    assert seeded.equal(other[3]) and not first.equal(other[1])
    assert js.equal(*bridge.function(sample_values)(js.ones(64))[:2])


def test_seeding_the_generator_object_raises():
    with torch.random.fork_rng(devices=[]), pytest.raises(RuntimeError, match=r"torch.manual_seed"):
        bridge.function(lambda: torch.default_generator.manual_seed(torch.initial_seed() ^ 1) and torch.rand(1))()


def test_each_iteration_of_a_while_loop_samples_again():
    def count_heads(x):
        def run_step(index, total):
            return index + 1, total + torch.rand_like(total).round()

        return torch.while_loop(lambda index, total: index < 8, run_step, (torch.tensor(0), x))[1]

    assert len(set(js.jit(bridge.function(count_heads))(js.zeros(64), key=KEY).tolist())) > 3


@pytest.mark.parametrize("jit", [jax.jit, js.jit])
def test_an_outer_autocast_is_part_of_the_cache_key(jit):
    apply, params, state = bridge.module(nn.Linear(2, 2))
    compiled, dtypes = jit(apply), []
    for is_enabled in (True, False, True):
        with torch.autocast("cpu", enabled=is_enabled):
            dtypes.append(compiled(params, state, js.ones(2))[0].dtype)
    assert [*dtypes, compiled(params, state, js.ones(2))[0].dtype] == [js.bfloat16, js.float32] * 2


def test_an_interrupt_anywhere_leaves_pytorch_as_it_was():
    function, x = bridge.function(torch.neg), js.ones(2)
    function(x)
    for call_index in itertools.count(0, 3):
        remaining_calls = iter(range(call_index, -1, -1))

        def raise_interrupt(frame, event, argument, remaining_calls=remaining_calls):
            is_jaxstride = "jaxstride" in frame.f_code.co_filename or "torch" in frame.f_code.co_filename
            if is_jaxstride and event in ("call", "c_return") and next(remaining_calls, None) == 0:
                raise KeyboardInterrupt

        with torch.no_grad(), contextlib.suppress(KeyboardInterrupt), warnings.catch_warnings(action="ignore"):
            sys.setprofile(raise_interrupt)
            try:
                function(x)
            finally:
                sys.setprofile(None)
        assert type(torch.ones(1) + 1) is torch.Tensor and (torch.ones(1, requires_grad=True) * 2).requires_grad
        if next(remaining_calls, None) is not None:
            break


def test_cached_constant_in_second_trace():
    """A constant that bridged code cached during one jit trace is usable in a second trace."""
    cache = {}

    def add_positions(x):
        if "positions" not in cache:
            cache["positions"] = torch.arange(2).float()
        return x + cache["positions"]

    compiled = js.jit(bridge.function(add_positions))
    compiled(js.ones(2))
    try:
        assert compiled(js.ones(1, 2)).tolist() == [[1, 2]]
    except jax.errors.UnexpectedTracerError:
        raise AssertionError("the second input shape raises UnexpectedTracerError") from None


def test_load_created_buffer():
    """bridge.load accepts the state that apply returned after forward filled a None buffer."""

    class LazyBuffer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", None)

        def forward(self, x):
            self.total = x.clone() if self.total is None else self.total + x
            return self.total

    model = LazyBuffer()
    apply, params, state = bridge.module(model)
    _, state = apply(params, state, js.ones(1))
    try:
        bridge.load(model, params, state)
    except ValueError as error:
        raise AssertionError(f"load refused the state that apply returned: {error}") from None
    assert model.total.item() == 1


def test_bridge_reference_cycle():
    """An eager bridged call releases its argument without the cyclic garbage collector."""
    gc.disable()
    try:
        argument = js.ones(4) * 1
        reference = weakref.ref(argument.jax())
        bridge.function(lambda x: x * 2)(argument)
        del argument
        assert reference() is None, "the argument's array is alive after its last reference was deleted"
    finally:
        gc.enable()


def test_an_eager_module_call_releases_its_argument():
    apply, params, state = bridge.module(nn.Linear(4, 4))
    apply(params, state, js.ones(4))
    gc.disable()
    try:
        argument = js.ones(4) * 1
        reference = weakref.ref(argument.jax())
        apply(params, state, argument)
        del argument
        assert reference() is None
    finally:
        gc.enable()


@pytest.mark.current_versions
def test_deferred_annotation_in_module():
    """`Batch` represents a name imported under `typing.TYPE_CHECKING`."""

    class Double(torch.nn.Module):
        def forward(self, x: Batch) -> Batch:  # noqa: F821
            return x * 2

    assert Double()(torch.ones(1)).item() == 2
    bridge.module(Double())
