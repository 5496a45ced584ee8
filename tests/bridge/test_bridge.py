"""The habits of PyTorch code, through the bridge: each is as in PyTorch, or raises."""

import collections
import concurrent.futures
import copy
import dataclasses
import functools
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest
from support.oracle import assert_same, torch
from torch import nn
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import jaxstride as js
from jaxstride import bridge

F = nn.functional
KEY = jax.random.key(0)
PROGRAMS = {}


def register_program(function):
    PROGRAMS[function.__name__] = function
    return function


def make_data(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@register_program
def write_through_views(x):
    y = (x * 2).t()
    row, window = y[1], y.as_strided((5, 3), (4, 2), 1)
    y[:, ::2] += 1
    y.diagonal().zero_()
    y.t().reshape(-1)[3] = 7
    y.reshape(-1)[4] = 9  # A copy.
    y.unbind(0)[2].detach().mul_(1)
    return row, window, y


@register_program
def change_layouts(x):
    y = x.clone().unsqueeze_(0).transpose_(1, 2)
    return y, y.squeeze_(0).t_().contiguous()


@register_program
def use_out_arguments(x):
    with torch.no_grad():
        grown, kept, pair = torch.empty(0), torch.zeros(6, 4).t(), (torch.empty(0), torch.empty(0, dtype=torch.long))
        torch.add(x.t(), 1, out=grown)
        torch.mul(x, x, out=kept)
        torch.max(x, 1, out=pair)
        torch.ldexp(x[0], torch.ones(6), out=kept[1])
    return grown * x.t(), kept, *pair


@register_program
def decompose_in_place_op(x):
    y = x.abs() + 1
    y[1].subtract_(torch.ones(6))
    y[2:].renorm_(2, 0, 1.0)
    y[0].clip_(1.5)
    return F.celu(y - 2, inplace=True), y


@register_program
def stop_gradients(x):
    y = x * 1
    with torch.no_grad():
        scale, view = y.abs().max(), y.detach()[0]
        y[1] *= 2
    y.data[2] += 1
    y.detach()[3].fill_(5)
    return y * scale + view + y.data, torch.inference_mode()(lambda: x.sum())().clone()


@register_program
def write_gradient_to_detached(x):
    with torch.no_grad():
        total = x * 3
    total += x.sin()
    other = (x * 2).detach()
    other[0] = x[1] ** 2
    return total, other


@register_program
def replace_data(x):
    y = x * 1
    old = y[0]
    y.data = y.data.round()
    return y * 2, old


@register_program
def index_with_masks(x):
    y, z = x * 1, x * 1
    y[y > 0] += 1
    y[y < -0.5] = y[y < -0.5].abs().log() * x[0, 0]
    z[x[:, 0] > 0] = x[0]
    z[:, x[1] < 0] *= 2
    z[z > 1] = 0
    return y, z, x[x > 0].mean(), (x[x < 0] ** 2).sum()


@register_program
def index_with_traced_integers(x):
    i, y = x[:, 0].argmax(), x * 1
    y[i] = 0
    y[i, 1:].add_(x[0, 1:])
    y[:, i] *= 2
    return y, x[i] * 1, torch.tensor([x.max().detach(), 2.0]), x.new_tensor([[i], [i]])


@register_program
def branch_on_shapes(x):
    positions = torch.arange(x.shape[1])
    visited = torch.zeros_like(x, dtype=torch.bool)
    visited[0, positions[2] :] = True
    if visited.any() and not visited.all() and positions.tolist()[-1] == 5:
        return x[visited] + positions.nonzero().sum(), x.repeat_interleave(positions % 2 + 1, 1), F.one_hot(positions)
    return None


class Clipped(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale, limit):
        y = (x * scale).round()
        ctx.save_for_backward(x, y)
        ctx.limit, ctx.scale = limit, scale
        ctx.mark_non_differentiable(signs := x.sign())
        return y, signs

    @staticmethod
    def backward(ctx, grad, _):
        x, y = ctx.saved_tensors
        grad = grad.clone()
        grad[x.abs() > ctx.limit] = 0
        return grad * ctx.scale + y, grad * x, None


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.view_as(x)

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, grad):
        return -grad


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, grad):
        return grad * 5


reverse = Reversed.apply


