"""Each variant of a formulation gives PyTorch's values and gradients, also on NaN, infinities and huge numbers."""

import contextlib
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.oracle import assert_agrees, assert_same, to_numpy, torch

import jaxstride as js
from jaxstride._dispatch import cache
from jaxstride._xla.variants import VARIANTS, CustomVJP, Formulation

IMAGES, WIDE, ROWS = (3, 64, 15, 12), (53, 17000), (40, 130)


def make_constant(T, *shape):
    return T.tensor(np.random.default_rng(1).normal(size=shape).astype("f")) / 8


def to_channels_last(T, x):
    return x.contiguous(memory_format=T.channels_last)


def shard_on_mesh(T, x):
    mesh = jax.make_mesh((2,), "x", (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu")[:2])
    return x if T is torch else x.to(jax.NamedSharding(mesh, jax.P("x")))


def make_convolution(name, *kernel, **settings):
    return lambda T, x: getattr(T.nn.functional, name)(x, make_constant(T, *kernel), **settings)


def make_integer_convolution(name, *kernel, **settings):
    def call(T, x):
        actual = getattr(T.nn.functional, name)((x > 0).long(), (make_constant(T, *kernel) * 99).long(), **settings)
        return actual * x.flatten()[0]

    return call


def to_bounded_half(x):
    return x.nan_to_num().clamp(-9, 9).half()


def make_attention(hidden):
    def call(T, x):
        mask = T.ones(520, 520).tril(hidden).bool() & (T.arange(520) % 7 < 6)
        return T.nn.functional.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], mask, enable_gqa=True)

    return call


def make_slice_update(method, index, *args):
    return lambda T, x: getattr(x, method)(1, T.tensor(index), x[:, : len(index)].flip(0), *args)


