"""Prints the partition times that are quoted in docs/guides/geometry.md. It is not a test."""

import time
from contextlib import suppress

import torch

from aebench.cpa.partition import Plane, TooManyRegions, partition
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams

# A row's shape, the network, and half the side of a window with about 10,000 regions.
CASES = [
    ((128,), {"encoder": [128, 64]}, 3.3),
    ((784,), {"encoder": [1024, 512]}, 1.25),
    ((1, 28, 28), {"channels": [8, 16]}, 0.17735),
]

if __name__ == "__main__":
    torch.set_num_threads(1)
    for shape, options, reach in CASES:
        torch.manual_seed(0)
        net = build_autoencoder(Streams([0]), shape, latent=10, **options).double()
        plane = Plane.through(torch.rand(3, net.features).double())
        for half in reach, 30:
            began, regions = time.process_time(), "refused"
            with suppress(TooManyRegions):
                regions = len(partition([net.encoder, net.decoder], plane, [(-half, half)] * 2))
            print(shape, options, regions, f"{time.process_time() - began:.1f} s")
