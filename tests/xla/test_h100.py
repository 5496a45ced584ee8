"""XLA's CUDA compiler builds our kernels for an H100, on a machine that needs no GPU. Nothing here runs on one."""

import random
import re
import zlib

import jax
import pytest
from support import memory_cases
from support.oracle import torch
from support.plans import record_kernels

import jaxstride as js
import jaxstride.nn.functional as F
from benchmarks.cases import TensorData, list_registered_ops, make_case
from benchmarks.h100 import H100
from benchmarks.kernel_traffic import add_backward_pass, measure_traffic
from benchmarks.training_traffic import measure_jaxstride, measure_pytorch
from jaxstride.extend import override_variants

pytestmark = [pytest.mark.h100, pytest.mark.filterwarnings("ignore")]

DTYPES = "bfloat16 float16 float64 complex64 complex128 bool uint8 int8 int16 int32 int64".split()  # noqa: SIM905
# XLA hands these to a library, which takes only some dtypes. Every one of theirs is compiled.
BY_LIBRARIES = r".*(\bconv(_transpose)?2d|matmul|\bsort|\btopk|\bcumsum|scatter_add|\.fft|linalg\.solve)"


def dump_instructions(h100, directory, function, *arguments):
    h100.compile_function(function, *arguments, xla_dump_to=str(directory), xla_dump_emitter_re=".*")
    return "".join(path.read_text("utf-8") for path in directory.glob("*.ptx"))


@pytest.fixture
def without_cudnn():
    """Compiling cuDNN's attention needs the device."""
    with override_variants(cudnn_forward=False, cudnn_backward=False):
        yield


@pytest.fixture(scope="module")
def h100():
    return H100()


@pytest.fixture
def kernels(monkeypatch, xla_kernels):
    """The eager kernels that are planned, each with its arguments."""
    return record_kernels(monkeypatch)


def generate_dtype_cases(name, dtypes):
    """For each of the dtypes that PyTorch takes."""
    for dtype in (dtype for dtype in dtypes if (name, dtype) != ("complex", "float16")):  # We have no complex32.
        case = make_case(name, list_registered_ops()[name], 0, dtype, elements=2**14)
        retyped = [
            x._replace(dtype=dtype) if isinstance(x, TensorData) and x.dtype == "float32" else x for x in case.arguments
        ]
        for each in (case._replace(arguments=retyped), *[case] * (dtype == "float32")):
            try:
                each.bind_arguments(torch)()
            except (IndexError, RuntimeError, TypeError, ValueError):
                continue
            yield each
            break


@pytest.mark.parametrize("name", list_registered_ops())
def test_every_op_compiles(name, h100, without_cudnn, kernels, request):
    others = generate_dtype_cases(name, random.Random(zlib.crc32(name.encode())).sample(DTYPES, len(DTYPES)))
    takes_all = request.config.getoption("--all-samples") or re.fullmatch(BY_LIBRARIES, name)
    cases = [*generate_dtype_cases(name, ["float32"]), *(others if takes_all else filter(None, [next(others, None)]))]
    assert cases
    for case in cases:
        call = case.bind_arguments(js)
        kernels.clear()
        call()
        for kernel in kernels:
            try:
                assert not re.search(r'custom_call_target="[^"]*callback', h100.compile_function(*kernel).as_text())
            except RuntimeError as error:  # JAX asks the installed cuSOLVER for its version.
                assert name in ("linalg.eig", "linalg.eigvals") and "cusolverGetVersion" in str(error), case.label


WORK = memory_cases.WORK | {
    "cat_of_permuted": lambda x: js.cat([x, x.permute(0, 3, 1, 2), x]),
    "randn": lambda x: js.randn(x.shape, key=jax.random.key(0)),
    "half": lambda x: x.bfloat16() * 0.1 + 1,
}


@pytest.mark.parametrize("name", WORK)
def test_temporaries_stay_below_a_tenth_of_the_result(name, h100, kernels):
    WORK[name](js.rand(12, 30, 30, 30, key=jax.random.key(0)))
    program = h100.compile_function(*kernels[-1])
    assert program.memory_analysis().temp_size_in_bytes <= program.memory_analysis().output_size_in_bytes / 10
    assert " conditional(" not in program.as_text()  # That would wait for the device.


def test_cat_of_several_transposed_inputs_stores_only_those(h100):
    x = js.empty(12, 30, 30, 30)
    program = h100.compile_function(lambda x: js.cat([x.permute(0, 3, 1, 2), x, x.mT]), x)
    assert program.memory_analysis().temp_size_in_bytes <= 2.01 * x.nbytes


def make_half(*shape):
    return js.empty(*shape, dtype=js.bfloat16)


def train_batch_norm(x, *parameters):
    def normalize(statistics):
        return F.batch_norm(x, *statistics, *parameters, training=True), statistics

    return js.functionalize(normalize)([parameter.detach().clone() for parameter in parameters])


def run_mlp(x, w1, b1, w2, b2):
    return x + F.linear(F.gelu(F.linear(x, w1, b1)), w2, b2)