@register_program
def apply_autograd_functions(x):
    y = x * 1
    Doubled.apply(y)
    return *Clipped.apply(x.t(), x[:, 0] * 3, 1.0), reverse(x), y


@register_program
def apply_checkpoints(x):
    left, count = [], torch.zeros(1)

    def run_block(h, scale=1):
        count.add_(1)
        left.append(h.cos())
        return (h * x).sin().t() * scale

    inner = checkpoint(lambda h: checkpoint(run_block, h, use_reentrant=False, scale=2), x * 2, use_reentrant=False)
    inner[0] += 1
    return inner, left[0], count.clone(), checkpoint(torch.sin, x, use_reentrant=True)


@register_program
def use_autocast(x):
    with torch.autocast("cpu"):
        low = F.linear(x, x) @ x
        with torch.autocast("cpu", enabled=False):
            full = x @ x.t()
    return low, full


@register_program
def apply_cond(x):
    y = x * 2
    first = torch.cond(x.sum() > 0, lambda a: a.sin() + y, lambda a: a.cos() * y, (x,))
    return first, torch.cond(x.sum() < 0, lambda a: (a + 1, a * 2), lambda a: (a - 1, a * a), (x,))[1]


@register_program
def convert_dtypes(x):
    counts = (x * 1e10).long()
    assert torch.result_type(x, counts) is torch.float32 and counts.type() == "torch.LongTensor"
    return counts // 7, x.double().sum(), x.int().sum(), torch.view_as_complex(x.view(4, 3, 2)).conj().abs()


@register_program
def construct_tensors(x):
    made = torch.Tensor([1, 2]), torch.FloatTensor(2).fill_(3), x.new(2).zero_(), torch.from_numpy(np.ones(2))
    made += torch.LongTensor([torch.tensor(3)]), torch.tensor(np.ones(2)).add_(1), torch.inner(x, x).inner(x.t())
    return *made, torch.tensor([1.0, 2.0]).mul_(x[0, :2]), copy.deepcopy(x.detach()), torch.bartlett_window(5)


@register_program
def apply_torch_transforms(x):
    return torch.vmap(lambda row: row.dot(row))(x), torch.compile(torch.tanh, backend="eager")(x)


@register_program
def use_distributions(x):
    normal = torch.distributions.Normal(x, x.abs() + 1)
    return normal.log_prob(x * 2), torch.distributions.Categorical(logits=x).entropy()


@register_program
def compare_data_pointers(x):
    y = x * 1
    return y * (y.data_ptr() == y.view(-1).data_ptr() != y.clone().data_ptr()) * (y.contiguous() is y)


def compute_weighted_sum(results):
    """A sum in which every element counts differently."""
    floats = [x for x in results if x.is_floating_point()]
    T = js if js.is_tensor(floats[0]) else torch
    return sum((x.float() * T.arange(x.numel()).view(x.shape).cos()).sum() for x in floats)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    x, bridged = make_data(4, 6).requires_grad_(), bridge.function(PROGRAMS[name])
    expected = tree_leaves(PROGRAMS[name](x))
    compute_weighted_sum(expected).backward()

    def run_function(x):
        return jax.tree.leaves(bridged(x), is_leaf=js.is_tensor)

    actual, tolerance = bridge.tensors(x), 2e-2 if name == "use_autocast" else 1e-5
    assert_same(run_function(actual), expected)
    assert_same(jax.jit(run_function)(actual), expected, strides=False)
    assert_same([y[1] for y in jax.vmap(run_function)(js.stack([actual * 2, actual]))], expected, strides=False)
    expected_gradient = js.grad(lambda x: compute_weighted_sum(run_function(x)))
    for gradient in (
        expected_gradient,
        jax.jit(expected_gradient),
        js.grad(jax.jit(lambda x: compute_weighted_sum(run_function(x)))),
    ):
        assert_same(gradient(actual), x.grad, tolerance=tolerance)


