"""All that a user's program could notice of what was done to its process."""

import gc
import logging
import os
import signal
import sys
import warnings
from contextlib import contextmanager

import torch


def _answer(question):
    try:
        return question()
    except RuntimeError:  # torch's refusal to answer, after a mix of its two kinds of switch
        return "refused"


def _precisions():
    cuda, cudnn, onednn = torch.backends.cuda, torch.backends.cudnn, torch.backends.mkldnn
    operations = (torch.backends, cuda.matmul, cudnn.conv, cudnn.rnn, onednn.matmul, onednn.conv, onednn.rnn)
    older = (torch.get_float32_matmul_precision, lambda: cuda.matmul.allow_tf32, lambda: cudnn.allow_tf32)
    return [operation.fp32_precision for operation in operations], [_answer(switch) for switch in older]


def state():
    denormals = torch.ones(1 << 20, dtype=torch.int32).view(torch.float32)  # enough for every thread
    return {
        "precisions": _precisions(),
        "threads": torch.get_num_threads(),
        "denormals": int((denormals * 2).view(torch.int32).count_nonzero()),
        "deterministic": (torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark),
        "random": torch.get_rng_state().tolist(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "folder": os.getcwd(),
        "path": list(sys.path),
        "variables": {
            name: value for name, value in os.environ.items() if "CUDA" in name or "CUBLAS" in name
        },
        "loggers": [logging.getLogger(name).level for name in ("", "pytorch_lightning", "lightning_fabric")],
        "filters": [entry for entry in warnings.filters if "lightning" in str(entry) or "CUDA" in str(entry)],
    }


@contextmanager
def unchanged():
    before, frozen = state(), gc.get_freeze_count()
    yield
    after = state()
    changes = {key: (before[key], after[key]) for key in before if before[key] != after[key]}
    assert not changes, str(changes)[:2000]
    assert gc.get_freeze_count() <= frozen
