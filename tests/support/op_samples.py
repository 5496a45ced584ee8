"""PyTorch's own operator samples (`op_db`), as checks of our ops against PyTorch's."""

import copy
import functools
import operator
import random
import warnings
from pathlib import Path

import jax
import numpy as np
from support.known_differences import MISWRITES_OUT, is_known_difference
from support.oracle import assert_same, assert_same_error, capture_outcome, convert_to_jaxstride, to_numpy, torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map_only

import jaxstride as js

F = "nn.functional."
UNDEFINED_VALUES = {
    "empty",
    "empty_like",
    "empty_strided",
    "empty_permuted",
    "new_empty",
    "new_empty_strided",
    "normal",
    "randn",
    "randn_like",
    "rand_like",
    "randint",
    "randint_like",
    "bernoulli",
    "multinomial",
    F + "dropout",
}
SIZED_BY_DATA = {
    "nonzero",
    "masked_select",
    "unique",
    "unique_consecutive",
    "bincount",
    "repeat_interleave",
    "allclose",
    "equal",
    "item",
    "__getitem__",
    "index_put",
    F + "one_hot",
}
# Long sums and factorizations round differently in another order.
LOOSE = (
    "conv",
    "linalg",
    "fft",
    "stft",
    "cdist",
    "mm",
    "matmul",
    "norm",
    "einsum",
    "tensordot",
    "linear",
    "inner",
    "mv",
    "grid_sample",
    "attention",
    "interpolate",
    "gamma",
    "erfinv",
    "svd",
    "cholesky",
    "pinverse",
    "matrix_exp",
    "logdet",
)
METHODS = {
    "where",
    "reshape",
    "permute",
    "squeeze",
    "float",
    "int",
    "bool",
    "half",
    "long",
    "short",
    "double",
    "bfloat16",
    "cfloat",
    "cdouble",
    "split",
}


def resolve_op(module, name):
    """The op as a function of (input, *args, **kwargs), or None if `module` lacks it."""
    if name in ("T", "mT"):
        return operator.attrgetter(name)
    if name in (F + "embedding", F + "embedding_bag", "polygamma", "special.polygamma"):
        return lambda x, first, **kwargs: operator.attrgetter(name)(module)(first, x, **kwargs)
    if name == "einsum":
        return lambda tensors, equation: module.einsum(equation, tensors)
    if name == "where":
        return lambda x, condition, other, **kwargs: module.where(condition, x, other, **kwargs)
    try:
        function = operator.attrgetter(name)(module)
    except AttributeError:
        function = None
    if name in METHODS or not callable(function) or name.startswith("__"):
        known = name in vars(js.Tensor) and name not in js._api.methods.UNSUPPORTED_NAMES
        return getattr(module.Tensor, name) if known else None
    return function


# Pinned, so that an op which stops resolving fails its test instead of losing it.
NAMES = (Path(__file__).parents[1] / "data" / "ops.txt").read_text("utf-8").split()
ALL_OPS = {f"{op.name}:{op.variant_test_name}".rstrip(":"): op for op in op_db}
OPS = {name: ALL_OPS[name] for name in NAMES}


def make_permuted(x):
    order = list(reversed(range(x.ndim)))
    return x.permute(order).contiguous().permute(order)


def make_channels_last(x):
    order = [0, *range(2, x.ndim), 1]
    return x.permute(order).contiguous().movedim(-1, 1) if x.ndim > 2 else x


def make_gapped(x):
    padded = x.new_zeros([2 * size + 1 for size in x.shape] or [2])
    return padded[(slice(1, None, 2),) * x.ndim or 1].copy_(x)


LAYOUTS = {"given": lambda x: x, "permuted": make_permuted, "channels_last": make_channels_last, "gapped": make_gapped}


def generate_seeded(make):
    """Each sample from the seed of PyTorch's own tests. Its iterator does the same, but walks the stack each time."""
    torch.default_generator.manual_seed(0)
    remaining = iter(make())
    while True:
        torch.default_generator.manual_seed(1234), random.seed(1234), np.random.seed(1234)
        if (sample := next(remaining, None)) is None:
            return
        yield sample


