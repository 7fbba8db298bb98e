"""The CUDA graph's step on a CPU. A stand-in for CUDA replays operations on the tensors that it saw."""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
import torch
from methods.oracles import NETS, NETWORKS, subject
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from aebench.engine import replay
from aebench.engine.replay import choose
from aebench.testing.device import WAITING


class Graph(TorchDispatchMode):
    """Like CUDA's, it keeps addresses and numbers, reruns no Python, and changes nothing in capturing."""

    def __init__(self):
        super().__init__()
        self.operations, self.saved = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        assert func.overloadpacket.__name__ not in WAITING, f"{func} reads back to the host"
        assert torch.Tag.nondeterministic_seeded not in func.tags
        fixed = torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs))
        tensors = [leaf for leaf in tree_leaves(fixed) if isinstance(leaf, torch.Tensor)]
        if func._schema.is_mutable:
            self.saved += [(tensor.untyped_storage(), tensor.untyped_storage().clone()) for tensor in tensors]
        result = func(*args, **kwargs)
        given = {tensor.untyped_storage().data_ptr() for tensor in tensors}
        made = [
            t.detach() if t is not None and t.untyped_storage().data_ptr() not in given else None
            for t in tree_leaves(result)
        ]
        if torch.Tag.inplace_view not in func.tags:
            self.operations.append((func, *fixed, made))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, made in self.operations:
            for place, result in zip(made, tree_leaves(func(*args, **kwargs)), strict=True):
                if place is not None:
                    place.copy_(result)


@pytest.fixture
def captures(monkeypatch):
    graphs = []

    @contextmanager
    def capturing(graph, **_):
        graphs.append(graph)
        with graph:
            yield
        for storage, before in reversed(graph.saved):
            storage.copy_(before)

    stand_ins = {"CUDAGraph": Graph, "graph": capturing, "Stream": Mock, "current_stream": Mock}
    for name, stand_in in (stand_ins | {"stream": nullcontext, "device": nullcontext}).items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    return graphs


def trained(of, engine, optimizer="adam"):
    """Three epochs at falling rates. A member leaves before the last."""
    trio = of.trio()
    method, loader = trio.method, trio.data.loader
    method.use_optimizer([0.003, 0.003, 0.001], optimizer, weight_decay=0.1)
    graph, words = choose(method, trio.batch, engine, {}, cuda=True)
    assert engine == "eager" or words == "replayed as a CUDA graph"
    for loader.epoch in range(3):
        if loader.epoch == 2:
            trio.keep([0, 2]), method.optimizer.keep([0, 2]), loader.select([0, 2])
        method.epoch_log.take()
        method.optimizer.factor = 1 / (1 + loader.epoch)
        trio.begin_epoch(loader.epoch / 3)
        if graph:
            graph.train_epoch(loader)
        else:
            for batch in loader:
                method.training_step(batch)
    return trio.state() | {"loss": trio.mean_loss()}


@pytest.mark.parametrize("method", [name for name in NETWORKS if name != "mlp"])
def test_a_captured_step_equals_the_eager_one(captures, method):
    of = subject(method, NETS["relu"])
    torch.testing.assert_close(trained(of, "auto"), trained(of, "eager"), rtol=1e-9, atol=1e-9)
    lengths = 1 + of.trio().method.mixes_rows  # a short last batch has a graph of its own
    assert len(captures) == (3 if method == "ksparse" else 2 * lengths)  # anew if a member leaves, or k falls


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_other_optimizers_convolutions_and_an_epoch_in_stretches(captures, optimizer, monkeypatch):
    monkeypatch.setattr(replay, "HELD_VALUES", 1000)
    of = subject("dae", NETS["conv_series"])
    found, wanted = trained(of, "auto", optimizer), trained(of, "eager", optimizer)
    torch.testing.assert_close(found, wanted, rtol=1e-9, atol=1e-9)


@pytest.mark.usefixtures("captures")
def test_a_failed_capture_goes_on_eagerly_with_a_notice(monkeypatch, caplog):
    monkeypatch.setattr(
        torch.cuda, "graph", Mock(side_effect=RuntimeError("operation not permitted\nadvice"))
    )
    replay.notify.cache_clear()
    of = subject("dae")
    for _ in range(2):
        torch.testing.assert_close(trained(of, "auto"), trained(of, "eager"), rtol=1e-9, atol=1e-9)
    assert caplog.text.count("could not capture it: operation not permitted") == 1
