"""How much memory there is to train in."""

import psutil
import torch


def free_memory(cuda: bool) -> int:
    """Bytes free on the host, or on the fullest GPU."""
    if cuda:
        return min(torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count()))
    return psutil.virtual_memory().available