# The names of the variants that it must use, the input's shape, and the program.
CALLS = [
    ("conv_upcast", (2, 4, 7, 6), lambda T, x: T.conv2d(x.half(), make_constant(T, 3, 4, 2, 2).half())),
    (
        "conv_depthwise",
        (2, 4, 7, 6),
        make_convolution("conv2d", 8, 1, 2, 3, stride=2, padding=1, dilation=(2, 1), groups=4),
    ),
    (
        "conv_depthwise_channels_last",
        IMAGES,
        lambda T, x: make_convolution("conv2d", 64, 1, 4, 3, padding="same", groups=64)(T, to_channels_last(T, x)),
    ),
    ("multiply_weights_first", (2, 3, 300), lambda T, x: T.nn.functional.linear(x, make_constant(T, 250, 300))),
    (
        "multiply_few_queries",
        (1, 4, 300, 32),
        lambda T, x: T.nn.functional.scaled_dot_product_attention(x[:, :, :1], x[:, :2], x[:, 2:], enable_gqa=True),
    ),
    ("multiply_weights_first", (300,), lambda T, x: T.nn.functional.linear(x, make_constant(T, 250, 300), x[:250])),
    (
        "conv3d_as_conv2d",
        (2, 16, 5, 8, 7),
        make_convolution("conv_transpose3d", 16, 8, 3, 2, 3, stride=2, padding=(3, 0, 1)),
    ),
    ("conv_per_group", (2, 4, 7, 6), make_convolution("conv2d", 2, 2, 2, 2, groups=2)),
    ("conv_pointwise_channels_first", IMAGES, make_convolution("conv2d", 40, 64, 1, 1)),
    ("conv_pointwise", IMAGES, make_convolution("conv2d", 40, 64, 1, 1, stride=(2, 3), padding=(1, 0))),
    (
        "conv3d_as_conv2d",
        (2, 16, 9, 8, 7),
        make_convolution("conv3d", 6, 16, 3, 2, 3, stride=(2, 1, 1), padding=1, dilation=(2, 1, 1)),
    ),
    (
        "conv_winograd apply_transposed",
        IMAGES,
        lambda T, x: make_convolution("conv2d", 65, 64, 3, 3, padding=(1, 2))(T, to_channels_last(T, x)).relu(),
    ),
    ("attend_skipping_masked", (1, 4, 520, 8), make_attention(0)),
    ("attend_skipping_masked", (1, 4, 520, 8), make_attention(1)),
    (
        "pool_unrolled pool_channels_last",
        IMAGES,
        lambda T, x: T.nn.functional.avg_pool2d(to_channels_last(T, x), 3, 2, 1, True, False),
    ),
    (
        "gather_max_tangent_channels_last",
        IMAGES,
        lambda T, x: T.nn.functional.max_pool2d(to_channels_last(T, x), 3, 2, 1, ceil_mode=True),
    ),
    ("gather_max_tangent", (2, 4, 7, 6), lambda T, x: T.nn.functional.max_pool2d(x, 2, 1, dilation=2)),
    ("select_max_tangent", (8, 4, 7, 6), lambda T, x: T.nn.functional.max_pool2d(shard_on_mesh(T, x), 3, 2, 1)),
    (
        "concatenate_by_padding",
        (3, 180, 180),
        lambda T, x: T.cat([x[:, 1:], x.mT, x.permute(0, 2, 1)[:, :0], x * 2], 1),
    ),
    (
        "conv_integer",
        (2, 4, 7, 6),
        make_integer_convolution("conv2d", 6, 2, 2, 3, stride=2, padding=1, dilation=2, groups=2),
    ),
    (
        "conv_integer",
        (2, 4, 7),
        make_integer_convolution("conv_transpose1d", 4, 3, 2, stride=3, padding=2, output_padding=1),
    ),
    (
        "attend_cudnn cudnn_forward cudnn_backward",
        (1, 4, 64, 8),
        lambda T, x: T.nn.functional.scaled_dot_product_attention(*[to_bounded_half(x)] * 3),
    ),
    ("attend_in_large_blocks", (1, 2, 300, 8), lambda T, x: T.nn.functional.scaled_dot_product_attention(x, x, x)),
    ("concatenate_bits", ROWS, lambda T, x: T.cat([x.bfloat16(), x[:3].bfloat16()])),
    (
        "compute_igamma_scipy",
        ROWS,
        lambda T, x: T.igammac(T.ones_like(x), x.abs()) - T.igamma(make_constant(T, *ROWS).abs(), x * x),
    ),
    ("scatter_bits", ROWS, lambda T, x: x.bfloat16().index_copy(0, T.tensor([7, 0]), x[2:4].bfloat16())),
    ("moments_single_pass", (40, 4000), lambda T, x: T.nn.functional.layer_norm(x.clamp(-1e9, 1e9) + 1, (4000,)).exp()),
    ("moments_single_pass", (40, 4000), lambda T, x: T.nn.functional.rms_norm(x.clamp(-1e9, 1e9), (4000,)).exp()),
    ("moments_in_float64", (6, 8, 50), lambda T, x: T.nn.functional.group_norm(x.clamp(-1e9, 1e9) + 1, 2).exp()),
    ("moments_in_float64", (4, 2000), lambda T, x: T.nn.functional.rms_norm(x.clamp(-1e9, 1e9), (2000,)).exp()),
    ("deviations_from_moments moments_in_float64", (60, 70), lambda T, x: x.clamp(-1e9, 1e9).std(0)),
    (
        "select_classes_by_mask",
        (60, 70),
        lambda T, x: T.nn.functional.cross_entropy(x.clamp(-9, 9), T.arange(60), ignore_index=3, reduction="none"),
    ),
    (
        "contract_to_half",
        (8, 16),
        lambda T, x: T.nn.functional.linear(
            *[(y := (x.clamp(-1, 1) * 1 + (x.sign() - x.clamp(-1, 1)).detach()).half())] * 2, y[:, 0]
        ),
    ),
    ("scan_associatively", WIDE, lambda T, x: T.stack([x.cumsum(0), x.cummax(0).values])),
    (
        "reduce_slices optimization_barrier",
        WIDE,
        lambda T, x: T.stack([x.sum(0), x.amin(0), x.softmax(0)[3], x.std(0)]),
    ),
    ("reduce_bytes", WIDE, lambda T, x: x[:, 0] * (x > 4).any(1) + (x < 4).all(1)),
    ("find_first_match", ROWS, lambda T, x: x.round().min(0).indices * x.max(1, True).values + x.argmax()),
    ("extend_edges_by_gather", IMAGES, lambda T, x: T.nn.functional.pad(x, (3, -1, 0, 2), "reflect")),
    ("extend_edges_by_gather", IMAGES, lambda T, x: T.nn.functional.pad(x, (3, 1, 2, 2), "circular")),
    ("scatter_flat", ROWS, lambda T, x: x.scatter_add(1, (x > 0).long(), x)),
    ("scatter_by_gather", (9, 8, 1000), make_slice_update("index_copy", [7, 0, 3])),
    ("scatter_by_gather", (9, 8, 1000), make_slice_update("index_add", [7, 0, 3])),
    ("scatter_by_gather", (9, 8, 1000), make_slice_update("index_add", [7, 0, 7])),
    ("argsort_by_radix", (9, 7), lambda T, x: x.round().sort(dim=1, descending=True, stable=True).indices * x),
    ("argsort_by_radix", (9, 7), lambda T, x: sum((x > 0).to(d).argsort(stable=True) for d in (T.half, T.int8)) * x),
    (
        "argsort_packed_keys",
        ROWS,
        lambda T, x: x.round().argsort(dim=0, descending=True, stable=True) * x.sort().values,
    ),
    (
        "argsort_by_range",
        ROWS,
        lambda T, x: (x.double().argsort(stable=True) + (x > 0).long().argsort(stable=True)) * x,
    ),
    ("select_kth_by_partition", ROWS, lambda T, x: x.kthvalue(3, 0).values * x.median(1, True).values),
    (
        "vectorized_sin vectorized_cos vectorized_tan",
        ROWS,
        lambda T, x: T.stack([x.sin(), x.cos(), x.clamp(-1, 1).tan()]),
    ),
    ("vectorized_arctan vectorized_atan2", ROWS, lambda T, x: T.stack([x.atan(), x.clamp(-9, 9).atan2(x * 0 + 2)])),
    ("vectorized_arcsin vectorized_arccos", ROWS, lambda T, x: T.stack([(x / 9).asin(), (x / 9).acos()])),
    (
        "vectorized_pow2 vectorized_pow vectorized_rsqrt",
        ROWS,
        lambda T, x: T.stack([x.exp2(), x.abs().rsqrt(), x.abs() ** 0.7]),
    ),
    ("vectorized_rem", ROWS, lambda T, x: T.stack([x.fmod(0.3), x % 3])),
    ("dot_by_reduction", (3, 17000), lambda T, x: x @ make_constant(T, 17000)),
    (
        "divide_in_float64 sqrt_in_float64 reduce_precision",
        (9, 7),
        lambda T, x: (x.abs().sqrt() / 3).bfloat16().float(),
    ),
]


