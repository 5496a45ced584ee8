"""Every op's values and gradients on special values and at large sizes. `--all-samples` takes more of each."""

import functools
import random

import pytest
from support.op_samples import OPS, UNDEFINED_VALUES, describe_sample
from support.oracle import torch
from support.special_values import (
    Comparison,
    enlarge_sample,
    find_fusion_mismatches,
    get_nonempty_samples,
    make_special_value_grid,
    with_extremes,
)

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore::UserWarning")]

DEFINED = [name for name, op in OPS.items() if op.name not in UNDEFINED_VALUES]
POINTWISE = [name for name in DEFINED if type(OPS[name]).__name__ in ("UnaryUfuncInfo", "BinaryUfuncInfo")]
POINTWISE.remove("nn.functional.prelu")  # Its weight is not one for each element.
OTHERS = [name for name in DEFINED if name not in POINTWISE and "as_strided" not in name]
# A large matrix of repeated rows is nearly singular, so rounding decides its results.
ILL_CONDITIONED = ("linalg.solve", "linalg.inv", "linalg.cholesky", "linalg.matrix_norm", "linalg.norm", "norm:nuc")
ILL_CONDITIONED += ("linalg.eig", "linalg.lstsq", "pinverse", "cholesky_", "matrix_exp")  # See test_linalg.py.
SIZES = (5000, 2**18 + 99)  # XLA's reductions change at 4096 elements, and our scans at 2**18.


@pytest.fixture
def everything(request):
    return request.config.getoption("--all-samples")


@pytest.fixture
def compare(executor):
    """Gradients are compiled with either executor, so only one of them checks those."""
    return functools.partial(Comparison, checks_gradients=executor == "xla")


@pytest.mark.parametrize("name", POINTWISE)
def test_every_pair_of_special_values(name, everything, executor, compare):
    op, rng = OPS[name], random.Random(name)
    others = [torch.float64, torch.bfloat16, torch.float16, torch.int8, torch.uint8, torch.int32]
    for dtype in (
        torch.float32,
        torch.int64,
        *(others if everything or executor == "numpy" else rng.sample(others, 1)),
    ):
        if dtype in op.dtypes and not (
            op.name in ("complex", "polar") and dtype is torch.float16
        ):  # There is no complex32.
            assert not compare(op, make_special_value_grid(op, dtype), pointwise=True).compare_fills(rng, ["plain"]), (
                dtype
            )
    if executor == "xla" and torch.float32 in op.dtypes:
        assert not find_fusion_mismatches(op, make_special_value_grid(op, torch.float32))


@pytest.mark.parametrize("name", OTHERS)
def test_samples_filled_with_special_values(name, everything, compare):
    op, rng, count = OPS[name], random.Random(name), 5 if everything else 1
    for sample in get_nonempty_samples(op, torch.float32, rng)[:count]:
        assert not compare(op, sample).compare_fills(rng), describe_sample(sample)
    for sample in get_nonempty_samples(op, torch.int64, rng)[:count] if name != "searchsorted" else ():
        assert not compare(op, with_extremes(sample, rng)).compare_fills(rng, ["plain"]), describe_sample(sample)


@pytest.mark.usefixtures("xla_kernels")
@pytest.mark.parametrize("name", [name for name in OTHERS if not name.startswith(ILL_CONDITIONED)])
def test_large_samples(name, everything):
    op, rng = OPS[name], random.Random(name)
    sizes = SIZES if everything else SIZES[:1]
    for sample, elements in zip(get_nonempty_samples(op, torch.float32, rng) * 2, sizes, strict=False):
        large = enlarge_sample(op, sample, elements, rng)
        fills = ["plain", "nan", "non-finite", "ties", "huge", "large constant"]
        assert not Comparison(op, large).compare_fills(rng, fills), describe_sample(large)
