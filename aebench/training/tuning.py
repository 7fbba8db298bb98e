"""torch's process-wide settings while a stack trains. Each scope puts back what it found."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from aebench.process import claim_process, shared
from aebench.training.machine import CPU

BACKENDS: Any = torch.backends  # its precision switches have no types
OMP_PAUSE_SOFT = 1  # from omp.h

_for_life = ExitStack()


@contextmanager
def tuned(threads: int, device: torch.device) -> Iterator[None]:
    """Full precision, as fast as this machine gives it."""
    with full_precision(device), thread_limit(threads), _denormals_flushed():
        if device.type == "cpu" and not torch.cuda.is_initialized():
            _use_wide_products()
        yield


def tune_process(threads: int, device: torch.device = CPU) -> None:
    """`tuned` from now on, for a process that does nothing but measure."""
    claim_process()
    _for_life.close()
    _for_life.enter_context(tuned(threads, device))


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute on the device, where float32 means float32: no TF32, bfloat16 or autocast."""
    with ExitStack() as scopes:
        if device.type == "cuda":
            scopes.enter_context(torch.cuda.device(device))  # or stray calls would open a context on GPU 0
            scopes.enter_context(_cudnn_in_float32())
        scopes.enter_context(_precisions_kept())
        torch.set_float32_matmul_precision("highest")
        autocast = torch.is_autocast_enabled(device.type)
        with torch.autocast(device.type, enabled=False) if autocast else nullcontext():
            yield


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    with _threads_kept(), ExitStack() as restore:
        if threads != torch.get_num_threads():
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        yield


@shared
def _threads_kept() -> Iterator[None]:
    """A new thread starts from the number that was set last, which may be another scope's."""
    found = torch.get_num_threads()
    yield
    if found != torch.get_num_threads():
        torch.set_num_threads(found)


# torch has an older switch for each library and a newer one for each operation. Reading an older one raises
# if the two disagree. So both are set here, and an older one is read only once it has been made to agree.


@shared
def _precisions_kept() -> Iterator[None]:
    onednn = BACKENDS.mkldnn
    with _in_float32(BACKENDS.cuda.matmul, onednn.matmul, onednn.conv, onednn.rnn):
        found = torch.get_float32_matmul_precision()
        yield
        torch.set_float32_matmul_precision(found)


@shared
def _cudnn_in_float32() -> Iterator[None]:
    cudnn = BACKENDS.cudnn
    with _in_float32(cudnn.conv, cudnn.rnn):
        try:
            found = cudnn.allow_tf32
        except RuntimeError:
            found = True
        cudnn.allow_tf32 = False
        cudnn.conv.fp32_precision = cudnn.rnn.fp32_precision = "ieee"
        yield
        cudnn.allow_tf32 = found


@contextmanager
def _in_float32(*operations: Any) -> Iterator[None]:
    found = [operation.fp32_precision for operation in operations]
    for operation in operations:
        operation.fp32_precision = "ieee"
    yield
    for operation, precision in zip(operations, found, strict=True):
        operation.fp32_precision = "none"  # if it inherited its value, it must go on inheriting
        if operation.fp32_precision != precision:
            operation.fp32_precision = precision


def _use_wide_products() -> None:
    """Send float32 products to oneDNN, which uses AVX-512 on AMD processors, where MKL is half as fast.

    torch's only way there is to permit bfloat16 inside a product. oneDNN takes that up only with AMX,
    so such processors are left out, and the permission is withdrawn if a probe loses any bit.
    It would also permit TF32 on a GPU, so it is not for a process that uses one.
    """
    capabilities = torch.cpu.get_capabilities()
    if torch.backends.cpu.get_cpu_capability() == "AVX512" and not capabilities.get("amx_tile", True):
        torch.set_float32_matmul_precision("medium")
        probe = torch.full((2, 64, 64), 1 + 2.0**-23, dtype=torch.float32, device=CPU)
        identity = torch.eye(64, dtype=torch.float32, device=CPU).repeat(2, 1, 1)
        if not torch.equal(probe @ identity, probe):
            torch.set_float32_matmul_precision("highest")


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Adam's moments for dead units decay into denormals, on which a CPU is many times slower."""
    found = sys.float_info.min / 2 == 0
    _flush_denormals(True)
    try:
        yield
    finally:
        _flush_denormals(found)


def _flush_denormals(flush: bool) -> None:
    torch.set_flush_denormal(flush)
    # That holds for this thread alone. OpenMP's threads copy it when they start, so they must start anew.
    if torch.get_num_threads() > 1:  # a user's fork keeps to one, and would wait for its parent's for ever
        end_openmp_threads()


def end_openmp_threads() -> None:
    """torch starts new ones when it next needs them."""
    if end_threads := getattr(ctypes.CDLL(torch._C.__file__), "omp_pause_resource_all", None):
        end_threads(OMP_PAUSE_SOFT)
