"""CUDA against the CPU, in float64."""

import pytest
import torch
from methods.oracles import NETS, NETWORKS, subject
from training.trials import CLASSIFY, assert_same, clusters, loaded, plan, save, train

from aebench.nets.streams import Streams
from aebench.training.loop import Runtime

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda", 0)
REGULARIZERS = [name for name in NETWORKS if name != "mlp"]


@pytest.fixture
def data(tmp_path):
    return save(tmp_path / "rows.npz", *clusters()) + " data.kind=series"


@pytest.fixture
def same_noise(monkeypatch):
    """CUDA's generator gives other numbers than the CPU's, so take the CPU's on both."""
    fill = Streams._fill
    monkeypatch.setattr(
        Streams, "_fill", lambda self, *what: fill(self, *what[:-1], torch.device("cpu")).to(what[-1])
    )


@pytest.mark.usefixtures("same_noise")
@pytest.mark.parametrize(
    "overrides",
    [
        *(f"model={name}" for name in REGULARIZERS),
        "model=lie2 net.linear_path=true model.generators=structured",
        "model=cae net=conv net.channels=[2]",
        f"{CLASSIFY} model=ddae_sep",
        f"{CLASSIFY} model=cae optimizer.name=sgd probe=true",
    ],
)
def test_a_stack_gives_the_cpus_results(data, overrides):
    trials = plan(data, f"{overrides} seed=0,1 optimizer.lr=0.003,0.03 patience=1")
    for found, wanted in zip(train(trials, Runtime(CUDA)), train(trials), strict=True):
        assert_same(found, wanted, tolerance=1e-5)


def test_with_cudas_own_noise_a_member_equals_its_trial_alone_and_its_checkpoint_loads(data, tmp_path):
    trials = plan(data, "model=dae model.noise=0.1,0.5 seed=0,1")
    together = train(trials, Runtime(CUDA, tmp_path, checkpoint_seconds=0))
    resumed = train(trials, Runtime(CUDA, tmp_path))
    for trial, found, again in zip(trials, together, resumed, strict=True):
        assert_same(found, train([trial], Runtime(CUDA))[0])
        assert_same(found, again)


@pytest.mark.parametrize("net", ["relu", "conv_image"])
@pytest.mark.parametrize("method", REGULARIZERS)
def test_no_step_waits_for_the_device(method, net):
    trio = subject(method, NETS[net]).trio(torch.float32)
    trio.move(CUDA)
    trio.method.use_optimizer([0.001, 0.001, 0.002])
    trio.method.training_step(trio.batch)  # libraries may wait while they start
    torch.cuda.set_sync_debug_mode("error")
    try:
        trio.method.training_step(trio.batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trio.mean_loss().isfinite().all()


def test_a_loaded_model_moves_to_the_gpu(data):
    model, x = loaded(train(plan(data, "net=conv"))[0][1]), clusters()[0]
    wanted = model(x)
    torch.testing.assert_close(model.to(CUDA)(x), wanted.to(CUDA))


@pytest.mark.parametrize("precision", ["32-true", "64-true"])
@pytest.mark.parametrize(
    "overrides",
    [
        *(f"model={name}" for name in ("dae", "ddae_sep", "orbit", "cae_h", "ksparse")),
        "model=ae optimizer.name=sgd optimizer.schedule=cosine",
        f"{CLASSIFY} model=dae optimizer.name=adamw",
    ],
)
def test_a_graph_is_captured_and_trains_as_eager_steps_do(data, overrides, precision, monkeypatch, caplog):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    trials = plan(
        data, f"{overrides} trainer.precision={precision} seed=0,1 optimizer.lr=0.003,0.03 patience=1"
    )
    graphed = train(trials, Runtime(CUDA, engine="replay"))
    assert replays and "eagerly" not in caplog.text
    for found, wanted in zip(graphed, train(trials, Runtime(CUDA, engine="eager")), strict=True):
        assert_same(found, wanted, tolerance=1e-3)
