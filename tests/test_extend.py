"""A user's own op, with ordinary annotations."""

from collections.abc import Sequence
from typing import NamedTuple, Optional

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.layouts import LAYOUTS

import jaxstride as js
from jaxstride import extend
from jaxstride.extend import op, result, values

KEY = jax.random.key(0)


@op
def vander(input: js.Tensor, N: int) -> js.Tensor:
    """The decreasing powers of each element."""
    extend.check_ndim(input, 1, 1)
    extend.check_range(values(input), 0, 99, ValueError, "{} is too large.")
    return result(jnp.vander(values(input), N))


def test_it_gets_out_errors_explain_and_the_scope():
    x = js.arange(4.0)[2:]
    assert vander(x, 2).tolist() == vander(x=x.jax(), N=2).tolist() == [[2, 1], [3, 1]]
    assert vander(x, 3, out=js.empty(3, 2).t()).stride() == (1, 2)
    assert js.grad(lambda t: vander(t, 3).sum())(x).tolist() == [5, 7]
    assert [step.op for step in js.explain(lambda t: vander(t, 2), x)] == ["vander"]
    assert js.functionalize(lambda m: (vander(x, 2, out=m[1:]), m)[1])(js.zeros(3, 2)).sum() == 7
    with pytest.raises(ValueError, match=r"^vander: 150\.0 is too large"):
        vander(x * 50, 2)
    with pytest.raises(TypeError, match=r"^vander: missing 1 required"):
        vander(x)


class Pair(NamedTuple):
    total: js.Tensor
    count: js.Tensor


def test_annotations(compilations):
    @op
    def mix(a: "js.Tensor", many: list[js.Tensor], maybe: Optional[js.Tensor], bare, either: js.Tensor | float, raw: jax.Array, *rest: js.Tensor, scale: extend.Scalar = 1, more: Sequence[js.Tensor] = ()) -> Pair:  # fmt: skip  # noqa: E501, UP045
        assert maybe is None and isinstance(either, float | js.Tensor) and isinstance(raw, jax.Array)
        return Pair(sum((*many, *rest, *more), a + bare + either + raw) * scale, js.tensor(len(many)))

    x = js.ones(2)
    for bare in (x, 1, np.ones(2, "f")):
        pair = mix(x, [x, x], None, bare, 0.5, jnp.ones(2), x, scale=2.0, more=[x])
        assert (pair.total.dtype, pair.total.tolist(), pair.count.item()) == (js.float32, [15, 15], 2)
    with compilations as count:
        assert mix(x, [x, x], None, x, 0.5, x, x, scale=4.0, more=[x]).total.tolist() == [30, 30]
    assert count() == 0


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "function",
    [
        lambda t: t.at[1].set(7).at[:, [0, 2]].add(t[:, :1]),
        lambda t: t + js.arange(5) + js.tensor([1.0]) + js.empty(5) + js.ones(1, device="cpu", requires_grad=False),
        lambda t: t.as_strided_scatter(js.ones(2, 2), (2, 2), (1, 3), 4),
        lambda t: t.as_strided((3,), (2,), 1) + t.storage()[:3] + t.storage_offset(),
        lambda t: js.add(t[0], 1, out=t.clone()[1]).storage(),
        lambda t: js.sum(t, axis=[0, np.int64(1)], out=js.empty(5, 4, dtype=js.half).t()),
        lambda t: js.functionalize(lambda u: u.neg_())(t * 1),
        lambda t: t * js.rand(5, key=KEY) + np.ones(5, "f"),
    ],
)
def test_a_body_may_call_anything(function, layout):
    x = LAYOUTS[layout](js)
    nested = op(lambda t: function(t))
    np.testing.assert_allclose(nested(x), function(x), rtol=1e-6)


def test_a_bare_out_in_a_body_raises():
    @op
    def lost(t: js.Tensor):
        js.neg(t, out=t)
        return t

    with pytest.raises(TypeError, match=r"Write t = js\.neg"):
        lost(js.ones(1))


def test_samples_methods_and_rules():
    @op(method=True, out=extend.CASTS, inplace=True)
    def jitter(input: js.Tensor, *, key: extend.Key = None):
        return input + js.rand_like(input, key=key)

    x = js.zeros(3)
    assert js.equal(x.jitter(key=KEY), js.rand(3, key=KEY)) and jitter(x, out=x.double()).dtype is js.double
    assert js.functionalize(lambda t: (jitter(t, True), t)[1])(x).all()
    del js.Tensor.jitter


def test_a_body_that_returns_no_tensor_raises():
    with pytest.raises(TypeError, match=r"returned None\. Return result"):
        op(lambda t: None)(js.ones(1))


def test_type_alias_annotation():
    type Image = js.Tensor

    @op
    def double_image(image: Image):
        return result(values(image) * 2)

    actual = double_image(js.ones(2))
    assert actual.dtype is js.float32, actual


def test_type_parameter_annotation():
    @op
    def double_image[T: js.Tensor](image: T) -> T:
        return result(values(image) * 2)

    actual = double_image(js.ones(2))
    assert actual.dtype is js.float32, actual
