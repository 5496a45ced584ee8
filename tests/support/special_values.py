"""PyTorch's samples, filled with special values and grown past the sizes at which XLA changes its method.

An element is right if it agrees with PyTorch in the sample's dtype, or with PyTorch in float64, which
does not overflow where float32 does. A gradient is compared where those two agree and are finite.
"""

import math
import re

import jax
import numpy as np
from support.known_differences import FACTORIZATIONS, SPURIOUS_NAN, is_known_difference, is_undefined
from support.op_samples import (
    TIED,
    UNDEFINED_VALUES,
    GradientComparison,
    align_tied_indices,
    get_result_tensors,
    get_samples,
    get_tolerance,
    get_torch_tensors,
    is_traceable,
    resolve_op,
)
from support.oracle import assert_same_error, capture_outcome, convert_to_jaxstride, to_numpy, torch
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import FlopCounterMode

import jaxstride as js

INF, NAN = math.inf, math.nan
FLOATS = [
    NAN,
    INF,
    -INF,
    0.0,
    -0.0,
    1e25,
    -1e25,
    1e-25,
    -1e-25,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -3.0,
    6.0,
    50.0,
    -50.0,
    100.0,
    -100.0,
    1e-4,
    3e38,
]


def get_extreme_values(dtype):
    limits = torch.iinfo(dtype)
    values = [limits.min, limits.min + 1, limits.max, limits.max - 1, 0, 1, -1, 2, -3, 7, 64, 2**24 + 1, 2**40 + 1]
    return [value for value in values if limits.min <= value <= limits.max]


def _make_sparse_fill(*specials, share=0.0):
    def fill(x, rng):
        x = x.clone()
        flat = torch.arange(x.numel()).view(x.shape)
        for _ in range(max(int(min(x.numel(), 300) * share), 1) if x.numel() else 0):
            x[flat == rng.randrange(x.numel())] = rng.choice(specials)
        return x

    return fill


FILLS = {
    "plain": lambda x, rng: x,
    "nan": _make_sparse_fill(NAN),
    "inf": _make_sparse_fill(INF),
    "-inf": _make_sparse_fill(-INF),
    "all -inf": lambda x, rng: torch.full_like(x, -INF),
    "non-finite": _make_sparse_fill(NAN, INF, -INF, share=0.3),
    "zeros": _make_sparse_fill(0.0, -0.0, share=0.5),
    "all zero": lambda x, rng: torch.zeros_like(x),
    "huge": lambda x, rng: x * 1e25,
    "tiny": lambda x, rng: x * 1e-25,
    "constant": lambda x, rng: torch.full_like(x, 0.7),
    "large constant": lambda x, rng: torch.full_like(x, 1.1e10),
    "ties": lambda x, rng: (x / 4).round(),
}


def _is_close(actual, expected, tolerance, pointwise, least=0):
    """Relative to each element for a pointwise op, and else also to the largest, since sums cancel."""
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    with np.errstate(all="ignore"):
        scale = 0 if pointwise else np.abs(expected[np.isfinite(expected)]).max(initial=least)
        error = np.abs(actual - expected) <= tolerance * (np.abs(expected) + scale) + 2.4e-38  # XLA flushes subnormals.
    return (error & np.isfinite(expected)) | (actual == expected) | (np.isnan(actual) & np.isnan(expected))


def find_mismatches(actual, single, double, tolerance, pointwise, is_gradient=False, least=0):
    assert (actual.shape, str(actual.dtype)[10:]) == (single.shape, str(single.dtype)[6:]), (actual, single)
    double = double.to(single.dtype) if double is not None and double.shape == single.shape else single
    actual_array, single, double = map(to_numpy, (actual, single, double))
    if actual_array.dtype.kind not in "fc":
        return (actual_array != single) & (actual_array != double)
    right = _is_close(actual_array, single, tolerance, pointwise, least) | _is_close(
        actual_array, double, tolerance, pointwise
    )
    if is_gradient:
        right |= ~(np.isfinite(single) & _is_close(single, double, tolerance, pointwise))
    return ~right


def _list_mismatches(wrong, *tensors):
    """Some wrong elements, each as (the inputs, ours, PyTorch's)."""
    return list(zip(*(to_numpy(x)[wrong][:6].tolist() for x in tensors if x.shape == wrong.shape), strict=True))


def _to_float64(tree):
    return tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, tree)


