"""One large call of each op in the registry. A seed decides its shapes, settings, dtype and layout."""

from __future__ import annotations

import functools
import inspect
import math
import operator
import random
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

import jaxstride as js
from benchmarks.timing import DEVICE

ELEMENTS = 2**22 if DEVICE == "cpu" else 2**26
MODULES = {"": js, "nn.functional.": js.nn.functional, "linalg.": js.linalg, "fft.": js.fft, "special.": js.special}
# These give a view or a Python value of the layout, allocate nothing, or are timed by the interchange suite.
NO_WORK = r"empty.*|new_empty.*|is_(complex|floating_point)|numel|result_type|meshgrid|positive|conj|tensor|as_tensor"
NO_WORK += r"|asarray|from_.*|new_tensor|numpy|tolist|item|jax|cpu|cuda|block_until_ready"
REPLACED_NAMES = {"cholesky": "linalg.cholesky"}  # PyTorch has removed these.
NO_WORK += r"|type|type_as|astype|copy|conjugate|at|_.*|.*_"


def list_registered_ops() -> dict[str, Any]:
    """Each op once, under its first name."""
    actual: dict[Any, tuple[str, Any]] = {}
    for prefix, namespace in (*MODULES.items(), ("Tensor.", js.Tensor)):
        for name, function in sorted(
            vars(namespace).items(), key=lambda item: item[0] != getattr(item[1], "__name__", "")
        ):
            is_op = inspect.isfunction(function) and hasattr(function, "op")
            if is_op and function.op.kind != "view" and not re.fullmatch(NO_WORK, name):
                actual.setdefault(function.op, (prefix + name, function))
    return dict(actual.values())


class TensorData(NamedTuple):
    """A tensor that either library can build."""

    values: np.ndarray
    dtype: str
    layout: str = "contiguous"

    def build(self, T: Any) -> Any:
        x = T.tensor(self.values, device=DEVICE).to(getattr(T, self.dtype))
        if self.layout == "sliced":
            return T.cat([x[..., :2], x, x[..., :3]], -1)[..., 2:-3]
        if self.layout == "channels_last":  # A result, and not a permuted view.
            return T.cat([x], out=T.empty_like(x.movedim(1, -1).contiguous().movedim(-1, 1)))
        return x