def get_samples(op, dtype, as_given=False):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        actual = [
            ((s.input, *s.args), s.kwargs)
            for s in generate_seeded(lambda: op.sample_inputs_func(op, "cpu", dtype, False))
        ]
    if op.variant_test_name == "singular" and not as_given:  # These are the factors of the matrix.
        actual = [((a @ b.mT,), kwargs) for (a, b), kwargs in actual]
    return [s for s in actual if all(t.layout is torch.strided for t in get_torch_tensors(s))]


def get_error_samples(op):
    inputs = (
        [e.sample_input for e in generate_seeded(lambda: op.error_inputs_func(op, "cpu"))]
        if op.error_inputs_func
        else []
    )
    actual = [((s.input, *s.args), s.kwargs) for s in inputs]
    # A method always has its tensor, and a tensor past the limit on rank cannot be made.
    actual = [s for s in actual if not op.name.startswith("__") or torch.is_tensor(s[0][0])]
    return [s for s in actual if all(t.ndim <= 64 for t in get_torch_tensors(s))]


def get_torch_tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def apply_layout(sample, layout):
    return tree_map_only(torch.Tensor, LAYOUTS[layout], sample)


def cast_tensors(tree, old, new):
    return tree_map_only(torch.Tensor, lambda x: x.to(new) if x.dtype is old else x, tree)


def get_tolerance(op):
    return 5e-4 if any(word in op.name for word in LOOSE) else None


TIED = ("sort", "topk", "kthvalue", "nanmedian", "mode")  # Among equal values, these may pick any.
# These choose a sign for each vector, and a basis where values repeat. By op: which results are vectors.
BASES = {"svd": (0, 2), "linalg.svd": (0, 2), "linalg.eigh": (1,), "linalg.eig": (1,)}


def align_basis(name, x, args, kwargs, actual, expected):
    """`expected` with our vectors, if they are unit vectors that factor `x`."""
    result = [torch.tensor(to_numpy(part)).to(torch.complex128) for part in actual]
    if not (x.numel() and x.isfinite().all() and kwargs.get("compute_uv", True)):
        return expected
    scale, a = x.abs().max().item() or 1, x.to(torch.complex128)
    close = functools.partial(torch.testing.assert_close, rtol=0, atol=2e-4)
    if "svd" in name:
        u, s, v = result[0], result[1], result[2] if name == "svd" else result[2].mH
        close((u[..., : s.shape[-1]] * s[..., None, :]) @ v[..., : s.shape[-1]].mH / scale, a / scale)
    else:
        lower = a.mH if kwargs.get("UPLO", (*args, "L")[0]) == "U" else a
        a = lower.tril(-1) + lower.tril(-1).mH + lower.diagonal(0, -2, -1).real.diag_embed() if name[-1] == "h" else a
        u = v = result[1]
        close(a @ v / scale, v * result[0][..., None, :] / scale)
    for gram in (u.mH @ u, v.mH @ v):
        identity = torch.eye(gram.shape[-1]).to(gram).expand_as(gram)
        close(gram * identity if name == "linalg.eig" else gram, identity)
    for i in BASES[name]:
        expected[i].copy_(torch.tensor(to_numpy(actual[i])))
    return expected


def remove_sign_ambiguity(name, results):
    """A function of the results that no choice of sign, nor of the vectors that complete a basis, changes."""
    if name not in BASES:
        return results
    count = results[len(results) - 2].shape[-1]
    parts = [x.mT if (name, i) == ("linalg.svd", 2) else x for i, x in enumerate(results)]
    return [x[..., :count].abs() ** 2 if i in BASES[name] else x for i, x in enumerate(parts)]