class Comparison:
    """One sample's kernels, to be run on many fillings. `faults` collects what differs."""

    def __init__(self, op, sample, pointwise=False, checks_gradients=True):
        self._checks_gradients = checks_gradients
        self.op, self.pointwise, self.faults = op, pointwise, []
        self.program = GradientComparison(op, sample)
        self._differentiated = jax.jit(self.program.compute_actual)
        eps = max(torch.finfo(x.dtype).eps for x in (*self.program.inputs, torch.zeros(1).double()))
        self.tolerance = max(get_tolerance(op) or 1e-4 if eps > 1e-9 or not self.program.inputs else 1e-7, 3 * eps)

    def _compare(self, description, inputs, actual, single, double, is_gradient=False):
        assert len(actual) == len(single), (actual, single)
        least = 0 if description.startswith(("tiny", "huge")) else 1e-3  # The scale of a sum that cancels to 0.
        for actual_array, expected, exact in zip(actual, single, double or [None] * len(single), strict=True):
            if expected is not None:
                wrong = find_mismatches(
                    actual_array, expected, exact, self.tolerance, self.pointwise, is_gradient, least
                )
                if re.search(SPURIOUS_NAN, self.op.name) and not all(x.isfinite().all() for x in inputs):
                    wrong &= ~np.isnan(to_numpy(expected))
                if is_gradient and self.op.name in ("sinc", "expm1", "special.i0e", "special.i1e"):
                    # Where it is tiny, PyTorch's slope cancels to 0.
                    wrong &= ~(np.abs(to_numpy(actual_array)) < 1e-20)
                if "_polynomial_" in self.op.name:  # PyTorch reads unset memory for NaN, and misses a root by rounding.
                    x, actual_value, expected_value = (to_numpy(t) for t in (inputs[0], actual_array, expected))
                    wrong &= (
                        (x == x)
                        & (expected_value == expected_value)
                        & ~((actual_value == 0) & (np.abs(expected_value) < 1e-3))
                    )
                if self.op.name == "igammac":  # For a tiny order PyTorch drops Euler's constant. See test_linalg.py.
                    wrong &= to_numpy(inputs[0]) > 1e-20
                if self.op.name == "special.zeta":  # PyTorch's sum has inf * 0 there.
                    wrong &= ~((to_numpy(inputs[0]) > 1e9) & np.isnan(to_numpy(expected)))
                if is_gradient and self.pointwise:  # So close to overflow, the order of the factors decides.
                    wrong &= ~np.any(
                        [
                            np.abs(to_numpy(x)) == to_numpy(torch.tensor(FLOATS[-1], dtype=torch.float64).to(x.dtype))
                            for x in inputs
                        ],
                        0,
                    )
                if wrong.any():
                    self.faults.append((description, _list_mismatches(wrong, *inputs, actual_array, expected)))

    def compare_values(self, fill, inputs):
        sample = self.program.replace_inputs(inputs)
        single, double, actual = (
            capture_outcome(lambda T=T, s=s: resolve_op(T, self.op.name)(*s[0], **s[1]))[0]
            for T, s in (
                (torch, tree_map_only(torch.Tensor, torch.clone, sample)),
                (torch, _to_float64(sample)),
                (js, convert_to_jaxstride(sample)),
            )
        )
        try:
            if isinstance(single, Exception):
                return isinstance(double, Exception) and assert_same_error(actual, single)
            assert not isinstance(actual, Exception), f"raises: {actual!r}"
            if not get_torch_tensors(single):
                assert repr(actual) == repr(single)
            single = align_tied_indices(self.op, sample, actual, single)
            self._compare(
                f"{fill} value",
                get_torch_tensors(sample),
                get_result_tensors(actual),
                get_torch_tensors(single),
                get_torch_tensors(double),
            )
        except AssertionError as failure:
            if not is_known_difference(self.op.name, *sample, str(failure)):
                self.faults.append((f"{fill} value", str(failure)))

    def compare_gradients(self, fill, inputs):
        results, weights, single = self.program.compute_expected(inputs)
        _, _, double = self.program.compute_expected(_to_float64(inputs))
        if single and double and is_traceable(self.op, self.program.sample):
            result, actual = self._differentiated(
                convert_to_jaxstride([x.contiguous() for x in inputs]), convert_to_jaxstride(weights)
            )
            if self.op.name not in TIED or js.equal(result[1], convert_to_jaxstride(results[1])):
                self._compare(f"{fill} gradient", inputs, actual, single, double, is_gradient=True)

    def compare_fills(self, rng, names=FILLS):
        """Each filling in the first tensor, then in one of the others."""
        inputs = self.program.inputs
        is_factored = any(
            re.fullmatch(FACTORIZATIONS, name) for name in (self.op.name, self.op.name.rpartition(".")[2])
        )
        is_factored = is_factored or any(type(arg) is str and arg == "nuc" for arg in self.program.sample[0])
        for name in (name for name in names if not is_factored or name in ("plain", "huge", "tiny")):
            for chosen in {0, rng.randrange(len(inputs))} if inputs else {0}:
                filled = [FILLS[name](x, rng) if i == chosen else x for i, x in enumerate(inputs)]
                self.compare_values(f"{name} in {chosen}", filled)
                if self._checks_gradients:
                    self.compare_gradients(f"{name} in {chosen}", filled)
        return [problem for problem in self.faults if not is_undefined(self.op.name, problem[0])]


