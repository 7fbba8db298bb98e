"""A user's method that meets with a fault when the environment says so, and logs each epoch it trains."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import torch

from aebench.methods.base import CPAAutoencoder, PerMember


class Signalling:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)


class Moody(CPAAutoencoder):
    def __init__(self, net, lam: PerMember, noise: PerMember, mood):
        super().__init__(net)
        self.lam, self.noise, self.mood = self.per_member(lam), self.per_member(noise), mood

    def corrupt(self, x):
        return x + self.noise.unsqueeze(-1) * self.random.uniform("noise", x.shape[1:])

    def penalty(self, x):
        return self.lam * self.encoder_slope(x).norm2()

    def on_train_epoch_start(self):
        with open("epochs", "a") as log:
            print(self.mood, len(self.lam), os.getpid(), file=log)
        fault = (
            os.environ.get("FAULT")
            if str(self.mood) in os.environ.get("MOOD", str(self.mood)).split(",")
            else None
        )
        if fault == "raise" and self.progress >= float(os.environ.get("AT", 0)):
            raise RuntimeError("in a bad mood")
        if fault == "assert":
            torch._assert_async(torch.tensor(False))
        if fault == "signal in a destructor":
            Signalling()
        if fault == "signal in a bare except":
            with suppress(BaseException):
                signal.raise_signal(signal.SIGTERM)
        if fault and fault.startswith("signal"):
            os.environ["FAULT"], fault = "", "wait"
        if fault == "memory" and len(self.lam) > int(os.environ["FITS"]):
            raise torch.OutOfMemoryError("CUDA out of memory")
        if fault == "die" or (fault == "die once" and not Path("died").exists()):
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "wait" and self.progress >= float(os.environ.get("AT", 0)):
            Path(f"waiting-{os.getpid()}").touch()
            while not Path("go").exists():
                time.sleep(0.01)
