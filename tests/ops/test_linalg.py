"""Factorizations and special functions where PyTorch's samples do not reach: large, singular and not finite."""

import jax
import numpy as np
import pytest
import scipy.special
from support.op_samples import remove_sign_ambiguity
from support.oracle import assert_agrees, assert_same, convert_to_jaxstride, to_numpy, torch

import jaxstride as js


def make_matrix(*shape, dtype=torch.float32):
    """With singular values from 1 to 10, well apart."""
    sampled = torch.randn(*shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    u, _, vh = torch.linalg.svd(sampled, full_matrices=False)
    return ((u * torch.linspace(1, 10, u.shape[-1])) @ vh).to(dtype)


LARGE = {
    "svd": ((2, 150, 90), lambda T, a: remove_sign_ambiguity("linalg.svd", T.linalg.svd(a))),
    "eigh": ((120, 120), lambda T, a: remove_sign_ambiguity("linalg.eigh", T.linalg.eigh(a @ a.mT))),
    "eigvals": ((100, 100), lambda T, a: [(T.linalg.eigvals(a).abs() ** 2).sum()]),
    "lstsq": ((300, 80), lambda T, a: T.linalg.lstsq(a, a[:, :3].sin(), driver="gelsd")[:2]),
    "pinv": ((80, 200), lambda T, a: [T.linalg.pinv(a)]),
    "matrix_exp": ((3, 100, 100), lambda T, a: [T.matrix_exp(3 * (a - a.mT))]),
    "cholesky_solve": ((130, 130), lambda T, a: [T.cholesky_solve(a, T.linalg.cholesky(a @ a.mT))]),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_matrices(name):
    shape, program = LARGE[name]
    exact = make_matrix(*shape).double().requires_grad_()
    expected = program(torch, exact)
    sum(x.sin().sum() for x in expected).backward()

    def compute_loss(a):
        return sum(x.sin().sum() for x in program(js, a)), list(program(js, a))

    gradient, actual = jax.jit(js.grad(compute_loss, has_aux=True))(convert_to_jaxstride(make_matrix(*shape)))
    for actual_array, expected_array in zip([*actual, gradient], [*expected, exact.grad], strict=True):
        assert (
            np.abs(to_numpy(actual_array) - to_numpy(expected_array)).max() < 2e-3 * expected_array.abs().max().item()
        )


@pytest.mark.parametrize("name", ["svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh", "pinv", "matrix_rank"])
def test_nan_raises_and_under_jit_affects_one_batch_element(name):
    a, function = make_matrix(2, 5, 5), getattr(js.linalg, name)
    a[1, 3, 1] = torch.nan
    assert_agrees(lambda T: getattr(T.linalg, name)(a if T is torch else convert_to_jaxstride(a)))
    for x in jax.tree.leaves(jax.jit(function)(convert_to_jaxstride(a))) if name != "matrix_rank" else ():
        assert np.isfinite(x[0]).all() and np.isnan(x[1]).all()


def test_singular_matrices():
    a = torch.tensor([[[2.0, 4, 1], [1, 2, 3], [4, 8, 5]], [[4, 2, 0], [2, 1, 0], [0, 0, 1]], torch.eye(3).tolist()])

    def run_program(T):
        x, L = a if T is torch else convert_to_jaxstride(a), T.linalg
        infos = L.inv_ex(x).info, L.cholesky_ex(x).info, L.lu_factor_ex(x).info, L.solve_ex(x, x).info
        return *infos, L.matrix_rank(x), L.pinv(x), L.slogdet(x), L.lstsq(x, x + 1, driver="gelsd").solution

    assert_agrees(run_program, tolerance=1e-4)
    for name in ("inv", "cholesky", "lu_factor"):
        with pytest.raises(js.linalg.LinAlgError, match="matrix 0"):
            getattr(js.linalg, name)(convert_to_jaxstride(a))


@pytest.mark.parametrize("name", ["det", "pinv", "svdvals"])
def test_gradients_where_singular_values_repeat_or_vanish(name):
    for a in (torch.eye(3), torch.tensor([[1.0, 2, 0], [2, 4, 0], [0, 0, 3]]))[: 1 if name == "svdvals" else 2]:
        exact = a.double()
        step, direction = 1e-6, exact if name == "pinv" else make_matrix(3, 3).double()  # This keeps the rank.
        ends = [getattr(torch.linalg, name)(exact + sign * step * direction).sum() for sign in (1, -1)]
        gradient = js.grad(lambda x: getattr(js.linalg, name)(x).sum())(convert_to_jaxstride(a))
        assert (gradient * convert_to_jaxstride(direction)).sum().item() == pytest.approx(
            (ends[0] - ends[1]).item() / 2 / step, rel=1e-3
        )


def test_special_functions_between_the_special_values():
    x = torch.cat([torch.linspace(-30.3, 30.3, 200), torch.logspace(1, 7, 50)])
    for name in ("erfcx", "log_ndtr", "i0e", "i1e", "ndtr"):
        assert_same(
            getattr(js.special, name)(convert_to_jaxstride(x)), getattr(torch.special, name)(x.double()).float()
        )
    for n in range(2, 5):
        assert_same(js.polygamma(n, convert_to_jaxstride(x)), torch.polygamma(n, x.double()).float(), tolerance=1e-4)
    a = torch.logspace(-3, 9, 60, dtype=torch.float64)
    for z in (a + a.sqrt(), a * 0.99):
        assert_same(js.igamma(convert_to_jaxstride(a), convert_to_jaxstride(z)), torch.igamma(a, z), tolerance=1e-6)
    assert js.igammac(js.tensor(1e-25), js.tensor(0.5)).item() == pytest.approx(
        scipy.special.gammaincc(1e-25, 0.5), 1e-6, 0
    )
    with pytest.raises(RuntimeError, match="limit of 65536"):
        js.special.legendre_polynomial_p(convert_to_jaxstride(x), 2**40)


def test_ctc_loss_with_classes_masked_out():
    scores, labels = make_matrix(30, 12).view(30, 2, 6), torch.tensor([1, 1, 2, 3, 4])
    scores = scores.masked_fill(torch.arange(6) == 5, -1e4).requires_grad_()

    def compute_loss(T, x):
        return T.nn.functional.ctc_loss(
            x.log_softmax(2), labels if T is torch else convert_to_jaxstride(labels), (30, 9), (3, 2)
        )

    compute_loss(torch, scores).backward()
    assert_same(js.grad(lambda x: compute_loss(js, x))(convert_to_jaxstride(scores)), scores.grad, tolerance=1e-4)


@pytest.mark.parametrize("order", [2, -2, "nuc"])
def test_a_spectral_norm_has_a_gradient_at_zero(order):
    zeros = torch.zeros(3, 3, requires_grad=True)
    (torch.linalg.matrix_norm(zeros, order) / 4).backward()
    assert_same(js.grad(lambda x: js.linalg.matrix_norm(x, order) / 4)(js.zeros(3, 3)), zeros.grad, strides=False)
