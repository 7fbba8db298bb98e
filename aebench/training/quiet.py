"""Lightning, without its chatter and without its lasting changes to the process."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch

from aebench.process import shared

LIBRARIES = ("pytorch_lightning", "lightning_fabric")
NVML_CHECK = "PYTORCH_NVML_BASED_CUDA_CHECK"
VARIABLES = (NVML_CHECK, "CUDA_DEVICE_ORDER", "CUBLAS_WORKSPACE_CONFIG")  # Lightning sets them all


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Build and run a Trainer inside this. Any number of threads may do so at once."""
    with _silenced(), _settings_kept():
        try:
            yield
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning would end the caller's program
                raise stop.__context__ from None
            raise


@shared
def _silenced() -> Iterator[None]:
    with ExitStack() as restore:
        for logger in map(logging.getLogger, LIBRARIES):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        restore.enter_context(_ignoring(module="|".join(LIBRARIES)))
        restore.enter_context(_ignoring(message="CUDA initialization"))  # the choice of device has said so
        yield


@contextmanager
def _ignoring(message: str = "", module: str = "") -> Iterator[None]:
    """`catch_warnings` swaps the whole list of filters, and so undoes what other threads do meanwhile."""
    warnings.filterwarnings("ignore", message=message, module=module)
    filters, ours = warnings.filters, warnings.filters[0]
    yield
    for holder in (filters, warnings.filters):
        with suppress(ValueError):
            holder.remove(ours)  # type: ignore[attr-defined]


@shared
def _settings_kept() -> Iterator[None]:
    variables = {name: os.environ[name] for name in VARIABLES if name in os.environ}
    benchmark = torch.backends.cudnn.benchmark
    deterministic = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    # Even on the CPU, a fit reads the random state of every GPU that is "available". By NVML's account that
    # includes one whose driver is too old, and the reading raises. So CUDA itself is to be asked.
    os.environ.pop(NVML_CHECK, None)
    yield
    for name in VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(variables)
    torch.backends.cudnn.benchmark = benchmark
    if deterministic != torch.are_deterministic_algorithms_enabled():  # the call imports the compiler
        torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