def test_a_function_has_a_second_derivative():
    class Exp(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(y := x.exp())
            return y

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad * ctx.saved_tensors[0]

    assert js.grad(js.grad(bridge.function(Exp.apply)))(js.tensor(0.0)).item() == 4


def test_a_checkpoint_keeps_less_for_the_backward_pass():
    def run_deep_model(x):
        return functools.reduce(lambda h, _: h.sin(), range(8), x)

    def count_residuals(function):
        return len(jax.tree.leaves(jax.vjp(bridge.function(function), js.ones(64))[1]))

    assert (
        count_residuals(lambda x: checkpoint(run_deep_model, x, use_reentrant=False))
        == 1
        < 8
        == count_residuals(run_deep_model)
    )


def test_a_while_loop():
    def halve(x):
        return torch.while_loop(lambda n, h: h.max() > 1, lambda n, h: (n + 1, h / 2), (torch.tensor(0), x))

    for call in (bridge.function(halve), jax.jit(bridge.function(halve))):
        assert [x.tolist() for x in call(js.tensor([8.0, 2.0]))] == [3, [1, 0.25]]


CLOSED_OVER = torch.zeros(4, 6)
REFUSED = {
    "an argument": (lambda x: x[0].add_(1).sum(), r"aten.add_.*mutates='x'"),
    "a closure": (lambda x: CLOSED_OVER.copy_(x), r"aten.copy_.*closed over"),
    "a NumPy array": (lambda x: torch.from_numpy(np.zeros(6, "f")).add_(x[0]), r"aten.add_.*another library"),
    "a missing op": (lambda x: torch.special.airy_ai(x), r"aten.special_airy_ai.*no implementation"),
    "a branch": (lambda x: x if x.sum() > 0 else -x, r"aten.is_nonzero.*traced tensor"),
    "a size": (lambda x: x.nonzero(), r"aten.nonzero.*traced tensor"),
    "a list": (lambda x: x.tolist(), r"tolist.*traced tensor"),
    "a selection": (lambda x: x[x > 0].cumsum(0), r"aten.cumsum.*x\[mask\]"),
    "a draw": (lambda x: F.dropout(x), r"aten.dropout.*key="),
    "a generator": (lambda x: torch.rand(2, generator=torch.Generator()), r"aten.rand.*generator"),
    "a hook": (lambda x: x.register_hook(torch.neg), r"register_hook.*autograd.Function"),
    "autograd": (lambda x: torch.autograd.grad(x.sum(), x), r"grad.*js.grad"),
    "torch.func": (lambda x: torch.func.grad(torch.sum)(x), r"requires_grad_.*js.grad"),
    "an offset": (lambda x: x.as_strided((2,), (1,), 1), r"as_strided.*storage_offset\(\)"),
    "a shape": (lambda x: x @ x, r"aten.matmul.*cannot be multiplied"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_unsupported_op_error_names_the_op_and_the_line(name):
    function, message = REFUSED[name]
    with pytest.raises((RuntimeError, TypeError), match=message) as caught:
        jax.jit(bridge.function(function))(js.ones(4, 6))
    assert f"test_bridge.py:{function.__code__.co_firstlineno}:" in str(caught.value)
    assert not CLOSED_OVER.any()


@pytest.mark.parametrize("function", [lambda x: x[x > 0], lambda x: x * len(x[x > 0]), lambda x: x * x[x > 0].shape[0]])
def test_a_selection_does_not_show_a_size(function):
    with pytest.raises(NotImplementedError, match=r"x\[mask\]"):
        jax.jit(bridge.function(function))(js.ones(3))


def test_written_arguments_are_returned():
    def run_step(cache, log, x):
        cache["total"][0] += x
        log.append(x * 2)
        return x + 1

    cache, one = {"total": js.zeros(2)}, js.tensor(1.0)
    with pytest.raises(RuntimeError, match="mutates='log'"):
        bridge.function(run_step, mutates="cache")(cache, [], one)
    result, new, log = jax.jit(bridge.function(run_step, mutates=("cache", "log")))(cache, [], one)
    assert (result.item(), new["total"].tolist(), log[0].item(), cache["total"].tolist()) == (2, [1, 0], 2, [0, 0])


def test_tensors_keep_strides_offsets_and_aliases():
    base = make_data(4, 6)
    provided = {"z": base[1:, ::2], "a": (base, base.bfloat16().t(), base[0].expand(2, 6)), "n": 3, "text": "x"}
    tree = bridge.tensors(provided)
    assert list(tree) == list(provided)
    assert_same(list(tree.values()), list(provided.values()))
    base.zero_()
    assert tree["z"].any()
    part, whole = bridge.function(lambda part, whole: (part.fill_(1), whole))(tree["z"], tree["a"][0])
    assert (
        whole[1, 0] == 1 and bridge.function(lambda d: torch.tensor(len(next(iter(d)))))({"zz": part, "a": part}) == 2
    )


def test_a_slice_of_a_large_tensor_is_copied_alone():
    assert bridge.tensors(torch.zeros(2**22)[8:16]).storage().numel() == 8


def test_data_as_users_hold_it():
    array = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))[::-1]
    for provided in (array, jax.numpy.asarray(array), torch.tensor(array.copy())):
        assert bridge.function(torch.add)(provided, np.float32(1)).tolist() == (array + 1).tolist()


@dataclasses.dataclass
class Output:
    best: object
    label: str
    nested: dict


@dataclasses.dataclass(slots=True, frozen=True)
class Slotted:
    x: object


def test_objects_are_returned_as_pytrees():
    call = bridge.function(lambda x: Output(x.max(0), "name", {"inner": Slotted(x * 2), "size": x.shape}))
    for out in (call(js.ones(2)), jax.jit(call)(js.ones(2)), pickle.loads(pickle.dumps(call(js.ones(2))))):
        assert isinstance(out, Output) and (out.label, out.best.indices.item(), out.nested["size"]) == ("name", 0, (2,))
        assert len(jax.tree.leaves(out)) == 3
        assert jax.jit(bridge.function(lambda o: o.nested["inner"].x * (type(o) is Output)))(out).tolist() == [2, 2]
    exported = jax.export.export(jax.jit(call))(js.ones(2))
    assert jax.export.deserialize(exported.serialize()).out_tree == jax.tree.structure(call(js.ones(2)))
    assert jax.tree.leaves(unbatched := Output(1, "", {})) == [unbatched]


def test_random_ops_follow_the_key():
    sample = bridge.function(
        lambda x: (F.dropout(x), F.dropout(x), torch.empty(999).uniform_(2, 3), F.dropout1d(x[:, None]))
    )
    first, second, uniform, channels = eager = sample(js.ones(999), key=KEY)
    assert all(map(js.allclose, eager, jax.jit(sample)(js.ones(999), key=KEY)))
    assert not js.equal(first, second) and not js.equal(first, sample(js.ones(999), key=jax.random.key(1))[0])
    assert abs(first.mean() - 1) < 0.1 > abs(channels.mean() - 1) and 2 <= uniform.min() < uniform.max() < 3


def test_a_seed_inside_repeats_the_samples_and_leaves_pytorch_alone():
    def apply_twice():
        torch.manual_seed(3)
        first = torch.randn(4)
        torch.manual_seed(3)
        return first, torch.randn(4)

    before = torch.get_rng_state()
    assert js.equal(*jax.jit(bridge.function(apply_twice))()) and torch.equal(before, torch.get_rng_state())


def test_layer_drop_of_zero_needs_no_value():
    call = jax.jit(bridge.function(lambda x: x if torch.rand([]) < 0.0 else -x))
    assert call(js.ones(1), key=KEY).item() == -1


def test_constants_stay_out_of_the_program():
    def apply_mask(x):
        mask = torch.ones(len(x), len(x)).tril()
        return mask @ x if mask.sum() > 0 else x

    assert len(jax.jit(bridge.function(apply_mask)).lower(js.ones(512)).as_text()) < 10_000


def test_a_tensor_left_in_a_cache_still_works():
    table = functools.cache(lambda n: torch.arange(n) * 2.0)
    call = bridge.function(lambda x: x + table(3))
    assert jax.jit(call)(js.ones(3)).tolist() == call(js.ones(3)).tolist() == (table(3) + 1).tolist() == [1, 3, 5]
    with pytest.raises(RuntimeError, match="outlived"):
        table(3).add_(1)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.head = nn.Embedding(9, 8), nn.Linear(8, 9)
        self.head.weight = self.embed.weight
        self.head.bias.requires_grad_(False)
        self.norm, self.mix = nn.BatchNorm1d(8), nn.utils.parametrizations.spectral_norm(nn.Linear(8, 8))
        self.register_buffer("peak", torch.zeros(()), persistent=False)
        self.register_buffer("last", None)
        self.closure = lambda x: x * self.norm.weight

    def forward(self, ids):
        h = self.closure(self.norm(self.mix(self.embed(ids))))
        self.peak = torch.maximum(self.peak, h.detach().max())
        h, self.last = h if self.last is None else h + self.last, h.detach().mean(0)
        return self.head(h)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_module_trains_as_in_pytorch(wrap):
    model, ids = Network(), torch.arange(8)
    apply, params, state = bridge.module(model)
    assert "head.weight" not in params and {"head.bias", "peak"} < state.keys()

    @wrap
    def run_step(params, state):
        def compute_loss(params):
            out, new = apply(params, state, bridge.tensors(ids))
            return compute_weighted_sum([out]), new

        return js.grad(compute_loss, has_aux=True)(params)

    before = copy.deepcopy(model.state_dict())
    actual = [run_step(params, state)]
    actual.append(run_step(params, actual[0][1]))
    assert_same(list(bridge.tensors(model.state_dict()).values()), list(before.values()))
    assert model.last is None
    for gradients, state in actual:
        model.zero_grad()
        compute_weighted_sum([model(ids)]).backward()
        assert_same(list(gradients.values()), [model.get_parameter(name).grad for name in gradients], tolerance=1e-3)
        assert_same([state[name] for name, _ in model.named_buffers()], list(model.buffers()), tolerance=1e-4)


def test_values_load_back():
    model = nn.Sequential(nn.Conv2d(2, 2, 2), nn.BatchNorm2d(2)).to(memory_format=torch.channels_last)
    apply, params, state = bridge.module(model)
    params, state = {name: x + 1 for name, x in params.items()}, apply(params, state, make_data(2, 2, 3, 3))[1]
    with pytest.raises(ValueError, match="'other'"):
        bridge.load(model, params, {"other": js.ones(1)})
    assert model[1].bias.tolist() == [0, 0]
    bridge.load(model, params, state)
    assert_same([(params | state)[name] for name in model.state_dict()], list(model.state_dict().values()))


class Stateful(nn.Linear):
    def __init__(self, act):
        super().__init__(2, 2)
        self.act, self.calls, self.hidden, self.plain = act, 0, None, torch.zeros(2)
        self.register_buffer("whole", torch.zeros(2))
        self.register_buffer("part", self.whole[1:])

    def forward(self, x):
        return self.act(self, x)


def log_calls(self, x):
    self.calls, self.hidden = self.calls + 1, x * 2
    return x


def cache_hidden(self, x):
    self.hidden = self.weight.sum() * 0 if self.hidden is None else self.hidden
    return x + self.hidden


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda self, x: self.weight.data.clamp_(0, 0).sum(), "aten.clamp_.*mutates='params'"),
        (lambda self, x: setattr(self.weight, "data", self.weight * 2), "mutates='params'"),
        (lambda self, x: self.plain.add_(x), "closed over"),
        (lambda self, x: self.part.add_(1), "aten.add_.*'part' shares its memory"),
        (log_calls, None),
        (cache_hidden, None),
    ],
)
def test_no_write_to_a_module_is_dropped(act, message, wrap):
    apply, params, state = bridge.module(model := Stateful(act))
    if message:
        with pytest.raises(RuntimeError, match=message):
            wrap(apply)(params, state, js.ones(2))
    else:
        assert wrap(apply)(params, state, js.ones(2))[0].tolist() == [1, 1]
    assert (model.calls, model.hidden) == (0, None) and model.weight.all() and not model.plain.any()


