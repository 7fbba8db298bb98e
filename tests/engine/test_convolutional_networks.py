"""Whole convolutional networks, replayed against eager."""

from pathlib import Path

import pytest
import torch
from methods.oracles import NETS, subject

from aebench.engine import library
from aebench.engine.replay import choose
from aebench.sweep.single import single_trial
from aebench.testing import replaying
from aebench.testing.fixture import Candidate

pytestmark = pytest.mark.skipif(not library.best(), reason="the kernels are not built")


def replay_of(of):
    trio = of.trio(torch.float32)
    return choose(trio.method, trio.batch, "auto", {}, cuda=False)[0].recording


@pytest.mark.parametrize("method", ["dae", "cae"])
@pytest.mark.parametrize("net", ["conv_series", "conv_image"])
def test_our_own_run_wholly_in_the_kernels(method, net):
    of = subject(method, NETS[net])
    assert not replay_of(of).runner.in_torch
    replaying.replay_equals_eager(of)


def test_so_does_a_users_with_batch_norm():
    of = Candidate(
        single_trial("dae", {}, {"net": "strided"}, Path(__file__).parents[2] / "benchmarks"), (2, 32)
    )
    assert not replay_of(of).runner.in_torch
    replaying.replay_equals_eager(of)