def test_every_variant_has_a_test():
    names = {name for name, variant in VARIANTS.items() if variant.implementation.__module__ != "__main__"}  # Docs.
    assert names == {name for names, *_ in CALLS for name in names.split()}


@pytest.fixture
def used(monkeypatch):
    """The names of the variants that are traced."""
    names, bind_variant = set(), Formulation.bind_variant

    def bind_and_record(formulation, variant, settings):
        names.update([variant.name] if variant else [])
        return bind_variant(formulation, variant, settings)

    monkeypatch.setattr(Formulation, "bind_variant", bind_and_record)
    cache.clear_plans()
    return names


@pytest.fixture
def override_variants():
    with contextlib.ExitStack() as stack:
        yield lambda overrides: stack.enter_context(cache.override_variants(**overrides))


@pytest.mark.parametrize(("names", "shape", "program"), CALLS, ids=[call[0] for call in CALLS])
def test_variant(names, shape, program, used, cudnn_calls, override_variants):
    override_variants({name: True for name in names.split() if VARIANTS[name].platform == "cuda"})
    unbatched = np.random.default_rng(0).normal(size=shape).astype("f")
    actual, leaf = functools.partial(program, js), torch.tensor(unbatched, requires_grad=True)
    compiled, expected = js.jit(actual), program(torch, leaf)
    for call in (actual, compiled):
        assert_same(call(js.tensor(unbatched)), expected, tolerance=1e-4)
    for special in (np.nan, np.inf, -1e30):
        data = unbatched.copy()
        data.flat[[5, data.size // 3]] = special
        expected_array = to_numpy(program(torch, torch.tensor(data)))
        for call in (actual, compiled):
            np.testing.assert_allclose(to_numpy(call(js.tensor(data))), expected_array, 5e-3, 5e-3)
    gradient = js.jit(js.grad(lambda x: actual(x).float().square().sum()))(js.tensor(unbatched))
    (expected_array,) = torch.autograd.grad(expected.float().square().sum(), leaf)
    np.testing.assert_allclose(gradient, expected_array, 2e-3, 2e-3 * expected_array.abs().mean().item())
    assert used >= set(names.split())


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "atan", "asin", "acos", "exp2", "rsqrt", "atan2", "pow", "fmod"])
def test_polynomials_are_within_three_units_in_the_last_place(name):
    rng = np.random.default_rng(0)
    edges = np.float32([0, -0.0, 1, -1, 2, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e30, 2**24 - 1, 16367173 * 2.0**72])
    anything = rng.integers(2**23, 2**31 - 2**23, (2, 9000), np.int32).view("f") * rng.choice(np.float32([-1, 1]), 9000)
    pairs = np.stack(np.meshgrid(edges, edges)).reshape(2, -1)
    for data in (np.hstack([anything, pairs]), rng.normal(size=(2, 9000)).astype("f") * np.float32(3)):
        data = data[: 1 + (name in ("atan2", "pow", "fmod"))]
        with np.errstate(all="ignore"):
            exact = (getattr(np, name, None) or (lambda x: 1 / np.sqrt(x)))(*data.astype("d")).astype("f")
        actual = np.asarray(getattr(js, name)(*map(js.tensor, data)))
        np.testing.assert_allclose(actual, exact, 3 * 2.0**-23, 2.0**-126)
        assert (np.signbit(actual) == np.signbit(exact))[exact == exact].all()


