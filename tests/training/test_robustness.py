"""robustness=true: the corruptions, the attack and the distances, against NumPy and autograd."""

import numpy as np
import pytest
import torch
from training.trials import CLASSIFY, loaded, plan, train

from aebench.cpa.distances import distances
from aebench.cpa.regions import region_code
from aebench.datamodules.base import StackDataModule
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import split
from aebench.metrics.corruptions import CorruptedLoader
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.runner.train import build_datamodule


def corrupted(x, shape, kind, strength, seeds=(0,), scaling="none"):
    """Clean and corrupted test rows of the first member, in the data's own units."""
    dataset = Dataset("d", x, None, ("table", "series", "image")[len(shape) - 1], shape, test_start=10)
    members = [(seed, None) for seed in seeds]
    module = StackDataModule(members, dataset, lambda seed, _: split(dataset, seed=seed), scaling=scaling)
    loader = CorruptedLoader(module.place(torch.device("cpu"), torch.float64))
    loader.corrupt_by(kind, strength)
    shift, scale = loader.units
    batches = list(loader.part("test"))
    return [
        (torch.cat(part, 1) * scale + shift)[0].numpy()
        for part in zip(*((b.x, b.shown) for b in batches), strict=True)
    ]


@pytest.mark.parametrize("scaling", ["none", "standard", "minmax"])
def test_noise_is_a_multiple_of_each_columns_deviation(scaling):
    x = np.random.default_rng(0).normal(size=(1500, 3)) * [1, 100, 0]
    clean, noisy = corrupted(x, (3,), "noise", 0.5, scaling=scaling)
    np.testing.assert_allclose(clean, x[10:], atol=1e-9)
    np.testing.assert_allclose((noisy - clean).std(0), 0.5 * clean.std(0), rtol=0.06, atol=1e-12)


def test_masks_hide_their_share_and_a_stronger_one_hides_more_of_the_same():
    x = np.random.default_rng(0).random((300, 40)) + 1
    weak, strong = (corrupted(x, (40,), "masking", share)[1] == 0 for share in (0.1, 0.5))
    assert weak.mean() == pytest.approx(0.1, abs=0.01) and strong.mean() == pytest.approx(0.5, abs=0.02)
    assert strong[weak].all()


@pytest.mark.parametrize("kind", ["shift", "warp"])
@pytest.mark.parametrize("shape", [(2, 101), (2, 41, 31)])
def test_a_ramp_shows_how_far_its_points_have_moved(kind, shape):
    ramps = np.meshgrid(*(np.linspace(0, 1, side) for side in shape[1:]), indexing="ij")
    x = np.tile(np.stack([ramps[0], ramps[-1]]).ravel(), (40, 1))
    clean, moved = corrupted(x, shape, kind, 0.02, scaling="global")
    steps = (moved - clean).reshape(-1, *shape)[:, : len(shape) - 1]
    np.testing.assert_allclose(np.sqrt(np.square(steps).sum(1).reshape(30, -1).mean(1)), 0.02, rtol=0.04)
    middle = steps[..., 10:-10] if len(shape) == 2 else steps[..., 5:-5, 5:-5]
    assert (middle.reshape(30, len(shape) - 1, -1).std(-1).max() < 1e-6) == (kind == "shift")


def test_a_rows_draw_does_not_depend_on_the_stack_or_its_batches():
    x = np.random.default_rng(0).random((1000, 300))
    alone, among = (corrupted(x, (1, 300), "noise", 1.0, seeds)[1] for seeds in ((0,), (0, 1, 2, 0)))
    np.testing.assert_array_equal(alone, among)


