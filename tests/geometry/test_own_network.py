"""`aebench.geometry` on a user's own layers, against autograd and bisection."""

import re
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from torch import nn

from aebench import UserError, geometry
from aebench.cpa.convert import CONVERTERS

PAGE = (Path(__file__).parents[2] / "docs/guides/geometry.md").read_text(encoding="utf-8")


def networks():
    torch.manual_seed(0)
    relu, seq = nn.ReLU(inplace=True), nn.Sequential
    found = {
        "encoder": (
            (6,),
            seq(nn.Linear(6, 9), relu, seq(nn.Linear(9, 7, bias=False), relu), nn.Linear(7, 2)),
        ),
        "decoder": ((2,), seq(nn.Linear(2, 9), nn.BatchNorm1d(9), nn.LeakyReLU(0.2), nn.Linear(9, 12))),
        "abs": ((3,), seq(nn.LeakyReLU(-1.0), nn.Dropout(), nn.Identity(), nn.Linear(3, 3), relu)),
        "series": (
            (2, 11),
            seq(nn.Conv1d(2, 3, 4, 2, 1), nn.MaxPool1d(3, 1), relu, nn.Conv1d(3, 2, 3, padding="same")),
        ),
        "image": (
            (2, 6, 5),
            seq(
                *(nn.Conv2d(2, 2, (3, 2), padding=(1, 0)), relu, nn.BatchNorm2d(2)),
                *(nn.MaxPool2d((2, 3), ceil_mode=True), nn.Flatten(), nn.Linear(12, 3)),
            ),
        ),
        "upsampling": (
            (3,),
            seq(
                *(nn.Linear(3, 12), relu, nn.Unflatten(1, (2, 2, 3)), nn.Upsample(size=(5, 4))),
                *(nn.Conv2d(2, 2, 2, padding="valid", bias=False), nn.MaxPool2d(2, 1)),
            ),
        ),
    }
    for shape, net in found.values():
        net(3 * torch.randn(20, *shape) + 1)  # gives the batch norms statistics of their own
        net.eval()
    return found


NETWORKS = networks()


def tangent_map(net, row):
    net = deepcopy(net).double()
    a = torch.func.jacrev(lambda x: net(x[None].clone()).flatten())(row).detach().flatten(1)
    return a, net(row[None].clone()).detach().flatten() - a @ row.flatten()


