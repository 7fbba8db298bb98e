"""The per-member optimizer against one torch optimizer a member."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from aebench.nets.optimizer import MemberOptimizer

SHAPES = [(3, 5), (5,), (2, 1, 3, 3)]
RATES = st.lists(st.sampled_from([0.001, 0.1]), min_size=1, max_size=4)
NAMES = st.sampled_from(["adam", "adamw", "sgd"])
FACTORS = st.lists(st.floats(0, 1), min_size=1, max_size=4)
DECAY = 0.3


def tensors(members, seed):
    generator = torch.Generator().manual_seed(seed)
    return [torch.randn(members, *shape, generator=generator, dtype=torch.float64) for shape in SHAPES]


def alone(member, members, name, rate, momentum, factors):
    weights = [tensor[member].clone() for tensor in tensors(members, 0)]
    optimizer = torch.optim.Adam(weights, betas=(momentum, 0.999))
    if name == "adamw":
        optimizer = torch.optim.AdamW(weights, betas=(momentum, 0.999), weight_decay=DECAY)
    if name == "sgd":
        optimizer = torch.optim.SGD(weights, momentum=momentum)
    for step, factor in enumerate(factors, 1):
        optimizer.param_groups[0]["lr"] = rate * factor
        for weight, gradient in zip(weights, tensors(members, step), strict=True):
            weight.grad = gradient[member]
        optimizer.step()
    return weights


@given(RATES, NAMES, st.sampled_from([0.0, 0.5, 0.9]), FACTORS, st.booleans())
def test_each_member_moves_as_under_torchs_own_optimizer(rates, name, momentum, factors, as_tensor):
    weights = [torch.nn.Parameter(tensor) for tensor in tensors(len(rates), 0)]
    optimizer = MemberOptimizer(weights, rates, name, momentum, DECAY)
    for step, optimizer.factor in enumerate(factors, 1):
        first, *rest = tensors(len(rates), step)
        current = torch.tensor(optimizer.current_rates(), dtype=torch.float64) if as_tensor else None
        optimizer.descend([first.mT.contiguous().mT, *rest], 1.0, current)  # a tied matrix comes transposed
    for member, rate in enumerate(rates):
        wanted = alone(member, len(rates), name, rate, momentum, factors)
        torch.testing.assert_close([weight[member] for weight in weights], wanted, rtol=1e-7, atol=1e-8)


@given(NAMES)
def test_a_members_nan_stays_its_own_and_a_weight_with_no_gradient_stays_put(name):
    weights = [torch.nn.Parameter(tensor) for tensor in tensors(3, 0)]
    optimizer = MemberOptimizer(weights, [0.1] * 3, name, weight_decay=DECAY)
    gradients = tensors(3, 1)
    gradients[0][1] = torch.nan
    optimizer.descend([*gradients[:2], None])
    assert weights[0][1].isnan().all() and torch.equal(weights[2], tensors(3, 0)[2])
    for member in (0, 2):
        torch.testing.assert_close(weights[0][member], alone(member, 3, name, 0.1, 0.9, [1])[0])