def test_a_corrupted_row_is_scored_against_the_clean_one(data):
    trials = plan(data, "model=dae robustness=true")
    ((record, weights),), ((plain, _),) = train(trials), train(plan(data, "model=dae"))
    assert (record.id, record.test_error, record.best_epoch) == (plain.id, plain.test_error, plain.best_epoch)
    loader = CorruptedLoader(build_datamodule(trials).place(torch.device("cpu"), torch.float64))
    loader.corrupt_by("noise", 0.5)
    (batch,), (shift, scale) = loader.part("test"), loader.units
    clean, noisy = ((rows * scale + shift)[0] for rows in (batch.x, batch.shown))
    curves = record.robustness["curves"]
    assert curves["noise"]["scores"][1] == pytest.approx(
        (loaded(weights)(noisy) - clean).square().mean().item(), rel=1e-4
    )
    assert list(curves) == ["noise", "masking"] and record.robustness["trained_on"] == ["noise"]
    assert record.metrics["test_corrupted"] == pytest.approx(np.mean([c["scores"] for c in curves.values()]))


def test_the_attack_on_a_nearly_linear_classifier_is_the_worst_case(data):
    """With two classes and one region, the worst point is a corner of the box, known in closed form."""
    trials = plan(
        data, f"{CLASSIFY} model=mlp robustness=true net.encoder=[] net.activation=tanh trainer.max_epochs=3"
    )
    ((record, weights),), module = train(trials), build_datamodule(trials)
    test = module.splits[0, None][0].test
    x, y, model = (
        torch.tensor(module.dataset.x[test]).double(),
        torch.tensor(module.dataset.y[test]),
        loaded(weights),
    )
    margin = (model(x.requires_grad_()) * torch.stack([1 - 2 * y, 2 * y - 1], 1)).sum(1)
    worst = x - 0.1 * x.std(0, correction=0) * torch.autograd.grad(margin.sum(), x)[0].sign()
    scores = record.robustness["curves"]["adversarial"]["scores"]
    assert scores[-1] == pytest.approx((model(worst).argmax(1) != y).double().mean().item(), abs=1e-5)
    assert sorted(scores) == scores and scores[0] >= record.test_error - 1e-5
    assert "distances" not in record.robustness and record.robustness["trained_on"] == []


def test_baselines_are_corrupted_too_and_rectifiers_get_distances(data):
    ((baseline, _),) = train(plan(data, "task=classification model=svm robustness=true"))
    ((network, _),) = train(plan(data, f"{CLASSIFY} model=ae net.activation=relu robustness=true"))
    assert list(baseline.robustness["curves"]) == ["noise", "masking"]
    found = network.robustness["distances"]
    assert len(found["either"]) == 21 and 0 < found["either"][0] == min(found["class"][0], found["region"][0])


@pytest.mark.parametrize(
    "block", [{"encoder": [7], "linear_path": True}, {"channels": [2], "activation": "abs"}]
)
def test_distances_are_those_of_the_planes_that_autograd_finds(block):
    chain = build_autoencoder(Streams([0]), (1, 8), latent=3, **block).double().encoder
    x = torch.randn(1, 4, 8, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    for parameter in chain.parameters():
        parameter.data += 0.3 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(2))
    found = distances([chain], x)
    for i, row in enumerate(x.split(1, 1)):
        trace = chain.trace(row)

        def margins(point, states=trace.states):
            steps = zip(chain.layers, chain.trace(point).inputs, states, strict=True)
            return torch.cat(
                [layer.margins(y, s).flatten() for layer, y, s in steps if hasattr(layer, "margins")]
            )

        normals = torch.autograd.functional.jacobian(margins, row).flatten(1)
        planes = (margins(row) / normals.norm(dim=1)).nan_to_num(torch.inf)
        assert found.region[0, i].item() == pytest.approx(planes.min().item())
        step = -planes.min() * torch.nn.functional.normalize(normals[planes.argmin()], dim=0)
        assert region_code(chain, row + 0.999 * step).equal(region_code(chain, row))
        assert not region_code(chain, row + 1.001 * step).equal(region_code(chain, row))

        logits, a = trace.output[0, 0], torch.autograd.functional.jacobian(chain, row).view(3, 8)
        top = logits.argmax()
        others = [((logits[top] - logits[k]) / (a[top] - a[k]).norm()).item() for k in range(3) if k != top]
        assert found.decision[0, i].item() == pytest.approx(min(others))