LINEAR = {
    "depthwise": (lambda F, x, w: F.conv2d(x, w, None, 2, (2, 1), (1, 2), 4), (2, 4, 8, 9), (8, 1, 3, 2)),
    "depthwise 1-D": (lambda F, x, w: F.conv1d(x, w, None, 1, 4, 1, 3), (2, 3, 9), (3, 1, 3)),
    "Winograd": (lambda F, x, w: F.conv2d(x, w, padding=(0, 3)), IMAGES, (65, 64, 3, 3)),
    "resize": (lambda F, x, w: F.interpolate(x * w, (13, 4), mode="bicubic"), (2, 3, 5, 9), (5, 9)),
    "pad": (lambda F, x, w: F.pad(x * w, (3, 9, 0, 2), "replicate"), IMAGES, (12,)),
    "softmax": (lambda F, x, w: F.softmax(x * w, 0) + F.log_softmax(x, 0), (5, 17000), (5, 1)),
}


@pytest.mark.parametrize("name", LINEAR)
def test_custom_transposes_work_under_every_transformation(name):
    """Per-sample gradients for both operands, and a second derivative in forward mode."""
    program, x_shape, w_shape = LINEAR[name]

    def run_function(T, grad, vmap, jvp):
        xs, w = make_constant(T, 2, *x_shape), make_constant(T, *w_shape)
        gradients = grad(lambda x, w: program(T.nn.functional, x, w).sin().sum(), (0, 1))
        return *vmap(gradients, (0, None))(xs, w), *jvp(gradients, (xs[0], w), (xs[1], w * 2))[1]

    actual = js.jit(lambda: run_function(js, js.grad, jax.vmap, jax.jvp))()
    for actual_value, expected in zip(
        actual, run_function(torch, torch.func.grad, torch.vmap, torch.func.jvp), strict=True
    ):
        np.testing.assert_allclose(actual_value, expected, 2e-3, 2e-3 * expected.abs().mean().item())


def test_the_variant_follows_the_platform_that_a_program_is_lowered_for():
    sort = jax.jit(lambda x: x.argsort())
    modules = [jax.export.export(sort, platforms=[name])(js.ones(9)).mlir_module() for name in ("cpu", "cuda")]
    assert ["shift_left" in module for module in modules] == [True, False]


