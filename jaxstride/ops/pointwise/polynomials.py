"""Orthogonal polynomials, by their three-term recurrences. As in PyTorch, they have no gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxstride._dispatch.call import op
from jaxstride._dispatch.registry import CASTS
from jaxstride._kernel.checks import refuse
from jaxstride._kernel.elementwise import Rule, pointwise
from jaxstride._tensor.annotations import Operand
from jaxstride._tensor.dtypes import Number
from jaxstride._tensor.tensor import Tensor
from jaxstride._typing import Args
from jaxstride._xla import variants
from jaxstride._xla.variants import MIN_VARIANT_NUMEL, Formula
from jaxstride.ops.pointwise.op_factories import EITHER_NUMBER, check_numbers

_MAX_DEGREE = 2**16
_MAX_UNROLLED = 10  # Up to this degree the steps fuse into one loop.


def _make_polynomial_op(name: str, first: Formula, step: Formula, is_shifted: bool = False) -> Callable[..., Tensor]:
    """`first(x)` has degree 1, and `step(k, x, p, q)` follows `p` and `q`, which have the degrees k - 1 and k."""

    def compute_values(x: Array, n: Array, steps: int | None = None) -> Array:
        is_high = (n > _MAX_DEGREE) & (n < 2.0**63)  # PyTorch treats a degree that overflows int64 as negative.
        if steps is None:
            highest = lax.stop_gradient(jnp.where(is_high, n, 0)).max(initial=0)
            refuse(highest > 0, RuntimeError, f"degree {{}} is past the limit of {_MAX_DEGREE}.", highest)

        def run_recurrence(x: Array, n: Array, steps: int | None = None) -> Array:
            dtype, (x, n) = x.dtype, (a.astype(np.float64) for a in (x, jnp.trunc(n)))
            x, is_degree = 2 * x - 1 if is_shifted else x, (n >= 0) & (n <= _MAX_DEGREE)

            def is_below_degree(k: ArrayLike, _: Array, q: Array) -> Array:
                return is_degree & (k < n) & (q == q)

            def advance_degree(state: Args, *_: object) -> Args:
                k, p, q = state
                return k + 1, q, jnp.where(is_below_degree(*state), step(k, x, p, q), q)

            start = 1.0, jnp.ones_like(x), first(x)
            if steps is not None:
                output = functools.reduce(advance_degree, range(1, steps), start)[2]
            else:
                output = lax.while_loop(lambda state: is_below_degree(*state).any(), advance_degree, start)[2]
            others = jnp.where((n > _MAX_DEGREE) & (n < 2.0**63), np.nan, 0)
            return jnp.where(is_degree, jnp.where(n == 0, 1, output), others).astype(dtype)

        x, n = lax.stop_gradient((x, n))
        if x.size < MIN_VARIANT_NUMEL or steps is not None:
            return run_recurrence(x, n, steps)
        return variants.run_with_fallback(
            n.max() <= _MAX_UNROLLED, functools.partial(run_recurrence, steps=_MAX_UNROLLED), run_recurrence, x, n
        )

    def run_op(x: Operand, n: Tensor | Number) -> Tensor:
        check_numbers(x, n, EITHER_NUMBER)
        steps = int(n) if isinstance(n, int | float) and 0 <= n <= _MAX_UNROLLED else None
        return pointwise(functools.partial(compute_values, steps=steps), x, n, kinds="f", rule=Rule.TO_FLOAT)

    return op(run_op, name=name, doc=f"Its value at `x`, for the degree `n`{', over [0, 1]' * is_shifted}.", out=CASTS)


def _make_chebyshev_ops(kind: str, first: Formula) -> list[Callable[..., Tensor]]:
    names = f"chebyshev_polynomial_{kind}", f"shifted_chebyshev_polynomial_{kind}"
    return [_make_polynomial_op(name, first, lambda k, x, p, q: 2 * x * q - p, name[0] == "s") for name in names]


chebyshev_polynomial_t, shifted_chebyshev_polynomial_t = _make_chebyshev_ops("t", lambda x: x)
chebyshev_polynomial_u, shifted_chebyshev_polynomial_u = _make_chebyshev_ops("u", lambda x: 2 * x)
chebyshev_polynomial_v, shifted_chebyshev_polynomial_v = _make_chebyshev_ops("v", lambda x: 2 * x - 1)
chebyshev_polynomial_w, shifted_chebyshev_polynomial_w = _make_chebyshev_ops("w", lambda x: 2 * x + 1)
hermite_polynomial_h = _make_polynomial_op(
    "hermite_polynomial_h", lambda x: 2 * x, lambda k, x, p, q: 2 * (x * q - k * p)
)
hermite_polynomial_he = _make_polynomial_op("hermite_polynomial_he", lambda x: x, lambda k, x, p, q: x * q - k * p)
laguerre_polynomial_l = _make_polynomial_op(
    "laguerre_polynomial_l", lambda x: 1 - x, lambda k, x, p, q: ((2 * k + 1 - x) * q - k * p) / (k + 1)
)
legendre_polynomial_p = _make_polynomial_op(
    "legendre_polynomial_p", lambda x: x, lambda k, x, p, q: ((2 * k + 1) * x * q - k * p) / (k + 1)
)
