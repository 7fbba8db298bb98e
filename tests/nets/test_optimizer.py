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


def torchs(weights, name, rate, momentum):
    if name == "sgd":
        return torch.optim.SGD(weights, rate, momentum)
    return torch.optim.AdamW(weights, rate, (momentum, 0.999), weight_decay=DECAY * (name == "adamw"))


def alone(member, members, name, rate, momentum, factors):
    weights = [tensor[member].clone() for tensor in tensors(members, 0)]
    optimizer = torchs(weights, name, rate, momentum)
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


@given(NAMES, st.lists(st.sets(st.integers(0, 2)), min_size=1, max_size=5), st.booleans())
def test_each_parameter_counts_its_own_steps_at_each_members_scale(name, reached, as_tensor):
    weights, own = tensors(2, 0), [tensor[1].clone() for tensor in tensors(2, 0)]
    optimizer = MemberOptimizer(weights, [0.01, 0.1], name, weight_decay=DECAY)
    oracle = torchs(own, name, 0.3, 0.9)
    scale = torch.tensor([[0.5], [3]], dtype=torch.float64) if as_tensor else 3
    for step, places in enumerate(reached, 1):
        gradients = [g if place in places else None for place, g in enumerate(tensors(2, step))]
        optimizer.descend(gradients, scale)
        for weight, gradient in zip(own, gradients, strict=True):
            weight.grad = None if gradient is None else gradient[1]
        oracle.step()
    torch.testing.assert_close([weight[1] for weight in weights], own, rtol=1e-7, atol=1e-7)


def test_a_checkpoint_with_one_count_for_all_parameters_goes_on_as_it_would_have():
    first, second = (MemberOptimizer(tensors(2, 0), [0.01, 0.1]) for _ in range(2))
    first.descend(tensors(2, 1)), second.descend(tensors(2, 1))
    second.resume((second.rates, second.moments, torch.tensor(1.0)))
    first.descend(tensors(2, 2)), second.descend(tensors(2, 2))
    torch.testing.assert_close(second.parameters, first.parameters, rtol=0, atol=0)