def align_tied_indices(op, sample, actual, expected):
    """`expected`, with our indices in the place of PyTorch's where both pick equal values, once each."""
    (x, *args), kwargs = sample
    if op.name == "matrix_exp" and x.dtype is torch.float32:  # PyTorch's own error is above the tolerance.
        return expected if isinstance(expected, list) else expected.copy_(x.double().matrix_exp())
    if op.name in BASES:
        return align_basis(op.name, x, args, kwargs, actual, expected)
    if op.name in ("kthvalue", "nanmedian", "mode") and len(get_torch_tensors(expected)) == 2 and x.ndim:
        dim = kwargs.get("dim", (*args[op.name == "kthvalue" :], -1)[0])
        actual_value = torch.tensor(to_numpy(actual[1]))
        selected = x.gather(dim, actual_value if actual_value.ndim == x.ndim else actual_value.unsqueeze(dim)).view(
            actual_value.shape
        )
        torch.testing.assert_close(selected, expected[0], rtol=0, atol=0, equal_nan=True)
        expected[1].copy_(actual_value)
    if op.name not in ("sort", "argsort", "topk") or kwargs.get("stable") or not x.ndim:
        return expected
    dim = kwargs.get("dim", (*args[op.name == "topk" :], -1)[0])
    expected_value = get_torch_tensors(expected)[-1]
    actual_value = torch.tensor(to_numpy(get_result_tensors(actual)[-1]))
    torch.testing.assert_close(
        x.gather(dim, actual_value), x.gather(dim, expected_value), rtol=0, atol=0, equal_nan=True
    )
    assert not actual_value.numel() or (actual_value.sort(dim).values.diff(dim=dim) > 0).all(), (
        "values: an index repeats"
    )
    expected_value.copy_(actual_value)
    return expected


def check_sample(op, sample, *, out=None, run_kernel=True):
    """One sample. `out` is None, "empty", or the layout of an `out=` of the right shape.

    Returns whether PyTorch gave a result to compare with.
    """
    args, kwargs = copy.deepcopy(sample)  # PyTorch may write into them.
    reference, function = resolve_op(torch, op.name), resolve_op(js, op.name)
    if out:
        unbatched, _ = capture_outcome(lambda: reference(*args, **kwargs))
        if not get_torch_tensors(unbatched):
            return False
        make = (lambda x: x.new_empty(0)) if out == "empty" else LAYOUTS[out]
        outs = [make(torch.zeros(x.shape, dtype=x.dtype)) for x in get_torch_tensors(unbatched)]
        kwargs = {**kwargs, "out": outs[0] if isinstance(unbatched, torch.Tensor) else tuple(outs)}
    jaxstride_args, jaxstride_kwargs = convert_to_jaxstride((args, kwargs))
    expected, torch_warns = capture_outcome(lambda: reference(*args, **kwargs))
    if out and isinstance(expected, TypeError):
        return False  # This overload takes no out=.
    if out and op.name.rpartition(".")[2] in MISWRITES_OUT:
        for written, right in zip(get_torch_tensors(expected), get_torch_tensors(unbatched), strict=False):
            written.copy_(right)
    random = op.name in UNDEFINED_VALUES or kwargs.get("dropout_p")
    run_kernel = run_kernel or random or op.name in SIZED_BY_DATA or isinstance(expected, Exception)

    def compare_results(actual):
        values = run_kernel and not random
        assert_same(actual, expected, values=False)
        try:
            expected_array = align_tied_indices(op, sample, actual, expected) if values else expected
            return assert_same(actual, expected_array, values=values, tolerance=get_tolerance(op))
        except AssertionError:
            if not any(x.dtype is torch.bfloat16 for x in get_torch_tensors(sample)):
                raise
        # PyTorch rounds at each step of some ops. We must then match its float32 result.
        wide_args, wide_kwargs = cast_tensors(sample, torch.bfloat16, torch.float32)
        once = cast_tensors(reference(*wide_args, **wide_kwargs), torch.float32, torch.bfloat16)
        return assert_same(actual, once, strides=False)

    def compare():
        actual, jaxstride_warns = capture_outcome(lambda: function(*jaxstride_args, **jaxstride_kwargs))
        if isinstance(expected, Exception):
            return assert_same_error(actual, expected)
        if isinstance(actual, Exception):
            raise AssertionError(f"raises: {actual!r}") from actual
        compare_results(actual)
        assert jaxstride_warns == torch_warns, f"warned: {jaxstride_warns}, PyTorch: {torch_warns}"

    try:
        compare() if run_kernel else jax.eval_shape(compare)
    except AssertionError as failure:
        if not is_known_difference(op.name, args, kwargs, str(failure)):
            raise
    return not isinstance(expected, Exception)


