"""Values, gradients and errors at the points where PyTorch's choice is not the obvious one."""

import itertools
import math

import jax
import numpy as np
import pytest
import torch
from support.oracle import assert_agrees, assert_same, convert_to_jaxstride

import jaxstride as js
from jaxstride import bridge

pytestmark = pytest.mark.current_versions


def assert_gradients_match(function, *operands):
    """Compare the gradients of `function(library, *operands).sum()` in jaxstride and in PyTorch."""
    leaves = [torch.tensor(operand, requires_grad=True) for operand in operands]
    expected = torch.autograd.grad(function(torch, *leaves).sum(), leaves)
    compute_gradients = js.grad(lambda *tensors: function(js, *tensors).sum(), tuple(range(len(operands))))
    for actual, reference in zip(compute_gradients(*map(js.tensor, operands)), expected, strict=True):
        assert np.allclose(actual, reference.numpy(), atol=1e-6), f"{actual.tolist()} != {reference.tolist()}"


def test_flash_attention_strides():
    def compute_attention(query):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(query, query, query)[0]

    query = torch.ones(4, 4, 3, 8)
    actual, expected = bridge.function(compute_attention)(js.tensor(query)).stride(), compute_attention(query).stride()
    assert actual == expected, f"{actual} != {expected}"


def test_cholesky_solve_gradient():
    right_hand_side, factor = [[1.0], [2.0]], [[2.0, 0.0], [1.0, 3.0]]
    assert_gradients_match(lambda library, b, factor: library.cholesky_solve(b, factor), right_hand_side, factor)


def test_arange_int64_fractional_step():
    actual, expected = (library.arange(0.5, 6, 1.5, dtype=library.int64).tolist() for library in (js, torch))
    assert actual == expected, f"{actual} != {expected}"


def test_angle_of_negative_zero():
    actual, expected = (library.angle(library.tensor(-0.0)).item() for library in (js, torch))
    assert actual == expected, f"{actual} != {expected}"


def test_det_gradient_at_singular_matrix():
    """The gradient is the cofactor matrix. PyTorch returns zeros here."""
    gradient = js.grad(js.linalg.det)(js.tensor([[1.0, 2, 0], [2, 4, 0], [0, 0, 3]]))
    assert np.allclose(gradient, [[12, -6, 0], [-6, 3, 0], [0, 0, 0]], atol=1e-4), gradient.tolist()


@pytest.mark.parametrize("bounds", [(0, 1), (0, None), (None, 1), (1, 1), (1, 0)])
def test_clamp_gradient_with_numbers_as_bounds(bounds):
    assert_gradients_match(lambda library, x: x.clamp(*bounds), [-1.0, 0.0, 0.5, 1.0, 2.0, math.nan])


@pytest.mark.parametrize(
    ("name", "count"), [("clamp", 3), ("clamp_min", 2), ("clamp_max", 2), ("fmax", 2), ("fmin", 2)]
)
def test_gradients_at_every_tie_and_nan(name, count):
    operands = map(list, zip(*itertools.product([0.0, 1.0, 2.0, math.nan], repeat=count), strict=True))
    assert_gradients_match(lambda library, *tensors: getattr(library, name)(*tensors), *operands)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64"])
@pytest.mark.parametrize("bounds", [(-1, 1), (-5, -2), (0, 300), (300, 400), (-(2**40), 2**40)])
def test_integer_bounds_beyond_the_dtype(bounds, dtype):
    assert_agrees(lambda T: T.tensor([0, 3, 100], dtype=getattr(T, dtype)).clamp(*bounds))
    assert_agrees(lambda T: T.nn.functional.hardtanh(T.tensor([0, 3, 100], dtype=getattr(T, dtype)), *bounds))


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
@pytest.mark.parametrize(
    "options",
    [
        {"size": (3, 3)},
        {"size": (5, 4)},
        {"size": (17, 23)},
        {"size": (3, 20)},
        {"scale_factor": 0.7},
        {"scale_factor": 1.6},
    ],
)
def test_inter_area_interpolation(options, dtype):
    image = (torch.rand(1, 2, 10, 12, generator=torch.Generator().manual_seed(0)) * 255).to(dtype)
    if dtype is torch.float32:
        image[0, 0, 2, 3] = torch.inf
    expected = torch.nn.functional.interpolate(image, mode="inter-area", **options)
    actual = js.nn.functional.interpolate(convert_to_jaxstride(image), mode="inter-area", **options)
    is_defined = ~expected.isnan().numpy()  # PyTorch multiplies the infinity by weights of 0.
    np.testing.assert_allclose(actual.float().numpy()[is_defined], expected.float().numpy()[is_defined], atol=1e-3)


@pytest.mark.parametrize(
    "program",
    [
        lambda T: T.ones(2).imag,
        lambda T: T.view_as_real(T.ones(2)),
        lambda T: T.istft(T.ones(6, 3), 10, window=T.ones(10)),
        lambda T: T.aminmax(T.ones(2, 2), dim=0, out=(T.ones(2),) * 2),
        lambda T: -T.tensor([True]),
        lambda T: T.full((4,), 1e10).histc(3),
        lambda T: T.linalg.polar(T.ones(2, 3)),
        lambda T: T.addr(T.ones(4, 3).t(), T.ones(3), T.ones(4), beta=0),
    ],
)
def test_results_and_error_types(program):
    assert_agrees(program)


def test_cdist_keeps_nan_in_the_maximum_norm():
    assert js.cdist(js.tensor([[math.nan, 2.0]]), js.zeros(1, 2), math.inf).isnan()


def test_cholesky_keeps_its_name_from_the_manual():
    with pytest.warns(UserWarning, match="linalg.cholesky"):
        assert js.cholesky(js.eye(2) * 4).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", ["matrix_sqrth", "polar"])
def test_gradients_of_matrix_roots_where_eigenvalues_repeat(name, dtype):
    weights = torch.randn(3, 3, dtype=dtype, generator=torch.Generator().manual_seed(0))

    def compute_loss(T, a, weights):
        result = getattr(T.linalg, name)(a)
        return ((result[0] + result[1] if name == "polar" else result) * weights).real.sum()

    for matrix in (torch.eye(3, dtype=dtype) * 4, weights @ weights.mH + torch.eye(3)):
        (expected,) = torch.autograd.grad(compute_loss(torch, matrix.requires_grad_(), weights), matrix)
        actual = js.grad(lambda a: compute_loss(js, a, convert_to_jaxstride(weights)))(convert_to_jaxstride(matrix))
        assert_same(actual.conj(), expected, strides=False)


@pytest.mark.parametrize("shape", [(5, 1, 3, 3), (2, 3, 1, 1), (1, 1, 4, 5), (2, 1, 3, 3, 3)])
def test_channels_last_strides_pass_through_jit_with_a_size_of_one(shape):
    x = js.empty(shape, memory_format=js.channels_last if len(shape) == 4 else js.channels_last_3d)
    assert jax.jit(lambda x: x)(x).stride() == x.stride()