def test_written_parameters_are_returned():
    model = nn.Embedding(4, 3, max_norm=0.5)
    apply, params, state = bridge.module(model, mutates="params")
    out, _, params = jax.jit(apply)(params, state, js.tensor([1, 2]))
    assert_same([out, params["weight"]], [model(torch.tensor([1, 2])), model.weight])


def test_a_backward_hook_raises():
    model = nn.Sequential(nn.Linear(2, 2))
    model[0].register_full_backward_hook(lambda *_: None)
    with pytest.raises(NotImplementedError, match="hook of '0'"):
        bridge.module(model)


def test_attention_keeps_its_own_key():
    model, x = nn.MultiheadAttention(4, 2, batch_first=True).eval(), make_data(2, 3, 4)
    apply, params, state = bridge.module(model)
    assert_same(
        jax.jit(apply)(params, state, **bridge.tensors({"query": x, "key": x * 2, "value": x}))[0], model(x, x * 2, x)
    )


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.LSTM(3, 5, 2, bidirectional=True, batch_first=True),
        lambda: nn.LSTM(3, 5, proj_size=2, bias=False),
        lambda: nn.GRU(3, 5, 2, bidirectional=True),
        lambda: nn.RNN(3, 5, nonlinearity="relu"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_recurrent_layers(build):
    class Packed(nn.Sequential):
        def forward(self, x):
            rnn = nn.utils.rnn
            packed, state = self[0](rnn.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False))
            return self[0](x), rnn.pad_packed_sequence(packed), state

    model, x = Packed(build()), make_data(4, 3, 3)
    apply, params, state = bridge.module(model)
    compute_weighted_sum(expected := tree_leaves(model(x))).backward()

    def compute_loss(params):
        actual = jax.tree.leaves(apply(params, state, x)[0], is_leaf=js.is_tensor)
        return compute_weighted_sum(actual), actual

    gradients, actual = jax.jit(js.grad(compute_loss, has_aux=True))(params)
    assert_same(actual, expected)
    assert_same([gradients[name] for name in params], [p.grad for p in model.parameters()], tolerance=1e-4)
    size = [
        len(jax.jit(bridge.module(model[0])[0]).lower(*bridge.module(model[0])[1:], js.ones(n, n, 3)).as_text())
        for n in (2, 64)
    ]
    assert size[1] < 1.2 * size[0]


