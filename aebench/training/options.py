"""The arguments of Lightning's Trainer that a stack takes. Each holds for one phase."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch
from pytorch_lightning.profilers import AdvancedProfiler, PyTorchProfiler, SimpleProfiler

from aebench.process import shared

CUBLAS = "CUBLAS_WORKSPACE_CONFIG"  # without it, cuBLAS has no deterministic product
PROFILERS: dict[str, Callable[[], Any]] = {
    "simple": SimpleProfiler,
    "advanced": AdvancedProfiler,
    "pytorch": lambda: PyTorchProfiler(schedule=None, export_to_chrome=False, record_module_names=False),
}


def batches_in_epoch(batches: int, options: Mapping[str, Any]) -> int:
    """As in Lightning, `limit_train_batches` is a count, or a share if it is below 1."""
    limit = options.get("limit_train_batches") or batches
    return max(1, int(min(batches, limit if limit >= 1 else limit * batches)))


@contextmanager
def trainer_options(options: Mapping[str, Any]) -> Iterator[Callable[[str], AbstractContextManager[Any]]]:
    """Gives what marks a named part of the loop for the profiler."""
    with ExitStack() as scopes:
        if options.keys() & {"deterministic", "benchmark"}:
            scopes.enter_context(_switches_kept())
            deterministic = options.get("deterministic")
            torch.backends.cudnn.benchmark = options.get("benchmark", False)
            if deterministic is not None:
                torch.use_deterministic_algorithms(bool(deterministic), warn_only=deterministic == "warn")
            if deterministic:
                os.environ.setdefault(CUBLAS, ":4096:8")
        if options.get("detect_anomaly"):
            scopes.enter_context(torch.autograd.set_detect_anomaly(True))
        if "profiler" not in options:
            yield nullcontext
            return
        profiler = PROFILERS[options["profiler"]]()
        profiler.setup("fit")
        yield profiler.profile
        print(profiler.summary(), file=sys.stderr)
        profiler.teardown("fit")


@shared
def _switches_kept() -> Iterator[None]:
    had_variable, benchmark = CUBLAS in os.environ, torch.backends.cudnn.benchmark
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    yield
    if not had_variable:
        os.environ.pop(CUBLAS, None)
    torch.backends.cudnn.benchmark = benchmark
    torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
