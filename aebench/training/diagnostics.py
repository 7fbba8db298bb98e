"""The figures recorded beside a trial's error. Each is a tensor (member,)."""

import torch
from torch import Tensor

from aebench.cpa import diagnostics
from aebench.datamodules.loader import Loader
from aebench.lie.fit import coefficients, normal_equations, span_angle
from aebench.methods.base import CPAAutoencoder
from aebench.methods.corruption import corrupted
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.streams import Streams

ROWS, CHUNK = 32, 16  # validation rows looked at, and at a time
PROBE_NOISE = 0.1  # the same for every method, so that their corrupted bounds compare
WIDEST_CODE = 64  # for which bi-orthogonality is computed


@torch.no_grad()
def biorthogonality(net: Autoencoder, loader: Loader) -> Tensor | None:
    if net.latent > min(WIDEST_CODE, net.features):
        return None
    return torch.cat(
        [diagnostics.biorthogonality(net, x) for x in loader.sample(ROWS).split(CHUNK, 1)], 1
    ).mean(1)


@torch.no_grad()
def geometry(net: Autoencoder, loader: Loader) -> dict[str, Tensor | None]:
    random = Streams(loader.all_keys, scope="metrics")
    random.to(loader.device, loader.dtype)
    sample = loader.sample(ROWS)
    noisy = corrupted(sample, "gaussian", sample.new_full((len(sample), 1), PROBE_NOISE), random, "probe")
    found: dict[str, Tensor | None] = {}
    for suffix, rows in (("", sample), ("_corrupted", noisy)):
        parts = zip(*(diagnostics.hidden_bound(net, x) for x in rows.split(CHUNK, 1)), strict=True)
        error, bound, norm2 = (torch.cat(part, 1) for part in parts)
        found[f"hidden_error{suffix}"], found[f"hidden_bound{suffix}"] = error.mean(1), bound.mean(1)
        found[f"bound_holds{suffix}"] = (error <= bound).to(error.dtype).mean(1)
        found.setdefault("jacobian_norm", norm2.sqrt().mean(1))
    saturation = diagnostics.saturation(net, sample)
    return found | {
        "saturation": None if saturation is None else saturation.mean(1),
        "code_spread": net.encode(sample).var(1).mean(-1).sqrt(),
        "biorthogonality": biorthogonality(net, loader),
    }


@torch.no_grad()
def known_orbit(method: CPAAutoencoder, loader: Loader) -> dict[str, Tensor | None]:
    """How far rebuilt test points lie from the true orbit, and the learned generators from the true ones."""
    if loader.dataset.generators is None:
        return {}
    shift, scale = loader.units
    x = torch.cat([batch.x for batch in loader.part("test")], 1)
    true = torch.tensor(loader.dataset.generators, dtype=x.dtype, device=x.device)
    orbit = torch.tensor(loader.dataset.x, dtype=x.dtype, device=x.device)

    def distance(rebuilt: Tensor) -> Tensor:
        nearest = orbit[torch.cdist(rebuilt, orbit).nan_to_num().argmin(1)]
        # Slide along the orbit from its nearest known point, so that their spacing does not count.
        tangents, gap = torch.einsum("kij,rj->rki", true, nearest), rebuilt - nearest
        along = (coefficients(*normal_equations(tangents, gap)).unsqueeze(1) @ tangents).squeeze(1)
        return (gap - along).norm(dim=-1).mean()

    found: dict[str, Tensor | None] = {
        "orbit_distance": torch.stack([distance(rebuilt) for rebuilt in method.net(x) * scale + shift])
    }
    # Generators are known only by what they do to the data.
    points = (x * scale + shift)[:, ::8]
    if (learned := method.act(points / scale)) is not None:
        learned = (learned * scale.unsqueeze(2)).transpose(1, 2).nan_to_num(0.0, 0.0, 0.0)
        pairs = zip(learned, torch.einsum("kij,mrj->mkri", true, points), strict=True)
        found["generator_angle"] = torch.stack([span_angle(*pair) for pair in pairs])
    return found