def test_scan_and_export():
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.ReLU(inplace=True))
    (apply, params, state), batches = bridge.module(model), make_data(4, 5, 3)
    final, outs = jax.lax.scan(lambda state, x: apply(params, state, x)[::-1], state, bridge.tensors(batches))
    exported = jax.export.export(jax.jit(apply))(params, state, js.ones(5, 3))
    stored = jax.export.deserialize(exported.serialize()).call(params, state, js.tensor(batches[0]))[0]
    expected = torch.stack(list(map(model, batches)))
    assert_same([outs, stored, final["1.running_var"]], [expected, expected[0].clone(), model[1].running_var])


def test_threads_run_beside_plain_pytorch():
    model = nn.Sequential(nn.Linear(4, 4), nn.Dropout(), nn.TransformerEncoderLayer(4, 2, 8)).eval()
    apply, params, state = bridge.module(model)

    def run_worker(seed):
        x = make_data(3, 2, 4, seed=seed).requires_grad_()
        reverse(x).sum().backward()
        assert type(x.grad) is torch.Tensor and (x.grad == -1).all()
        assert_same((apply if seed % 2 else jax.jit(apply))(params, state, js.tensor(x))[0], model(x), tolerance=1e-4)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        collections.deque(pool.map(run_worker, range(16)))


def test_the_callers_grad_mode_does_not_count():
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert js.grad(bridge.function(torch.square))(js.tensor(3.0)).item() == 6


def test_explain_shows_the_models_own_lines():
    class Net(nn.Conv2d):
        def forward(self, x):
            x = F.relu(super().forward(x))
            return x.contiguous()

    apply, params, state = bridge.module(Net(3, 4, 1))
    report = js.explain(apply, params, state, js.ones(2, 3, 4, 4).to(memory_format=js.channels_last))
    line = Net.forward.__code__.co_firstlineno
    steps = [(step.op, step.file, step.line - line, step.loses_channels_last) for step in report]
    assert steps == [("conv2d", __file__, 1, False), ("relu", __file__, 1, False), ("contiguous", __file__, 2, True)]


def test_importing_jaxstride_does_not_import_pytorch():
    subprocess.run([sys.executable, "-c", "import sys, jaxstride; assert 'torch' not in sys.modules"], check=True)


def test_explain_lists_no_step_that_pytorch_adds_to_a_factory():
    report = js.explain(bridge.function(lambda x: x.detach() + torch.linspace(0, 1, 3)), js.ones(3))
    assert [step.op for step in report] == ["detach", "linspace", "add"]
