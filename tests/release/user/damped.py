"""A user's method. The stored study holds a fingerprint of this file's code, so leave it as it is."""

import os
import signal

from shrinkage import size

from aebench import CPAAutoencoder, PerMember


class Damped(CPAAutoencoder):
    def __init__(self, net, lam: PerMember):
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def corrupt(self, x):
        return x + 0.1 * self.random.normal("noise", x.shape[1:])

    def penalty(self, x):
        return self.lam * size(self.net.encode(x))

    def on_train_epoch_start(self):
        if self.progress >= float(os.environ.get("KILL_AT", "inf")):
            os.kill(os.getpid(), signal.SIGKILL)
        with open("progress.log", "a") as log:
            print(self.progress, file=log)
