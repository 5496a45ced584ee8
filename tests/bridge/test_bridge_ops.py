"""All of PyTorch's deterministic float32 operators, through the bridge. Each is right or refuses."""

import copy
import functools
import random

import jax
import pytest
from support.known_differences import MISWRITES_OUT, NOT_BRIDGED, is_known_difference
from support.op_samples import (
    ALL_OPS,
    OPS,
    GradientComparison,
    align_tied_indices,
    assert_gradients,
    describe_sample,
    get_samples,
    get_tolerance,
    get_torch_tensors,
    make_gapped,
    remove_sign_ambiguity,
)
from support.oracle import assert_same, capture_outcome, convert_to_jaxstride, torch

from jaxstride import bridge
from jaxstride.bridge import _aten, _internals

pytestmark = pytest.mark.sweep

RANDOM = """bernoulli cauchy exponential geometric log_normal multinomial normal uniform rand_like randint randint_like
    randn randn_like empty empty_like empty_strided empty_permuted new_empty new_empty_strided dropout dropout2d
    dropout3d alpha_dropout feature_alpha_dropout rrelu fractional_max_pool2d fractional_max_pool3d svd_lowrank
    pca_lowrank"""
ENTRIES = {
    name: op
    for name, op in ALL_OPS.items()
    if torch.float32 in op.supported_dtypes("cpu")
    and op.name.rpartition(".")[2] not in RANDOM.split()
    and not name.startswith(("jiterator", "sparse."))  # These need CUDA, or have only sparse samples.
}
# PyTorch leaves their out= unwritten, restrides it, or resizes the tensor of the in-place form.
ODD_WRITES = {"ihfft2", "ihfftn", "matmul", "linear", "addbmm"}


def call_functional(op, args, kwargs):
    """Some ops write their arguments, so those come back too."""
    return op(*args, **kwargs), get_torch_tensors((args, kwargs))


def call_in_place(op, args, kwargs):
    view = make_gapped(args[0])
    assert op.inplace_variant(view, *args[1:], **kwargs) is view
    return view, get_torch_tensors((args, kwargs))


def call_with_out(op, args, kwargs):
    results = op(*args, **kwargs)
    outs = [make_gapped(torch.zeros_like(x)) for x in get_torch_tensors(results)]
    op(*args, **kwargs, out=outs[0] if torch.is_tensor(results) else tuple(outs))
    return outs[0] if torch.is_tensor(results) else outs, get_torch_tensors((args, kwargs))


def check_sample(op, sample, form=call_functional):
    """Whether PyTorch gave a result to compare with."""
    expected, _ = capture_outcome(lambda: form(op, *copy.deepcopy(sample)))
    drops = sample[0][10] if op.name.endswith("multi_head_attention_forward") else sample[1].get("dropout_p")
    if (
        isinstance(expected, Exception)
        or drops
        or (form is not call_functional and not all(map(torch.numel, expected[1])))
    ):
        return False
    actual, _ = capture_outcome(lambda: bridge.function(functools.partial(form, op))(*sample, key=jax.random.key(0)))
    if isinstance(actual, Exception):
        raise actual
    try:
        assert_same(
            actual[0], align_tied_indices(op, sample, actual[0], expected[0]), tolerance=get_tolerance(op) or 1e-4
        )
        assert_same(actual[1], expected[1], strides=False, tolerance=1e-4)
    except AssertionError as failure:
        if not is_known_difference(op.name, *sample, f"bridged {failure}"):
            raise
    return True


class BridgedGradientComparison(GradientComparison):
    def _call(self, T, sample):
        run = self.op if T is torch else bridge.function(self.op)
        return remove_sign_ambiguity(self.op.name, run(*sample[0], **sample[1]))


def check_gradient(op, sample):
    """For PyTorch's decompositions and our adapters, under jit if it can be traced."""
    program = BridgedGradientComparison(op, sample)
    results, weights, expected = program.compute_expected(program.inputs)
    if not expected or not check_sample(op, sample):
        return False
    actual, _ = capture_outcome(
        lambda: jax.jit(program.compute_actual)(
            convert_to_jaxstride([x.contiguous() for x in program.inputs]), convert_to_jaxstride(weights)
        )
    )
    if isinstance(actual, Exception):
        if "traced tensor" not in str(actual) and "x[mask]" not in str(actual):
            raise actual
        actual = program.compute_actual(
            convert_to_jaxstride([x.contiguous() for x in program.inputs]), convert_to_jaxstride(weights)
        )  # It needs values.
    assert_same(actual[0], results, strides=False, tolerance=get_tolerance(op) or 1e-4)
    assert_gradients(actual[1], expected, get_tolerance(op) or 1e-4)
    return True