def get_result_tensors(result):
    return [x for x in jax.tree.leaves(result, is_leaf=js.is_tensor) if js.is_tensor(x)]


def _to_real(x):
    return x.real + 2 * x.imag if x.is_complex() else x


class GradientComparison:
    """A sample as a function of its floating-point tensors, with a weighted sum of its results as the loss."""

    def __init__(self, op, sample):
        self.op, self.sample = op, sample
        self.inputs = list({id(x): x for x in get_torch_tensors(sample) if x.is_floating_point()}.values())

    def replace_inputs(self, inputs):
        by_id = dict(zip(map(id, self.inputs), inputs, strict=True))
        return tree_map_only(torch.Tensor, lambda x: by_id.get(id(x), x), self.sample)

    def compute_expected(self, inputs):
        """PyTorch's results, the weights (None for a result with no gradient), and its gradients or None."""
        leaves = [x.detach().clone().requires_grad_() for x in inputs]
        results, _ = capture_outcome(lambda: self._call(torch, self.replace_inputs(leaves)))
        if isinstance(results, Exception):  # Some arguments may not require a gradient.
            results, _ = capture_outcome(lambda: self._call(torch, self.replace_inputs([x.clone() for x in inputs])))
        if isinstance(results, Exception):
            return results, None, None
        sample = torch.Generator().manual_seed(0)
        weights = [
            (torch.randint(4, 12, x.shape, generator=sample) / 8).to(_to_real(x).dtype) if x.requires_grad else None
            for x in get_torch_tensors(results)
        ]
        pairs = [(_to_real(x), w) for x, w in zip(get_torch_tensors(results), weights, strict=True) if w is not None]
        outputs, used = [x for x, _ in pairs], [w for _, w in pairs]
        gradients, _ = capture_outcome(lambda: torch.autograd.grad(outputs, leaves, used, allow_unused=True))
        results = [x.detach() for x in get_torch_tensors(results)]
        if not pairs or isinstance(gradients, Exception):
            return results, [None] * len(results), None
        return (results, weights, [None if g is None else g.to_dense() + 0 for g in gradients])

    def _call(self, T, sample):
        args, kwargs = sample if T is torch else convert_to_jaxstride(sample)
        if T is js and "as_strided" in self.op.name:  # A tensor that crossed takes no bare offset.
            args = (args[0].clone(), *args[1:])
        return remove_sign_ambiguity(self.op.name, resolve_op(T, self.op.name)(*args, **kwargs))

    def compute_actual(self, inputs, weights):
        """Our results and gradients. It can be traced."""

        def compute_loss(inputs):
            results = get_result_tensors(self._call(js, self.replace_inputs(inputs)))
            terms = [(_to_real(x) * w).sum().float() for x, w in zip(results, weights, strict=True) if w is not None]
            return sum(terms, js.zeros(())), results

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", ".*truncated to dtype")
            gradients, results = js.grad(compute_loss, has_aux=True)(inputs)
        return results, gradients


def is_traceable(op, sample):
    return op.name not in UNDEFINED_VALUES | SIZED_BY_DATA and not sample[1].get("dropout_p")


