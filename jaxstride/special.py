"""`torch.special`: special functions."""

from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride.ops.pointwise.polynomials import (
    chebyshev_polynomial_t,
    chebyshev_polynomial_u,
    chebyshev_polynomial_v,
    chebyshev_polynomial_w,
    hermite_polynomial_h,
    hermite_polynomial_he,
    laguerre_polynomial_l,
    legendre_polynomial_p,
    shifted_chebyshev_polynomial_t,
    shifted_chebyshev_polynomial_u,
    shifted_chebyshev_polynomial_v,
    shifted_chebyshev_polynomial_w,
)
from jaxstride.ops.pointwise.special import (
    digamma,
    digamma as psi,
    entr,
    erfcx,
    i0,
    i0 as modified_bessel_i0,
    i0e,
    i1,
    i1 as modified_bessel_i1,
    i1e,
    igamma as gammainc,
    igammac as gammaincc,
    lgamma as gammaln,
    log_ndtr,
    mvlgamma as multigammaln,
    ndtr,
    ndtri,
    polygamma,
    xlog1py,
    xlogy,
    zeta,
)
from jaxstride.ops.pointwise.unary import erf, erfc, erfinv, exp2, expm1, log1p, logit, round, sigmoid as expit, sinc
from jaxstride.ops.reductions.scans import log_softmax, softmax
from jaxstride.ops.reductions.sums import logsumexp

__all__ = _publish_module(__name__)