# PyTorch itself raises for every sample of these entries in these forms.
REJECTED_BY_PYTORCH = {
    ("equal", "call_with_out"),
    ("_batch_norm_with_update", "check_gradient"),
    ("nn.functional.soft_margin_loss", "check_gradient"),
}


def test_enough_entries_are_bridged():
    assert len(ENTRIES.keys() - NOT_BRIDGED) >= 595 and len(NOT_BRIDGED) <= 36


@pytest.mark.parametrize("name", sorted(NOT_BRIDGED))
def test_an_entry_that_is_not_bridged_raises(name):
    """Every sample is right or raises, and at least one raises."""
    errors = []
    for sample in get_samples(ENTRIES[name], torch.float32, as_given=True):
        try:
            check_sample(ENTRIES[name], sample)
        except (NotImplementedError, TypeError) as error:
            errors.append(error)
            break
    assert errors


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in NOT_BRIDGED])
def test_entry(name, request):
    op, runs_all = ENTRIES[name], request.config.getoption("--all-samples")
    actual, rng = get_samples(op, torch.float32, as_given=True), random.Random(name)
    rng.shuffle(actual)
    is_written = op.name.rpartition(".")[2] not in MISWRITES_OUT | ODD_WRITES and "as_strided" not in name
    others = [functools.partial(check_sample, form=call_in_place)] * bool(op.inplace_variant and is_written)
    others += [functools.partial(check_sample, form=call_with_out)] * (op.supports_out and is_written)
    # The attention's samples saturate its softmax, so that rounding decides their gradient.
    others += [check_gradient] * (op.supports_autograd and name not in OPS and not name.endswith("attention_forward"))
    for kind in [check_sample, *(others if runs_all else rng.sample(others, min(len(others), 1)))]:
        expected_count, checked = len(actual) if runs_all else 1 + (kind is check_sample), 0
        for sample in actual:
            try:
                checked += checked < expected_count and kind(op, sample)
            except Exception as failure:
                failure.add_note(f"{describe_sample(sample)} {getattr(kind, 'keywords', kind)}")
                raise
        form = getattr(kind, "keywords", {}).get("form", kind).__name__
        assert bool(checked) != ((name, form) in REJECTED_BY_PYTORCH), f"{checked} samples were checked by {form}"


def make_core_cases():
    aten, generator = torch.ops.aten, torch.Generator().manual_seed(0)

    def sample_values(*shape):
        return torch.randn(shape, generator=generator)

    image = sample_values(2, 4, 6, 6).contiguous(memory_format=torch.channels_last)
    weight = sample_values(4, 2, 3, 3)
    rows = sample_values(5, 3)
    convolution = [4], [1, 1], [1, 1], [1, 1], False, [0, 0], 2, [True, True, True]
    return {
        aten._adaptive_avg_pool2d_backward: (sample_values(2, 4, 4, 3), image),
        aten._adaptive_avg_pool3d: (image, [2, 3, 4]),
        aten._cdist_forward: (rows, rows[:2], 1.5, None),
        aten._embedding_bag: (rows, torch.tensor([0, 1, 4]), torch.tensor([0, 2]), False, 1),
        aten._fft_c2r: (torch.fft.rfft2(rows), [0, 1], 2, 3),
        aten._fft_r2c: (rows, [0, 1], 1, True),
        aten._fft_c2c: (rows.cfloat(), [1], 2, False),
        aten._pdist_forward: (rows, 3.0),
        aten.avg_pool2d_backward: (sample_values(2, 4, 3, 3), image, [3, 3], [2, 2], [1, 1], False, False, None),
        aten.convolution_backward: (sample_values(2, 4, 6, 6), image, weight, *convolution),
    }


@pytest.mark.parametrize(("op", "arguments"), make_core_cases().items(), ids=map(str, make_core_cases()))
def test_core_op_without_a_public_function(op, arguments):
    count = 1 if op is torch.ops.aten._embedding_bag else None  # Its other results are for PyTorch's backward pass.
    expected = get_torch_tensors(op(*arguments))[:count]
    for transform in (lambda function: function, jax.jit):
        tensors = bridge.tensors([x for x in arguments if torch.is_tensor(x)])
        function = bridge.function(
            lambda *provided: get_torch_tensors(op(*provided, *arguments[len(provided) :]))[:count]
        )
        assert_same(transform(function)(*tensors), expected, strides="fft" not in str(op), tolerance=1e-4)


def test_every_core_op_has_a_rule_or_a_decomposition():
    names = (
        name.removeprefix("aten::").partition(".")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    overloads = (getattr(getattr(torch.ops.aten, packet), overload or "default") for packet, _, overload in names)
    core = [op for op in overloads if torch.Tag.core in op.tags]
    assert len(core) > 150 and not [op for op in core if not (_aten.find_rule(op) or _internals.find_decomposition(op))]