def test_numpy_sorts_only_eagerly_and_on_one_device(used):
    x = js.randn(8, 1000, key=jax.random.key(0))
    expected = np.sort(np.asarray(x))
    sharded = x.to(
        jax.NamedSharding(
            jax.make_mesh((8,), "x", (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu")), jax.P("x")
        )
    )
    for actual in (sharded.sort(), js.jit(js.sort)(x), jax.vmap(js.sort)(x)):
        assert np.array_equal(actual.values, expected)
    assert {name for name in used if "sort" in name} == {"argsort_by_radix"}


@pytest.mark.parametrize(("scale", "offset"), [(1, 3), (1, 1000), (0, 1e6), (1e25, 0), (1e-25, 0)])
def test_large_norms_keep_their_digits(scale, offset):
    data = (np.random.default_rng(0).normal(size=(40, 4000)) * scale + offset).astype("f")
    eps = 1e-5 if offset else 0
    expected = torch.nn.functional.layer_norm(torch.tensor(data).double(), (4000,), eps=eps)
    np.testing.assert_allclose(js.nn.functional.layer_norm(js.tensor(data), (4000,), eps=eps), expected, 0, 2e-5)


@pytest.mark.parametrize("degree", [0, 7, 10, 11])
def test_polynomials_on_large_tensors(degree):
    assert_agrees(lambda T: T.special.legendre_polynomial_p(make_constant(T, *ROWS), degree))


@pytest.mark.parametrize(("queries", "keys"), [(700, 700), (300, 900), (900, 300)])
def test_causal_attention_in_bands(queries, keys):
    def run_program(T):
        q, kv = make_constant(T, 1, 4, queries, 8) * 9, make_constant(T, 2, 2, keys, 8) * 9
        return T.nn.functional.scaled_dot_product_attention(q, kv[:1], kv[1:], is_causal=True, enable_gqa=True)

    assert_agrees(run_program)


def test_variants_with_a_branch_run_under_shard_map_and_vmap():
    def run_program(x):
        F = js.nn.functional
        y = F.conv2d(
            F.conv2d(to_channels_last(js, x), make_constant(js, 64, 1, 3, 3), groups=64),
            make_constant(js, 64, 64, 3, 3),
        )
        return F.layer_norm(y.gather(1, (y > 0).long()), y.shape[-1:]).fmod(9).contiguous()

    x = make_constant(js, 4, 64, 40, 40)
    mesh = jax.make_mesh((2,), "x", (jax.sharding.AxisType.Auto,), devices=jax.devices("cpu")[:2])
    mapped = jax.shard_map(run_program, mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P("x"))
    for actual in (jax.jit(mapped)(x), jax.jit(jax.vmap(run_program))(x.unflatten(0, (2, 2))).flatten(0, 1)):
        assert np.isclose(actual, run_program(x), 1e-3, 1e-3).mean() > 0.999  # A sign may round either way.


@pytest.fixture
def cuda_variants(override_variants):
    override_variants({name: True for name, variant in VARIANTS.items() if variant.platform == "cuda"})


def test_a_gpus_quotients_roots_and_roundings_are_exact(cuda_variants):
    def run_program(T):
        x, y = make_constant(T, 2, 5000) * T.tensor([[1e30], [1.0]])
        tiny = T.tensor([0.1, 3e-6, 65519.0])
        return x / y, y.reciprocal(), T.arange(4000.0).square().sqrt(), tiny.half().float(), tiny.bfloat16() == 0.1

    for actual, expected in zip(run_program(js), run_program(torch), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("center", "scale"), [(1e4, 1), (0, 1e25), (0, 1e-25), (3e38, 0), (0, 1e38), (1e30, 1e25)])
def test_a_gpus_moments_keep_their_digits(cuda_variants, center, scale):
    data = np.float32(center + scale * np.random.default_rng(0).uniform(-3, 3, (3, 5000)))
    exact = torch.tensor(data).double()
    np.testing.assert_allclose(js.tensor(data).std(1), exact.std(1), 1e-6)
    expected = torch.nn.functional.layer_norm(exact, (5000,))
    np.testing.assert_allclose(js.nn.functional.layer_norm(js.tensor(data), (5000,)), expected, 1e-5, 1e-6)


@pytest.mark.parametrize("is_cuda", [False, True])
def test_second_derivatives_of_moments(is_cuda, override_variants):
    def compute_loss(T, x):
        return T.nn.functional.layer_norm(x, (5,)).sin().sum() + x.std(0).sin().sum()

    override_variants(dict.fromkeys(["moments_in_float64", "deviations_from_moments"], is_cuda))
    data = np.random.default_rng(0).normal(size=(3, 5)).astype("f")
    expected = torch.autograd.functional.hessian(functools.partial(compute_loss, torch), torch.tensor(data))
    actual = jax.jit(jax.hessian(lambda x: compute_loss(js, js.asarray(x)).jax()))(data)
    np.testing.assert_allclose(actual, expected, 1e-3, 1e-4)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_moments_under_vmap_of_any_axis(axis):
    def normalize(T, x):
        return T.nn.functional.layer_norm(x, (4, 4))

    data = np.random.default_rng(0).normal(size=(4, 4, 4)).astype("f")
    expected = torch.vmap(functools.partial(normalize, torch), axis)(torch.tensor(data))
    np.testing.assert_allclose(jax.vmap(functools.partial(normalize, js), axis)(js.tensor(data)), expected, 1e-4, 1e-5)


@pytest.mark.usefixtures("xla_kernels")
def test_a_variant_can_be_disabled_and_an_unknown_name_raises(used):
    with cache.override_variants(argsort_by_radix=False):
        assert js.tensor([3.0, 1.0, 2.0]).argsort().tolist() == [1, 2, 0] and "argsort_by_radix" not in used
    assert js.tensor([3.0, 1.0, 2.0]).argsort().tolist() == [1, 2, 0] and "argsort_by_radix" in used
    with pytest.raises(ValueError, match="no variant"), cache.override_variants(argsort_by_magic=True):
        pass


@pytest.fixture
def scaled_sine(monkeypatch):
    """The default implementation, the formulation, and the shapes for which the variant's backward pass was traced."""
    monkeypatch.setattr("jaxstride._xla.variants.VARIANTS", {})
    formulation, calls = Formulation(lambda x, y, mask, *, scale: jnp.sin(x) * y * scale * mask), []

    def compute_forward(x, y, mask, *, scale):
        return formulation.default(x, y, mask, scale=scale), (jnp.cos(x),)

    def compute_backward(cotangent, output, residuals, x, y, mask, *, scale):
        calls.append(cotangent.shape)
        return cotangent * residuals[0] * y * scale * mask, cotangent * output / y

    gradient = CustomVJP(compute_forward, compute_backward, (0, 1))
    formulation.on(jax.devices()[0].platform.replace("gpu", "cuda"), gradient=gradient, name="test")(
        formulation.default
    )
    return *(functools.partial(function, scale=3.0) for function in (formulation.default, formulation)), calls


def sum_squares(function):
    return lambda *args: (function(*args) ** 2).sum()


def scan_twice(function):
    return lambda x, *args: jax.lax.scan(lambda carry, _: (function(carry, *args), None), x, length=2)[0]


# Each with whether it must use the variant's backward pass.
DERIVATIVES = {
    "grad": (lambda f: jax.grad(sum_squares(f), (0, 1)), True),
    "grad of one operand": (lambda f: jax.grad(sum_squares(f), 1), True),
    "grad of another operand": (lambda f: jax.grad(sum_squares(f), (0, 2)), False),
    "grad of jit": (lambda f: jax.grad(sum_squares(jax.jit(f))), True),
    "grad of vmap": (lambda f: jax.grad(sum_squares(jax.vmap(f))), True),
    "vmap of grad": (lambda f: jax.vmap(jax.grad(sum_squares(f))), True),
    "grad of scan": (lambda f: jax.grad(sum_squares(scan_twice(f)), (0, 1)), True),
    "grad of checkpoint": (lambda f: jax.grad(sum_squares(jax.checkpoint(f))), True),
    "jacfwd": (jax.jacfwd, False),
    "jacrev": (jax.jacrev, True),
    "hessian": (lambda f: jax.hessian(sum_squares(f), (0, 1)), True),
    "reverse over reverse": (lambda f: jax.jacrev(jax.grad(sum_squares(f))), True),
    "reverse over forward": (lambda f: jax.jacrev(jax.jacfwd(sum_squares(f))), False),
    "forward over forward": (lambda f: jax.jacfwd(jax.jacfwd(sum_squares(f))), False),
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_a_variants_backward_pass_keeps_every_derivative(name, scaled_sine):
    (default, formulation, calls), (differentiate, uses_backward) = scaled_sine, DERIVATIVES[name]
    operands = np.random.default_rng(0).uniform(0.5, 1, (3, 2, 3)).astype("f")
    actual, expected = (jax.jit(differentiate(function))(*operands) for function in (formulation, default))
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-4), actual, expected)
    assert calls or not uses_backward