def get_nonempty_samples(op, dtype, rng):
    """Those that have elements, in a seeded order."""
    actual = get_samples(op, dtype) if dtype in op.dtypes and op.name not in UNDEFINED_VALUES else []
    actual = [
        s for s in actual if not s[1].get("dropout_p") and get_torch_tensors(s) and get_torch_tensors(s)[0].numel() > 1
    ]
    rng.shuffle(actual)
    return [tree_map_only(torch.Tensor, lambda x: x.detach().clone(), s) for s in actual if "as_strided" not in op.name]


def make_special_value_grid(op, dtype):
    """A pointwise op's sample with every special value, or every pair of them."""
    values = torch.tensor(FLOATS if dtype.is_floating_point else get_extreme_values(dtype), dtype=dtype)
    (_, *settings), kwargs = get_samples(op, dtype)[0]
    if type(op).__name__ == "UnaryUfuncInfo":
        return (values, *settings[: "gamma" in op.name]), kwargs
    # We refuse a huge degree, and PyTorch would count up to it.
    others = values[values.double().abs() <= 2**16] if "_polynomial_" in op.name else values
    return tuple(x.clone() for x in torch.cartesian_prod(values, others).T), kwargs


def with_extremes(sample, rng):
    (first, *rest), kwargs = sample
    if not torch.is_tensor(first) or first.dtype is not torch.int64:
        return sample
    return (_make_sparse_fill(*get_extreme_values(torch.int64), share=0.5)(first, rng), *rest), kwargs


def enlarge_sample(op, sample, elements, rng):
    """The sample with one size of its first tensor repeated wherever it occurs, to about this many elements.

    It grows less if the other tensors, the result or the work would be far larger.
    """
    first = get_torch_tensors(sample)[0]
    size = rng.choice([n for n in first.shape if n > 1])
    times, actual = math.ceil((elements / first.numel()) ** (1 / first.shape.count(size))), sample

    def enlarge_tensor(x, times):
        x = x.repeat([times if n == size else 1 for n in x.shape])
        return x * (0.75 + torch.rand(x.shape, dtype=x.dtype) / 4) if x.is_floating_point() else x

    for step in [*(2**i for i in range(1, times.bit_length())), times]:
        if max(x.numel() * step ** x.shape.count(size) for x in get_torch_tensors(sample)) > 4 * elements:
            break
        args, kwargs = larger = tree_map_only(torch.Tensor, lambda x, step=step: enlarge_tensor(x, step), sample)
        with FlopCounterMode(display=False) as work:
            result, _ = capture_outcome(lambda args=args, kwargs=kwargs: resolve_op(torch, op.name)(*args, **kwargs))
        if sum(x.numel() for x in get_torch_tensors(result)) > 4 * elements or work.get_total_flops() > 2**26:
            break
        actual = actual if isinstance(result, Exception) else larger
    if op.name in ("searchsorted", "bucketize") and actual is not sample:
        args, position = list(actual[0]), int(op.name == "bucketize")
        args[position] = args[position].sort().values
        return args, {name: value for name, value in actual[1].items() if name != "sorter"}
    return actual


def find_fusion_mismatches(op, sample):
    """Under jit, XLA fuses a pointwise op into a large reduction, and computes it with other code there."""
    args, kwargs = sample
    function = resolve_op(js, op.name)
    single, _ = capture_outcome(lambda: resolve_op(torch, op.name)(*args, **kwargs))
    if not torch.is_tensor(single) or single.dtype is not torch.float32:
        return []
    rows = convert_to_jaxstride([x[:, None].repeat(1, 256) for x in get_torch_tensors(args)])
    summed = jax.jit(
        lambda *xs: function(*xs, *args[len(xs) :], **convert_to_jaxstride(kwargs)).sum(1),
        compiler_options={"xla_cpu_ftz": False},  # As js.jit has it. Without, a subnormal result is 0.
    )(*rows)
    standalone = torch.tensor(to_numpy(function(*convert_to_jaxstride(args), **convert_to_jaxstride(kwargs)))) * 256
    wrong = find_mismatches(summed, single * 256, standalone, 1e-4, pointwise=True)
    return (
        [("fused value", _list_mismatches(wrong, *get_torch_tensors(args), summed, single * 256))]
        if wrong.any()
        else []
    )
