"""`torch.linalg`: norms, solvers and factorizations."""

from jaxstride._dispatch.registry import publish_module as _publish_module
from jaxstride._tensor.errors import LinAlgError
from jaxstride.ops.linalg.decompositions import (
    eig,
    eigh,
    eigvals,
    eigvalsh,
    householder_product,
    lstsq,
    matrix_rank,
    matrix_sqrth,
    pinv,
    polar,
    qr,
    svd,
    svdvals,
)
from jaxstride.ops.linalg.functions import det, matrix_exp, matrix_power, slogdet
from jaxstride.ops.linalg.norms import linalg_norm as norm, matrix_norm, vector_norm
from jaxstride.ops.linalg.products import linalg_cross as cross, matmul
from jaxstride.ops.linalg.solvers import (
    cholesky,
    cholesky_ex,
    inv,
    inv_ex,
    lu,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    solve,
    solve_ex,
    solve_triangular,
)

__all__ = _publish_module(__name__)
