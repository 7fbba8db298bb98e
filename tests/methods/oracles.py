"""Brute force, one member and one row at a time, from nothing but the networks' forward pass and autograd."""

from contextlib import contextmanager
from importlib.resources import files

import torch
import yaml

from aebench.sweep.single import single_trial
from aebench.testing.fixture import Candidate

CONFIGS = {
    file.name.removesuffix(".yaml"): yaml.safe_load(file.read_text())
    for file in sorted((files("aebench.conf") / "model").iterdir(), key=str)
    if file.name.endswith(".yaml")
}
NETWORKS = [
    name
    for name, config in CONFIGS.items()
    if config.get("uses") not in ([], ["net"]) and ".references." not in config["_target_"]
]

SERIES, IMAGE, TABLE = (1, 10), (1, 5, 4), (10,)
ONE_LAYER = {"encoder": [], "code_activation": True, "tied": True}
PIECEWISE = {
    "relu": {"encoder": [8, 7]},
    "leaky_relu": {"activation": "leaky_relu"},
    "abs": {"activation": "abs", "decoder": [6, 4]},
    "tied": {"encoder": [8, 7], "tied": True},
    "linear_path": {"linear_path": True},
    "tied_linear_path": {"linear_path": True, "tied": True},
    "sigmoid_output": {"output": "sigmoid"},
    "one_layer_relu": ONE_LAYER,
    "conv_series": {"channels": [2, 3], "encoder": []},
    "conv_image": {"channels": [2], "tied": True, "shape": IMAGE},
    "conv_linear_path": {"channels": [2], "linear_path": True, "encoder": []},
    "wide": {"encoder": [4], "shape": (1, 60)},  # where norms go through the Gram matrix
}
NETS = PIECEWISE | {
    "sigmoid": {"activation": "sigmoid"},
    "tanh": {"activation": "tanh", "encoder": [8, 7], "code_activation": True},
    "one_layer_sigmoid": ONE_LAYER | {"activation": "sigmoid", "output": "sigmoid"},
    "linear": {"encoder": []},
    "gelu": {"activation": "gelu"},
    "silu": {"activation": "silu", "code_activation": True},
}


def subject(method, net=None, **settings):
    net = {"encoder": [7], "latent": 3, "shape": SERIES} | (net or {})
    shape = net.pop("shape")
    return Candidate(single_trial(method, settings, {f"net.{k}": v for k, v in net.items()}, None), shape)


def specimen(method, net=None, **settings):
    return subject(method, net, **settings).stack()


def on_row(function):
    return lambda row: function(row[None, None])[0, 0]


def jacobian(function, row):
    """(output, input), differentiable."""
    return torch.autograd.functional.jacobian(on_row(function), row, create_graph=True, vectorize=True)


def reconstruction(net, code, x):
    """L(x, g(code)) of each row."""
    rebuilt = net.decode(code)
    if net.sigmoid_output:
        return -(x * rebuilt.log() + (1 - x) * (1 - rebuilt).log()).sum(-1)
    return ((rebuilt - x) ** 2).sum(-1)


@contextmanager
def recorded(random):
    """Collects the draws that a method makes, in order."""
    draws, draw = [], random._next
    random._next = lambda *arguments: draws.append(draw(*arguments)) or draws[-1]
    try:
        yield draws
    finally:
        del random._next


def assert_agrees(one, function, oracle, rtol=1e-8):
    """`function(x)` against `oracle(x, *the draws that it made)`, in value and in gradient."""
    x = one.batch.x
    with recorded(one.method.random) as draws:
        found = function(x)
    wanted = oracle(x, *draws)
    torch.testing.assert_close(found.flatten(), wanted.flatten(), rtol=rtol, atol=rtol / 10)
    gradient = one.gradient(found.reshape(1, -1))
    torch.testing.assert_close(gradient, one.gradient(wanted.reshape(1, -1)), rtol=rtol, atol=rtol)
    return gradient
