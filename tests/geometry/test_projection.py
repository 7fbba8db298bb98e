"""`net.project`, against least squares and scipy's own search."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from training.trials import clusters, loaded, plan, save, train

from aebench import AutoencoderTransformer, UserError
from aebench.cpa.projection import Projection
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams

NETS = [
    {"encoder": [7]},
    {"encoder": [7, 5], "activation": "tanh", "output": "sigmoid"},
    {"encoder": [7], "tied": True, "activation": "abs"},
    {"channels": [2]},
]


def made(seed=0, **options):
    random = torch.Generator().manual_seed(seed)
    net = build_autoencoder(Streams([seed, seed + 1]), (1, 8), latent=2, **options).double().eval()
    x, unit = (torch.rand(2, rows, 8, generator=random, dtype=torch.float64) for rows in (5, 1))
    return net.requires_grad_(False), x, unit + 0.1


@given(st.sampled_from(NETS), st.integers(0, 100))
def test_no_step_takes_a_row_further_away(options, seed):
    net, x, unit = made(seed, **options)
    errors = [((net.decode(Projection(net, n, unit)(x)) - x) * unit).square().sum(-1) for n in range(4)]
    torch.testing.assert_close(errors[0], ((net(x) - x) * unit).square().sum(-1))
    assert (torch.stack(errors).diff(dim=0) <= 1e-12).all() and errors[-1].sum() < errors[0].sum()


def test_on_a_plane_it_is_weighted_least_squares_over_the_observed_cells():
    net, x, unit = made()
    observed = torch.ones_like(x, dtype=torch.bool)
    observed[:, :, 3] = False
    origin = net.decode(torch.zeros(2, 1, 2).double())
    basis = (net.decode(torch.eye(2).double().expand(2, 2, 2)) - origin) * unit * observed[:, :1]
    wanted = torch.linalg.lstsq(basis.mT, ((x - origin) * unit * observed).mT).solution.mT
    torch.testing.assert_close(Projection(net, 8, unit)(x, observed), wanted)


def test_on_a_smooth_surface_scipy_finds_nothing_nearer():
    net, x, unit = made(encoder=[7], activation="tanh")
    x = net.decode(net.encode(x) + 0.3) + 0.01 * x

    def residual(code):
        return ((net.decode(torch.tensor(code).expand(2, 1, 2)) - x[:, :1]) * unit)[0, 0].numpy()

    wanted = least_squares(residual, net.encode(x)[0, 0].numpy(), xtol=1e-14, ftol=1e-14, gtol=1e-14).x
    np.testing.assert_allclose(Projection(net, 20, unit)(x)[0, 0], wanted, atol=1e-5)


@pytest.mark.parametrize("method", ["ae", "vae", "ksparse"])
def test_a_loaded_model_has_the_error_that_was_recorded(method, tmp_path):
    x, y = clusters()
    x[::7, 2] = np.nan
    np.savez(tmp_path / "test.npz", x=x[40:], y=y[40:])
    data = f"{save(tmp_path / 'x.npz', x[:40], y[:40])} data.test_path='{tmp_path}/test.npz' model={method}"
    ((plain, _),), ((record, weights),) = (train(plan(data, f"net.project={n}")) for n in (0, 4))
    model = loaded(weights).requires_grad_(False)
    assert np.nanmean((model(x[40:]).numpy() - x[40:]) ** 2) == pytest.approx(record.test_error, rel=1e-6)
    torch.testing.assert_close(model.decode(model.encode(x)), model(x))
    assert record.test_error < plain.test_error and record.val_error < plain.val_error
    assert ((model.encode(x) != 0).sum(1) < 3).all() == (method == "ksparse")


def test_the_transformer_projects_too():
    x = clusters()[0]
    scores = [
        AutoencoderTransformer(latent=2, max_epochs=2, overrides={"net.project": n}).fit(x).score(x)
        for n in (0, 3)
    ]
    assert scores[1] > scores[0]


def test_other_tasks_refuse_it(tmp_path):
    with pytest.raises(UserError, match="is for task=reconstruction"):
        plan(save(tmp_path / "x.npz", *clusters()), "task=classification net.project=2")
