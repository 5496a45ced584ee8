"""Compiles for an H100 with XLA's CUDA compiler, on a machine with no GPU. Autotuning is off, and nothing runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
from jax.experimental import topologies

from jaxstride._xla.options import OPTIMIZED_OPTIONS

HARDWARE = """
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"  dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
    cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
    core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
    threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
    thread_dim_limit_x: 1024  thread_dim_limit_y: 1024  thread_dim_limit_z: 64
    block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
    registers_per_block_limit: 65536  registers_per_core_limit: 65536
    shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
    l2_cache_size: 52428800  device_memory_size: 84942979072  memory_bandwidth: 3352320000000
}
"""


class H100:
    def __init__(self) -> None:
        import nvidia.cu13

        jax.devices()  # Loads the plugin.
        topology = topologies.get_topology_desc("h100", "cuda", target_config=HARDWARE, topology="1x1x1")
        self._sharding = jax.sharding.make_single_device_sharding(topology.devices[0])
        self._options = OPTIMIZED_OPTIONS | {
            "xla_gpu_cuda_data_dir": nvidia.cu13.__path__[0],
            "xla_gpu_autotune_level": 0,
        }

    def lower_function(self, function: Callable[..., Any], *arguments: Any) -> jax.stages.Lowered:
        def make_shape_struct(x: Any) -> jax.ShapeDtypeStruct:
            aval = jax.typeof(x)
            return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=self._sharding, weak_type=aval.weak_type)

        with jax.enable_x64(True):
            traced = jax.jit(function).trace(*jax.tree.map(make_shape_struct, arguments))
            return traced.lower(lowering_platforms=("cuda",))

    def compile_function(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> jax.stages.Compiled:
        return self.lower_function(function, *arguments).compile(self._options | options)