IMAGES, ROWS, LABELS = make_half(64, 256, 56, 56), make_half(8192, 1024), js.empty(4096, dtype=js.long)
# The most traffic over operands and results, without and with the gradient. Then the program.
TRAFFIC = {
    "batch_norm": (1.55, 1.8, train_batch_norm, IMAGES, make_half(256), make_half(256)),
    "group_norm": (1.55, 1.8, lambda x: F.group_norm(x, 32), IMAGES),
    "layer_norm": (1.05, 1.85, lambda x, w, b: F.layer_norm(x, (1024,), w, b), ROWS, make_half(1024), make_half(1024)),
    "std": (1.05, 1.55, lambda x: x.std(1), ROWS),
    "var of columns": (2.3, 2.2, lambda x: x.var(0), ROWS),
    "softmax": (1.05, 1.8, lambda x: x.softmax(1), ROWS),
    "cross_entropy": (3.1, 2.6, F.cross_entropy, make_half(4096, 32000), LABELS),
    "max_pool2d": (1.05, 1.9, lambda x: F.max_pool2d(x, 3, 2, 1), IMAGES),
    "mlp": (7.4, 9.3, run_mlp, ROWS, make_half(4096, 1024), make_half(4096), make_half(1024, 4096), make_half(1024)),
}


@pytest.mark.parametrize("name", TRAFFIC)
def test_memory_traffic(name, h100):
    forward_limit, backward_limit, *program = TRAFFIC[name]
    assert measure_traffic(h100, *program).ratio <= forward_limit
    assert measure_traffic(h100, *add_backward_pass(*program)).ratio <= backward_limit


def test_a_training_step_moves_and_keeps_about_what_eager_pytorch_does(h100):
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0, "gelu", batch_first=True, norm_first=True)
    model, x = torch.nn.TransformerEncoder(layer, 2).bfloat16(), torch.zeros(24, 512, 768, dtype=torch.bfloat16)
    traffic, eager = measure_jaxstride(h100, model, x), measure_pytorch(model, x)
    assert traffic.byte_count <= 1.1 * eager.byte_count and traffic.temporary_byte_count <= 1.1 * eager.peak_byte_count


def test_a_jitted_pipeline_holds_no_temporary(h100):
    def run_pipeline(x, key):
        return js.cat([x + js.normal(x, 0.5, key=key), x.mT], 1)

    assert (
        not h100.compile_function(run_pipeline, js.empty(12, 30, 64, 64), jax.random.PRNGKey(0))
        .memory_analysis()
        .temp_size_in_bytes
    )


@pytest.mark.parametrize(("dtype", "name"), [(js.bfloat16, "bf16"), (js.half, "f16")])
def test_rounding_to_a_half_type_is_kept(dtype, name, h100, tmp_path):
    x = js.empty(64, dtype=dtype)
    programs = [(js.eq, x, 0.1), (lambda y: y.to(dtype).float(), x.float()), (lambda y: y * 3 + 1 > 0, x)]
    for i, program in enumerate(programs):
        assert re.search(
            rf"cvt\.rn\.{name}(x2)?\.f(32|64)|(add|mul|fma)\.rn\.{name}",
            dump_instructions(h100, tmp_path / str(i), *program),
        )


@pytest.mark.parametrize(
    "program",
    [
        lambda x: x.div(x.flip(0), rounding_mode="trunc"),
        lambda x: x // 3.0,
        lambda x: (x / 41).long(),
        lambda x: x.sqrt().long(),
        lambda x: x.histc(7, 0, 3),
        lambda x: js.linspace(x[0], x[1], 50, dtype=js.long),
    ],
)
def test_quotients_that_become_integers_are_not_approximate(program, h100, tmp_path):
    code = dump_instructions(h100, tmp_path, program, js.empty(64))
    assert re.search(r"(div|sqrt)\.rn\.f64", code) and not re.search(r"sqrt\.approx", code)
    assert "div.full" not in code


@pytest.mark.parametrize("dtype", [js.bfloat16, js.half])
def test_products_of_half_types_stay_half_with_their_gradients(dtype, h100, without_cudnn):
    def compute_loss(q):
        return F.linear(F.scaled_dot_product_attention(q, q, q, is_causal=True), q[0, 0]).float().square().sum()

    program = (js.value_and_grad(compute_loss), js.empty(2, 4, 256, 64, dtype=dtype))
    products = re.findall(
        r"dot_general .* : \(tensor<.*x(\w+)>, tensor<.*x(\w+)>\)", h100.lower_function(*program).as_text()
    )
    assert len(products) > 8 and set(products) <= {("bf16", "bf16"), ("f16", "f16")}
    h100.compile_function(*program)


def count_attention_kernels(h100, function, *arguments):
    """The forward and the backward calls. They are only lowered, because compiling them needs the device."""
    module = h100.lower_function(function, *arguments).as_text()
    names = re.findall(r'custom_call @"?__cudnn\$(\w+)', module)
    backward_count = sum(name.endswith("Backward") for name in names)
    return len(names) - backward_count, backward_count


def test_attention_is_cudnns_where_it_applies(h100):
    q, mask = js.empty(2, 4, 256, 64, dtype=js.bfloat16), js.empty(256, 256, dtype=js.bool)

    def attend(q, mask=None):
        return F.scaled_dot_product_attention(q, q[:, :2], q[:, 2:], mask, is_causal=mask is None, enable_gqa=True)

    def differentiate(function):
        return js.grad(lambda *operands: function(*operands).float().square().sum())

    for operands in [(q,), (q, mask), (q, mask.bfloat16()), (js.empty(2, 4, 77, 256, dtype=js.half),)]:
        assert count_attention_kernels(h100, attend, *operands) == (1, 0)
        assert count_attention_kernels(h100, differentiate(attend), *operands) == (1, 1)
    assert count_attention_kernels(h100, differentiate(jax.vmap(attend)), q[None]) == (1, 1)
    assert count_attention_kernels(h100, differentiate(jax.checkpoint(attend)), q)[1] == 1
    assert "dot_general" not in h100.lower_function(differentiate(attend), q).as_text()
    assert count_attention_kernels(h100, attend, q.float()) == (0, 0)
    assert "__cudnn" not in jax.export.export(jax.jit(attend), platforms=["cuda"])(q).mlir_module()