def rows(count, shape, seed=1):
    return torch.randn(count, *shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_affine_map_is_autograds_and_the_network_is_left_alone(name):
    shape, net = NETWORKS[name]
    x, before = rows(4, shape), deepcopy(net.state_dict())
    wanted = [torch.stack(part) for part in zip(*(tangent_map(net, row) for row in x), strict=True)]
    torch.testing.assert_close(list(geometry.affine_map(net, x.numpy())), wanted)
    torch.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_neighbour_is_the_one_that_bisection_finds(name):
    shape, net = NETWORKS[name]
    net, x, directions = deepcopy(net).double(), rows(12, shape), rows(12, shape, seed=2)

    def pattern(row):
        found, y = [], row[None].clone()
        for layer in (leaf for top in net for leaf in (top if isinstance(top, nn.Sequential) else [top])):
            if isinstance(layer, nn.ReLU | nn.LeakyReLU):
                found.append(y.flatten() > 0)
            elif isinstance(layer, nn.MaxPool1d | nn.MaxPool2d):
                pool = deepcopy(layer)
                pool.return_indices = True
                found.append(pool(y)[1].flatten())
            y = layer(y)
        return torch.cat(found)

    found = geometry.neighbour(net, x, directions)
    for row, direction, distance, a, b in zip(x, directions, *found, strict=True):
        here, low, high = pattern(row), 0.0, 1e3
        if torch.equal(pattern(row + high * direction), here):
            assert distance == torch.inf
            torch.testing.assert_close((a, b), tangent_map(net, row))
            continue
        for _ in range(40):  # a region is convex, so the ray leaves it once
            middle = (low + high) / 2
            low, high = (
                (middle, high) if torch.equal(pattern(row + middle * direction), here) else (low, middle)
            )
        assert float(distance) == pytest.approx(high, abs=1e-8)
        torch.testing.assert_close((a, b), tangent_map(net, row + (high + 1e-8) * direction))
        assert torch.linalg.matrix_rank(a - tangent_map(net, row)[0], atol=1e-9) <= 1


def test_a_unit_that_wakes_wins_its_pooling_window_and_a_still_ray_stays():
    net = nn.Sequential(nn.ReLU(), nn.MaxPool1d(2))
    found = geometry.neighbour(net, [[[-5.0, -1.0]]] * 2, [[[0.0, 2.0]], [[0.0, 0.0]]])
    assert found.distance.tolist() == [0.5, torch.inf]
    assert found.a.tolist() == [[[0, 1]], [[0, 0]]]


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Doubled(nn.ReLU):
    def forward(self, x):
        return 2 * x.relu()


def hooked():
    layer = nn.ReLU()
    layer.register_forward_hook(lambda module, inputs, output: output + 1)
    return layer


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (nn.GELU(), r"Layer 1 \(GELU\) is not supported.*Linear, Conv1d"),
        (nn.Sequential(nn.ReLU(), nn.Tanh()), r"Layer 1.1 \(Tanh\)"),
        (Residual(nn.ReLU()), r"\(Residual\)"),
        (Doubled(), r"\(Doubled\)"),
        (hooked(), "forward hook"),
        (nn.Dropout(), r"\(Dropout\).*eval\(\)"),
        (nn.BatchNorm1d(2), r"\(BatchNorm1d\).*eval\(\)"),
        (nn.BatchNorm1d(2, track_running_stats=False).eval(), "track_running_stats"),
        (nn.Conv1d(2, 2, 2, dilation=2), r"\(Conv1d\).*dilation=1"),
        (nn.Conv1d(3, 2, 2), r"\(Conv1d\).*cannot take rows of shape \(2, 6\)"),
        (nn.MaxPool1d(2, padding=1), "padding=0"),
        (nn.MaxPool1d(2, return_indices=True), "one tensor"),
        (nn.MaxPool2d((1, 2)), r"\(channel, height, width\)"),
        (nn.Upsample(scale_factor=2, mode="linear"), "nearest"),
        (nn.LeakyReLU(2.0), "below 1"),
        (nn.Linear(6, 2), r"nn.Flatten\(\)"),
    ],
)
def test_any_other_layer_is_refused_by_name(layer, message):
    with pytest.raises(UserError, match=message):
        geometry.affine_map(nn.Sequential(nn.ReLU(), layer), rows(1, (2, 6)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: geometry.affine_map(torch.relu, rows(1, (2,))), "nn.Sequential"),
        (lambda net: geometry.affine_map(net, [1.0, 2.0]), "first axis"),
        (lambda net: geometry.affine_map(net, [[1.0, torch.nan]]), "not finite"),
        (lambda net: geometry.neighbour(net, rows(2, (2,)), rows(1, (2,))), "shape of x"),
        (lambda net: geometry.partition(net), "Give a window"),
        (lambda net: geometry.partition(net, (0, 1)), "left, right"),
        (lambda net: geometry.partition(net, ((1, 0), (0, 1))), "ascending"),
        (lambda net: geometry.partition(net, ((0, 1), (0, 1)), limit=0), "limit"),
        (lambda net: geometry.partition(net, through=rows(2, (2,))), "three rows"),
        (lambda net: geometry.partition(net, through=[[0, 0], [1, 1], [3, 3]]), "one line"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(UserError, match=message):
        call(NETWORKS["decoder"][1])


def test_the_page_lists_every_layer_and_its_example_runs():
    assert all(f"`{kind.__name__}`" in PAGE for kind in CONVERTERS)
    variables = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], variables)
    assert float(variables["regions"].areas.sum()) == pytest.approx(4)
