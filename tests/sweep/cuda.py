"""CUDA's answers, on a machine that has none. Tensors that are sent to a card stay on the CPU."""

import json
import os
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import torch
from filelock import FileLock, Timeout
from torch.overrides import TorchFunctionMode

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040).\nPlease update it."
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device\nSearch for `cudaError`."
NO_GRAPHS = "CUDA error: operation not permitted when stream is capturing"  # tests/engine has cards that can
TAKEN = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
ASSERTED = "CUDA error: device-side assert triggered"
ROOMY = 1 << 30


class Cards(TorchFunctionMode):
    """Ampere cards, each given as its free bytes or as "no kernels". What they are used for is logged."""

    def __init__(self, cards, old_driver, exclusive):
        super().__init__()
        self.locks = [FileLock(f"card{card}.lock") for card in range(len(cards) * exclusive)]
        self.asserted = False
        self.cards, self.old_driver, self.current, self.logged = cards, old_driver, 0, set()

    def log(self, event, card, **more):
        line = json.dumps({"event": event, "process": os.getpid(), "card": card, **more})
        if line not in self.logged:
            self.logged.add(line)
            with open("cuda.log", "a") as log:
                print(line, file=log)

    def start(self):
        if self.old_driver:
            raise RuntimeError(OLD_DRIVER)

    def open(self, device=None):
        self.start()
        card = device if isinstance(device, int) else getattr(device, "index", None)
        card = self.current if card is None else card
        if self.locks and not self.locks[card].is_locked:
            try:
                self.locks[card].acquire(blocking=False)
            except Timeout:
                raise torch.AcceleratorError(TAKEN) from None
        if self.asserted:
            raise torch.AcceleratorError(ASSERTED)
        self.log("context", card)
        return card

    def select(self, device):
        previous, self.current = self.current, self.open(device)
        return previous

    def leave(self, card):
        self.current = card  # this opens no context

    def properties(self, device=None):
        self.start()
        return SimpleNamespace(name="Simulated A100", major=8, minor=0)

    def on_host(self, value):
        if not (isinstance(value, torch.device) and value.type == "cuda"):
            return value
        if self.cards[self.open(value)] == "no kernels":
            raise torch.AcceleratorError(NO_KERNELS)
        return torch.device("cpu")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if name == "_assert_async" and not args[0]:  # the process can never use a card again
            self.asserted = True
            raise torch.AcceleratorError(ASSERTED)
        if name in ("bmm", "baddbmm", "conv1d", "conv2d") and self.logged:
            backend = torch.backends.cudnn.conv if "conv" in name else torch.backends.cuda.matmul
            self.log("conv" if "conv" in name else "product", self.current, precision=backend.fp32_precision)
        options = {key: self.on_host(value) for key, value in (kwargs or {}).items()}
        return function(*map(self.on_host, args), **options)

    def install(self):
        cuda, generator = torch.cuda, torch.Generator
        cuda._is_compiled = lambda: True
        cuda._device_count_nvml = lambda: len(self.cards)  # NVML counts cards that CUDA cannot use
        torch._C._cuda_getDeviceCount = lambda: 0 if self.old_driver else len(self.cards)
        torch._C._cuda_clearCublasWorkspaces = lambda: None
        cuda._lazy_init = self.start
        cuda._exchange_device = cuda.set_device = self.select
        cuda._maybe_exchange_device = self.leave
        cuda.current_device = lambda: self.current
        cuda.get_device_properties = self.properties
        cuda.mem_get_info = lambda device=None: (self.cards[self.open(device)], 80 << 30)
        cuda.get_rng_state_all = lambda: self.start() or []
        cuda.empty_cache = lambda: self.asserted and self.open()
        cuda.is_current_stream_capturing = lambda: False
        index_of = cuda._get_device_index
        cuda._get_device_index = lambda d, **options: (
            self.current if str(d) == "cpu" else index_of(d, **options)
        )
        cuda.Stream = cuda.current_stream = cuda.CUDAGraph = Mock
        cuda.stream, cuda.graph = nullcontext, Mock(side_effect=RuntimeError(NO_GRAPHS))
        cards = self

        class Generator(generator):
            def __new__(cls, device="cpu"):
                return generator(cards.on_host(device))

        torch.Generator = Generator
        self.__enter__()


def events(folder, kind):
    log = folder / "cuda.log"
    lines = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    return [line for line in lines if line["event"] == kind]
