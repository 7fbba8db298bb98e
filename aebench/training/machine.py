"""The processor or GPU that a worker trains on."""

import ctypes
import os
import platform

import torch

from aebench.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def cores() -> int:
    """The cores that this process may use; OMP_NUM_THREADS lowers it."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable, int(limit)) if limit.isdigit() and int(limit) else usable


def gpus(accelerator: str, devices: str | int | list[int]) -> list[int]:
    """The GPUs that `trainer.accelerator` and `trainer.devices` ask for; none means the CPU."""
    present = 0 if accelerator == "cpu" else torch.cuda.device_count()
    if accelerator in ("gpu", "cuda") and not present:
        raise UserError(f"trainer.accelerator={accelerator}, but CUDA finds no GPU. Use auto or cpu.")
    if not present or isinstance(devices, str) or devices == -1:
        return list(range(present))
    wanted = list(range(devices)) if isinstance(devices, int) else devices
    if max(wanted) >= present:
        raise UserError(f"trainer.devices={devices}, but CUDA finds {present} GPUs.")
    return wanted


def tune_process(threads: int) -> None:
    torch.set_num_threads(threads)
    # Adam's moments for dead units decay into denormals, on which a CPU is many times slower.
    torch.set_flush_denormal(True)
    _use_wide_products()
    if platform.libc_ver()[0] == "glibc":
        # By default each step's gradients go back to the kernel, and the next step faults them in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)


def _use_wide_products() -> None:
    """Send float32 products to oneDNN, which uses AVX-512 on AMD processors, where MKL is half as fast.

    torch's only way there is to permit bfloat16 inside a product. oneDNN takes that up only with AMX,
    so such processors are left out, and the permission is withdrawn if a probe loses any bit.
    """
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and not torch.cpu._is_amx_tile_supported():
        products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
        products.fp32_precision = "bf16"
        probe = torch.full((2, 64, 64), 1 + 2.0**-23, dtype=torch.float32)
        if not torch.equal(probe @ torch.eye(64, dtype=torch.float32).repeat(2, 1, 1), probe):
            products.fp32_precision = "ieee"
