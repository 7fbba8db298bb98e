import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aebench.nets.streams import Stream, Streams

KEYS = st.lists(st.tuples(st.integers(0, 2), st.none() | st.integers(0, 1)), min_size=1, max_size=5)
SHAPES = st.sampled_from([(1,), (3, 2), (50, 100), (20_000,)])  # many, few and single steps to a block


def draws(streams, shape, steps=7):
    return torch.stack([streams.normal("noise", shape) for _ in range(steps)], 1)


@given(KEYS, SHAPES)
def test_a_members_draws_depend_on_its_key_alone(keys, shape):
    stack = Streams(keys)
    stack.uniform("another stream", shape)
    together, weights = draws(stack, shape), stack.initial("weight", shape, 1.0)
    for member, key in enumerate(keys):
        assert torch.equal(together[member], draws(Streams([key]), shape)[0])
        assert torch.equal(weights[member], Streams([key]).initial("weight", shape, 1.0)[0])
        assert torch.equal(together[member], together[0]) == (key == keys[0])


@given(SHAPES, st.integers(1, 6))
def test_the_counts_are_all_that_resuming_and_shedding_need(shape, done):
    whole, first, resumed = (Streams([0, 1, 2]) for _ in range(3))
    draws(first, shape, done)
    resumed.counts = first.counts.copy()
    wanted = draws(whole, shape)[[0, 2], done:]
    for streams in (first, resumed):
        streams.select([0, 2])
        assert torch.equal(draws(streams, shape, 7 - done), wanted)


def test_no_draw_repeats_across_steps_names_or_scopes():
    one, other = Streams([0]), Streams([0], scope="other")
    pairs = [(one, "a"), (one, "b"), (other, "a")]
    found = torch.cat([streams.normal(name, (4,)) for streams, name in pairs for _ in range(200)])
    assert len(found.unique(dim=0)) == 600


def test_distributions():
    streams = Streams([0])
    for draw, mean, deviation in (
        (streams.normal("a", (40_000,)), 0, 1),
        (streams.uniform("a", (40_000,)), 0.5, 12**-0.5),
        (streams.initial("a", (40_000,), 2.0), 0, 2 / 3**0.5),
    ):
        assert (draw.mean().item(), draw.std().item()) == pytest.approx((mean, deviation), abs=0.02)


def test_drawing_ahead_gives_the_draws_that_steps_would_make():
    keys, shape = [0, 1, 0], (50, 100)  # three draws a block
    stepwise, early = Streams(keys), Streams(keys)
    wanted = torch.stack([stepwise.normal("noise", shape) for _ in range(9)], 1)
    stream = Stream(early, torch.Tensor.normal_, "noise", shape)
    found = torch.cat([early.ahead(stream, count) for count in (1, 7, 1)], 1)
    assert torch.equal(found[early.index], wanted) and early.counts == stepwise.counts