def check_transformed(op, sample):
    """Under jit of vmap of grad, two different examples get PyTorch's results and gradients.

    Returns whether the sample could be checked.
    """
    program = GradientComparison(op, sample)
    first = [x.clone() for x in program.inputs]
    examples = [first, [x * 0.75 for x in first]]  # This stays within the domain of most ops.
    expected = [program.compute_expected(inputs) for inputs in examples]
    if not is_traceable(op, sample) or isinstance(expected[0][0], Exception):
        return False
    if isinstance(expected[1][0], Exception):
        examples[1], expected[1] = examples[0], expected[0]
    batch = [convert_to_jaxstride(torch.stack(pair)) for pair in zip(*examples, strict=True)]
    batched = jax.vmap(program.compute_actual, (0, None), axis_size=2)
    try:
        result, _ = capture_outcome(lambda: jax.jit(batched)(batch, convert_to_jaxstride(expected[0][1])))
        if isinstance(result, Exception):
            raise AssertionError(f"raises: {result!r}") from result
        for i, (results, _, gradients) in enumerate(expected):
            actual, compute_gradients = ([x[i] for x in part] for part in result)
            tolerance = get_tolerance(op) or 1e-4
            moved = [x.clone() for x in results]
            moved = (
                moved
                if op.name in BASES
                else align_tied_indices(op, program.replace_inputs(examples[i]), actual, moved)
            )
            assert_same(actual, moved, strides=False, tolerance=tolerance)
            if gradients and all(map(torch.equal, moved[1:], results[1:]) if op.name in TIED else [True]):
                assert_gradients(compute_gradients, gradients, tolerance)
    except AssertionError as failure:
        if not is_known_difference(op.name, *sample, str(failure)):
            raise
    return True


def assert_gradients(actual, expected, tolerance):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        try:
            if expected_array is not None:
                finite = js.tensor(expected_array.isfinite())
                assert_same(
                    actual_array.where(finite, 0),
                    expected_array.where(expected_array.isfinite(), 0),
                    strides=False,
                    tolerance=tolerance,
                )
        except AssertionError as failure:
            raise AssertionError(f"gradient {failure}") from None


def check_nested(op, sample, out=None):
    """Inside a user's op, a call gives what the direct call gives."""
    function, (args, kwargs) = resolve_op(js, op.name), convert_to_jaxstride(sample)
    expected, _ = capture_outcome(lambda: function(*args, **kwargs))
    if isinstance(expected, Exception) or not get_result_tensors(expected) or not is_traceable(op, sample):
        return False
    if op.name == "tensor_split" and len(get_torch_tensors(sample)) > 1:  # Its values decide the shapes.
        return False
    if out:
        outs = [_make_out_like(x) for x in get_result_tensors(expected)]
        kwargs = {**kwargs, "out": outs[0] if js.is_tensor(expected) else tuple(outs)}
        expected, _ = capture_outcome(lambda: function(*args, **kwargs))
        if isinstance(expected, Exception):
            return False
    leaves, structure = jax.tree.flatten((args, kwargs), is_leaf=js.is_tensor)
    strides = []

    @js.extend.op
    def nested(*tensors: js.Tensor):
        remaining = iter(tensors)
        args, kwargs = structure.unflatten([next(remaining) if js.is_tensor(x) else x for x in leaves])
        results = get_result_tensors(function(*args, **kwargs))
        strides[:] = [(x.dtype, x.shape, x.stride()) for x in results]
        return results

    actual, _ = capture_outcome(lambda: nested(*filter(js.is_tensor, leaves)))
    if isinstance(actual, Exception):
        raise actual
    assert strides == [(x.dtype, x.shape, x.stride()) for x in get_result_tensors(expected)]
    for actual_array, expected_array in zip(actual, get_result_tensors(expected), strict=True):
        np.testing.assert_allclose(to_numpy(actual_array), to_numpy(expected_array), rtol=1e-5, atol=1e-5)
    return True


def _make_out_like(x):
    return js.ones(*x.shape, 2, dtype=x.dtype)[..., 1]