class CaseGenerator:
    def __init__(self, name: str, seed: int, dtype: str | None = None, elements: int = ELEMENTS) -> None:
        self.rng, self.elements = random.Random(f"{name} {seed}"), elements
        self.name, self.is_function = name.rpartition(".")[2], not name.startswith("Tensor.")
        self.is_linalg = name.startswith("linalg.")
        self.layout = self.rng.choice(("contiguous", "channels_last", "sliced"))
        self.dtype = dtype or self.rng.choice(("float32", "bfloat16"))
        self._numbers = np.random.default_rng(seed)
        digit = re.search(r"([123])d$", name)
        self.shape = self.sample_sizes(int(digit[1]) + 2 if digit else 4)
        self.dim = self.rng.randrange(len(self.shape))

    def sample_sizes(self, rank: int, share: float = 1) -> tuple[int, ...]:
        weights = [self.rng.uniform(0.6, 1.4) for _ in range(rank)]
        weights[:2] = (weights[0] / 3, weights[1]) if rank > 2 else weights[:2]  # A batch is smaller.
        side = (self.elements * share / math.prod(weights)) ** (1 / rank)
        return tuple(max(round(side * weight / 2) * 2, 4) for weight in weights)

    def sample_tensor(self, *shape: int, low: float = 0.05, high: float = 0.95, dtype: str | None = None) -> TensorData:
        shape = shape or self.shape
        values = self._numbers.random(shape, np.float32) * (high - low) + low
        return TensorData(
            values, dtype or self.dtype, self.layout if len(shape) > 1 and shape[-1] > 2 else "contiguous"
        )

    def sample_ints(self, high: int, *shape: int) -> TensorData:
        return self.sample_tensor(*shape, low=0, high=high - 0.01, dtype="int64")

    def sample_mask(self) -> TensorData:
        return self.sample_ints(2)._replace(dtype="bool")

    def sample_permutation(self, count: int) -> TensorData:
        return TensorData(self._numbers.permutation(count), "int64")

    def sample_matrices(self) -> TensorData:
        """Positive-definite ones, few and large or many and small."""
        size = self.rng.choice((8, 48, round(self.elements**0.5) // 6))
        a = self.sample_tensor(max(self.elements // 32 // size**2, 1), size, size, dtype="float32")
        return a._replace(values=(a.values + a.values.mT) / size + 2 * np.eye(size, dtype=np.float32))

    def sample_factors(self, *batch: int) -> list[TensorData]:
        m, k, n = self.sample_sizes(3, 50 / math.prod(batch))
        return [self.sample_tensor(*batch, m, k), self.sample_tensor(*batch, k, n)]

    def sample_convolution(self, is_transposed: bool) -> list[Any]:
        (n, c, *sides), choose = self.shape, self.rng.choice
        kernel, groups = choose((1, 3, 3, 5)), choose((1, 1, c))
        c, groups = min(c, 64), min(groups, 64)
        x = self.sample_tensor(max(n // 2, 1), c, *sides)
        weight = self.sample_tensor(c, c // groups, *[kernel] * len(sides))
        return [x, weight, self.sample_tensor(c), choose((1, 2)), kernel // 2, int(not is_transposed), groups]

    def sample_attention(self) -> list[Any]:
        shape = 2, 6, round(self.elements**0.5 * self.rng.uniform(0.2, 0.5)) + 4, 64
        return [
            self.sample_tensor(*shape),
            self.sample_tensor(*shape),
            self.sample_tensor(*shape),
            None,
            0.0,
            self.rng.random() < 0.5,
        ]


def _make_lu_arguments(d: CaseGenerator) -> list[TensorData]:
    return [
        TensorData(x.numpy(), str(x.dtype)[6:])
        for x in torch.linalg.lu_factor(torch.tensor(d.sample_matrices().values))
    ]


def _make_matvec_arguments(d: CaseGenerator) -> list[TensorData]:
    rows, columns = d.sample_sizes(2)
    return [d.sample_tensor(1)] * (d.name != "mv") + [d.sample_tensor(rows, columns), d.sample_tensor(columns)]


def _make_reflections(d: CaseGenerator) -> list[TensorData]:
    vectors = d.sample_matrices()
    return [vectors, d.sample_tensor(*vectors.values.shape[:2], dtype="float32")]


# The arguments of the ops whose parameters' names do not tell. The first match counts, and a dict gives keywords.
ARGUMENTS: dict[str, Callable[[CaseGenerator], list[Any]]] = {
    r"equal|allclose": lambda d: [d.sample_tensor()] * 2,
    r"bitwise_not": lambda d: [d.sample_ints(9)],
    r"bitwise_.*": lambda d: [d.sample_ints(9), d.sample_ints(9)],
    r".*_polynomial_.*": lambda d: [d.sample_tensor(), d.rng.randrange(2, 9)],
    r"zeros|ones|rand|randn": lambda d: [d.shape, {"dtype": d.dtype}],
    r"full": lambda d: [d.shape, 0.5, {"dtype": d.dtype}],
    r"new_(zeros|ones)": lambda d: [d.sample_tensor(4), d.shape],
    r"new_full": lambda d: [d.sample_tensor(4), d.shape, 0.5],
    r"arange|.*_window|.*freq|randperm": lambda d: [d.elements + d.dim],
    r"linspace": lambda d: [0, 1, d.elements + d.dim],
    r"eye": lambda d: list(d.sample_sizes(2)),
    r"randint": lambda d: [1000, d.shape],
    r"randint_like": lambda d: [d.sample_tensor(), 100],
    r"normal": lambda d: [d.sample_tensor(), d.sample_tensor()],
    r"multinomial": lambda d: [d.sample_tensor(*d.sample_sizes(2)), 2],
    r"cat|stack": lambda d: [[d.sample_tensor(), d.sample_tensor()], d.dim],
    r".*stack": lambda d: [[d.sample_tensor(), d.sample_tensor()]],
    r"to|contiguous": lambda d: [d.sample_tensor()._replace(layout="sliced"), {"memory_format": "channels_last"}],
    r"float": lambda d: [d.sample_tensor(dtype="bfloat16")],
    r"bfloat16": lambda d: [d.sample_tensor(dtype="float32")],
    r"clamp|hardtanh": lambda d: [d.sample_tensor(), 0.2, 0.7],
    r"where": lambda d: (
        [d.sample_mask(), d.sample_tensor(), d.sample_tensor()]
        if d.is_function
        else [d.sample_tensor(), d.sample_mask(), d.sample_tensor()]
    ),
    r"polygamma": lambda d: [2, d.sample_tensor()] if d.is_function else [d.sample_tensor(), 2],
    r"zeta|acosh": lambda d: [d.sample_tensor(low=1.5, high=5), d.sample_tensor()][: 1 + (d.name == "zeta")],
    r"mvlgamma": lambda d: [d.sample_tensor(low=1, high=5), 2],
    r"max|min|.*median": lambda d: [d.sample_tensor(), d.dim],
    r"aminmax": lambda d: [d.sample_tensor(), {"dim": d.dim}],
    r"topk|kthvalue": lambda d: [d.sample_tensor(), 3, d.dim],
    r".*quantile": lambda d: [d.sample_tensor(), 0.3, d.dim],
    r"unique.*|mode": lambda d: [d.sample_ints(1000)],
    r"bincount": lambda d: [d.sample_ints(1000, d.elements)],
    r"isin": lambda d: [d.sample_ints(1000), d.sample_ints(1000, 50)],
    r"bucketize": lambda d: [d.sample_tensor(), TensorData(np.linspace(0, 1, 100), d.dtype)],
    r"searchsorted": lambda d: [TensorData(np.linspace(0, 1, 100), d.dtype), d.sample_tensor()],
    r"nonzero": lambda d: [d.sample_mask()],
    r"one_hot": lambda d: [d.sample_ints(64, d.elements // 64), 64],
    r"gather|scatter.*": lambda d: [d.sample_tensor(), d.dim, d.sample_ints(d.shape[d.dim]), d.sample_tensor(), "amax"][
        : {"gather": 3, "scatter_reduce": 5}.get(d.name, 4)
    ],
    r"index_(select|add|copy|reduce)": lambda d: [
        d.sample_tensor(),
        d.dim,
        d.sample_permutation(d.shape[d.dim]),
        d.sample_tensor(),
        "amax",
    ][: {"index_select": 3, "index_reduce": 5}.get(d.name, 4)],
    r"index_fill": lambda d: [d.sample_tensor(), d.dim, d.sample_ints(d.shape[d.dim], 4), 0.5],
    r"index_put": lambda d: [d.sample_tensor(), [d.sample_permutation(d.shape[0])], d.sample_tensor()],
    r"take|put": lambda d: [d.sample_tensor(), d.sample_ints(math.prod(d.shape) // 2), d.sample_tensor()][
        : 2 + (d.name == "put")
    ],
    r"take_along_dim": lambda d: [d.sample_tensor(), d.sample_ints(d.shape[d.dim]), d.dim],
    r"slice_scatter": lambda d: [d.sample_tensor(), d.sample_tensor(2, *d.shape[1:]), 0, 0, 2],
    r"select_scatter": lambda d: [d.sample_tensor(), d.sample_tensor(*d.shape[1:]), 0, 1],
    r"diagonal_scatter": lambda d: [d.sample_tensor(), d.sample_tensor(*d.shape[2:], min(d.shape[:2]))],
    r"as_strided_scatter": lambda d: [
        d.sample_tensor()._replace(layout="contiguous"),
        d.sample_tensor(4, 4),
        (4, 4),
        (8, 2),
    ],
    r"flip": lambda d: [d.sample_tensor(), (d.dim,)],
    r"roll": lambda d: [d.sample_tensor(), 3, d.dim],
    r"repeat|tile": lambda d: [d.sample_tensor(), [1 + (i == d.dim) for i in range(4)]],
    r"repeat_interleave": lambda d: [d.sample_tensor(), 2, d.dim],
    r"diag": lambda d: [d.sample_tensor(d.sample_sizes(2)[0])],
    r"diag_embed": lambda d: [d.sample_tensor(*d.shape[1:])],
    r"trace|pdist": lambda d: [d.sample_tensor(*d.sample_sizes(2, 1 / 32 if d.name == "pdist" else 1))],
    r"pad": lambda d: [d.sample_tensor(), (1, 2, 2, 1), d.rng.choice(("constant", "reflect", "replicate"))],
    r"mm|matmul": lambda d: d.sample_factors(),
    r"bmm": lambda d: d.sample_factors(12),
    r"add(b?mm)|baddbmm": lambda d: [d.sample_tensor(1), *d.sample_factors(*[12] * ("bmm" in d.name))],
    r"mv|addmv": _make_matvec_arguments,
    r"dot": lambda d: [d.sample_tensor(d.elements), d.sample_tensor(d.elements)],
    r"outer": lambda d: [d.sample_tensor(n) for n in d.sample_sizes(2)],
    r"addr": lambda d: [d.sample_tensor(1), *(d.sample_tensor(n) for n in d.sample_sizes(2))],
    r"inner|linear": lambda d: [d.sample_tensor(), d.sample_tensor(64, d.shape[-1])],
    r"tensordot": lambda d: [d.sample_tensor(), d.sample_tensor(*d.shape[2:], 64)],
    r"einsum": lambda d: ["nchw,kc->nkhw", d.sample_tensor(), d.sample_tensor(64, d.shape[1])],
    r"bilinear": lambda d: [
        d.sample_tensor(d.elements // 512, 32),
        d.sample_tensor(d.elements // 512, 24),
        d.sample_tensor(16, 32, 24),
    ],
    r"cdist": lambda d: [d.sample_tensor(n, 64) for n in d.sample_sizes(2)],
    r"cross": lambda d: [d.sample_tensor(d.elements // 3, 3), d.sample_tensor(d.elements // 3, 3), {"dim": 1}],
    r"polar": lambda d: [d.sample_matrices()] if d.is_linalg else [d.sample_tensor(), d.sample_tensor()],
    r"matrix_norm": lambda d: [d.sample_tensor()],
    r"matrix_power": lambda d: [d.sample_matrices(), 5],
    r"lu_unpack": _make_lu_arguments,
    r"lu_solve": lambda d: (lambda lu: [*lu, lu[0]])(_make_lu_arguments(d)),
    r"householder_product": _make_reflections,
    r"solve(_ex)?|lstsq|cholesky_solve": lambda d: [d.sample_matrices()] * 2,
    r"solve_triangular": lambda d: [*[d.sample_matrices()] * 2, {"upper": True}],
    r".*det|inv(erse|_ex)?|pinv.*|svd.*|eig.*|qr|lu.*|cholesky.*|matrix_.*": lambda d: [d.sample_matrices()],
    r"stft": lambda d: [
        d.sample_tensor(16, d.elements // 64 + 512),
        512,
        {"window": d.sample_tensor(512), "return_complex": True},
    ],
    r"istft": lambda d: [
        d.sample_tensor(16, 257, d.elements // 8192 + 4, dtype="complex64"),
        512,
        {"window": d.sample_tensor(512)},
    ],
    r"conv(_transpose)?.d": lambda d: d.sample_convolution("transpose" in d.name),
    r"adaptive_.*": lambda d: [d.sample_tensor(), d.rng.choice((1, 3, 7))],
    r".*_pool.d": lambda d: [d.sample_tensor(), *d.rng.choice(((2,), (3, 2, 1), (3, 1, 1)))],
    r"interpolate": lambda d: [
        d.sample_tensor(),
        None,
        d.rng.choice((0.5, 1.5, 2)),
        d.rng.choice(("nearest", "bilinear")),
    ],
    r"grid_sample": lambda d: [
        d.sample_tensor(),
        d.sample_tensor(d.shape[0], *d.shape[2:], 2, low=-1),
        {"align_corners": False},
    ],
    r"affine_grid": lambda d: [
        d.sample_tensor(d.shape[0] * d.shape[1], 2, 3),
        (d.shape[0] * d.shape[1], 1, *d.shape[2:]),
        False,
    ],
    r"unfold": lambda d: [d.sample_tensor(*d.sample_sizes(4, 1 / 8)), 3],
    r"fold": lambda d: [d.sample_tensor(d.elements // 2**16 + 1, 72, 30 * 30), 32, 3],
    r"pixel_shuffle": lambda d: [d.sample_tensor(d.shape[0], d.shape[1] // 4 * 4, *d.shape[2:]), 2],
    r"pixel_unshuffle|channel_shuffle|group_norm": lambda d: [d.sample_tensor(), 2],
    r"(layer|rms)_norm": lambda d: [d.sample_tensor(), d.shape[-1:], d.sample_tensor(d.shape[-1])],
    r"batch_norm": lambda d: [
        d.sample_tensor(),
        *([d.sample_tensor(d.shape[1])] * 4 if d.dim % 2 else [None] * 4),
        not d.dim % 2,
    ],
    r"prelu": lambda d: [d.sample_tensor(low=-1), d.sample_tensor(d.shape[1])],
    r"embedding.*": lambda d: [
        d.sample_ints(5000, d.elements // 2048 + 1, 8),
        d.sample_tensor(5000, 256)._replace(layout="contiguous"),
    ],
    r"scaled_dot_product_attention": CaseGenerator.sample_attention,
    r"cross_entropy|nll_loss": lambda d: [
        d.sample_tensor(d.elements // 1000 + 1, 1000),
        d.sample_ints(1000, d.elements // 1000 + 1),
    ],
    r"ctc_loss": lambda d: [
        d.sample_tensor(d.elements // 2**13 + 50, 16, 40, low=-4, high=-3),
        d.sample_ints(40, 16, 20),
        [d.elements // 2**13 + 50] * 16,
        [20] * 16,
    ],
}


def _infer_arguments(d: CaseGenerator, function: Any) -> list[Any]:
    """A tensor for each that is required, a number for each other required parameter, and a random `dim`."""
    arguments: list[Any] = []
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name != "dim":
            is_number = name in ("value", "fill_value", "min", "max") or (name == "exponent" and d.dim % 2)
            arguments.append(d.sample_mask() if name == "mask" else 1.7 if is_number else d.sample_tensor())
    return [*arguments, {"dim": d.dim}] if "dim" in parameters and not re.search("fft[2n]", d.name) else arguments


class Case(NamedTuple):
    name: str
    arguments: list[Any]
    label: str

    def bind_arguments(self, T: Any) -> functools.partial[Any]:
        def build(x: Any) -> Any:
            return x.build(T) if isinstance(x, TensorData) else list(map(build, x)) if type(x) is list else x

        *args, last = self.arguments
        args, kwargs = (args, last) if isinstance(last, dict) else (self.arguments, {})
        kwargs = {key: getattr(T, x) if isinstance(x, str) else build(x) for key, x in kwargs.items()}
        name = REPLACED_NAMES.get(self.name, self.name) if T is torch else self.name
        return functools.partial(operator.attrgetter(name)(T), *map(build, args), **kwargs)


def make_case(name: str, function: Any, seed: int, dtype: str | None = None, elements: int = ELEMENTS) -> Case:
    d = CaseGenerator(name, seed, dtype, elements)
    special = next((make for pattern, make in ARGUMENTS.items() if re.fullmatch(pattern, d.name)), None)
    arguments = special(d) if special else _infer_arguments(d, function)

    def format_argument(x: Any) -> str:
        if isinstance(x, TensorData):
            return "x".join(map(str, x.values.shape))
        return (
            ", ".join(f"{key}={format_argument(y)}" for key, y in x.items())
            if isinstance(x, dict)
            else str(x)
            if type(x) is not list
            else f"[{', '.join(map(format_argument, x))}]"
        )

    first = next((x for x in arguments if isinstance(x, TensorData)), d)
    return Case(
        name,
        arguments,
        f"{name.removeprefix('nn.functional.')}({', '.join(map(format_argument, arguments))}) "
        f"{first.dtype} {first.layout}",
    )