def check_in_place(op, sample):
    """The in-place method, through a gapped view: all of the storage, and the gradients, under every transformation."""
    (first, *rest), kwargs = sample
    name = f"{op.name.rpartition('.')[2]}_"
    if not torch.is_tensor(first) or "as_strided" in name or op.name in UNDEFINED_VALUES:
        return False
    others = [x for x in get_torch_tensors((rest, kwargs)) if x.is_floating_point()]

    def run_program(T, base, others):
        by_id = dict(zip(map(id, run_program.others), others, strict=True))
        a, k = tree_map_only(torch.Tensor, lambda x: by_id.get(id(x), x), (rest, kwargs))
        a, k = (a, k) if T is torch else convert_to_jaxstride((a, k))
        base = base.clone()
        view = base[(slice(1, None, 2),) * first.ndim or 1]
        assert getattr(view, name)(*a, **k) is view
        return base, view

    run_program.others = others
    base = make_gapped(first)._base
    expected, _ = capture_outcome(lambda: run_program(torch, base, others))
    function = js.functionalize(functools.partial(run_program, js))
    actual, _ = capture_outcome(lambda: function(*convert_to_jaxstride((base, others))))
    if isinstance(expected, Exception):
        assert_same_error(actual, expected)
        return False
    if isinstance(actual, Exception):
        raise actual
    if op.name in MISWRITES_OUT:
        expected[1].copy_(getattr(first, name[:-1])(*rest, **kwargs))
    assert_same(actual, expected, tolerance=get_tolerance(op))
    if not base.is_floating_point() or op.name in SIZED_BY_DATA:
        return True
    leaves = [x.detach().clone().requires_grad_() for x in (base, *others)]
    weights = torch.rand(base.shape) + 0.5
    gradients, _ = capture_outcome(
        lambda: torch.autograd.grad(run_program(torch, leaves[0], leaves[1:])[0], leaves, weights, allow_unused=True)
    )

    def compute_loss(inputs):
        written = function(inputs[0], inputs[1:])[0]
        return (written * convert_to_jaxstride(weights)).sum(), written

    batch = [js.stack([x * 0.5, x]) for x in convert_to_jaxstride([base, *others])]
    (compute_gradients, written), _ = capture_outcome(
        lambda: jax.jit(jax.vmap(js.grad(compute_loss, has_aux=True)))(batch)
    )
    assert_same(written[1], expected[0], strides=False, tolerance=get_tolerance(op))
    if not isinstance(gradients, Exception) and not is_known_difference(name, *sample, "gradient"):
        assert_gradients(
            [x[1] for x in compute_gradients], [g if g is None else g + 0 for g in gradients], get_tolerance(op) or 1e-4
        )
    return True


def describe_sample(sample):
    def format_tensor(x):
        return f"<{str(x.dtype)[6:]} {tuple(x.shape)}:{x.stride()}>"

    return str(tree_map_only(torch.Tensor, format_tensor, sample)).replace("'", "")


def get_main_dtype(op):
    return next(dtype for dtype in (torch.float32, torch.int64, torch.complex64) if dtype in op.dtypes)


def generate_cases(op, kinds):
    """The checks of an op, at least all of these kinds, as (kind, sample, callable)."""
    main = get_main_dtype(op)
    for sample in get_samples(op, main):
        for layout in LAYOUTS if "permuted" in kinds else ["given"]:
            # as_strided's samples address the storage that they came with.
            strided = apply_layout(sample, "given" if "as_strided" in op.name else layout)
            if layout == "given" or describe_sample(strided) != describe_sample(sample):
                yield layout, strided, functools.partial(check_sample, op, strided)
                for out in ("empty", "gapped") if op.supports_out and layout in ("given", "permuted") else ():
                    yield f"out={out}", strided, functools.partial(check_sample, op, strided, out=out)
        yield "nested", sample, functools.partial(check_nested, op, sample)
        if op.supports_out:
            yield "nested out=", sample, functools.partial(check_nested, op, sample, out=True)
        if (
            op.inplace_variant
            and hasattr(js.Tensor, f"{op.name}_")
            and f"{op.name}_" not in js._api.methods.UNSUPPORTED_NAMES
        ):
            yield "in place", sample, functools.partial(check_in_place, op, sample)
        yield "transformed", sample, functools.partial(check_transformed, op, sample)
    for dtype in (torch.int64, torch.uint8, torch.bool, torch.bfloat16, torch.complex64):
        if "dtype" in kinds and dtype in op.dtypes and dtype is not main:
            for sample in get_samples(op, dtype):
                yield "dtype", sample, functools.partial(check_sample, op, sample)
    for sample in get_samples(op, torch.float64) if "float64" in kinds and torch.float64 in op.dtypes else ():
        yield (
            "float64",
            sample,
            functools.partial(check_transformed if is_traceable(op, sample) else check_sample, op, sample),
        )
    for sample in get_error_samples(op) if "error" in kinds else ():
        yield "error", sample, functools.partial(check_sample, op, sample)
