"""Batches of convex polygons (polygon, vertex, 2), anticlockwise and padded with their first vertex."""

from collections.abc import Sequence

import torch
from torch import Tensor


def distinct(polygons: Tensor) -> Tensor:
    """False for the padding: (polygon, vertex)."""
    return (polygons != polygons.roll(-1, 1)).any(-1)


def centres(polygons: Tensor) -> Tensor:
    """The mean of each polygon's vertices, which lies inside it."""
    real = distinct(polygons).unsqueeze(-1)
    first = polygons[:, 0]
    return first + ((polygons - first.unsqueeze(1)) * real).sum(1) / real.sum(1).clamp_min(1)


def areas(polygons: Tensor) -> Tensor:
    x, y = (polygons - polygons[:, :1]).unbind(-1)  # from a vertex, or a small polygon's area cancels away
    return (x * y.roll(-1, 1) - y * x.roll(-1, 1)).sum(1) / 2


def join(batches: Sequence[Tensor]) -> Tensor:
    width = max(batch.shape[1] for batch in batches)
    return torch.cat([torch.cat([b, b[:, :1].expand(-1, width - b.shape[1], -1)], 1) for b in batches])


def clip(polygons: Tensor, height: Tensor) -> Tensor:
    """The part of each polygon where an affine function is not negative, given its height at the vertices.

    Each polygon needs a vertex of positive height.
    """
    ahead = height.roll(-1, 1)
    meeting = torch.lerp(polygons, polygons.roll(-1, 1), (height / (height - ahead)).unsqueeze(-1))
    points = torch.stack([polygons, meeting], 2).flatten(1, 2)
    kept = torch.stack([(height >= 0) & distinct(polygons), height.sign() * ahead.sign() < 0], 2).flatten(1)
    counts = kept.sum(1, keepdim=True)
    order = kept.to(torch.uint8).argsort(dim=1, descending=True, stable=True)[:, : int(counts.max())]
    order = torch.where(torch.arange(order.shape[1]) < counts, order, order[:, :1])
    return points.gather(1, order.unsqueeze(-1).expand(-1, -1, 2))


def subdivide(
    polygons: Tensor, owner: Tensor, contests: Tensor, slack: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """Cut polygons until each of their contests has a single winner on each piece.

    A contest (contest, rival, 3) is between affine functions (u, v, 1) of the plane, and the largest wins.
    `owner`, ascending, names its polygon, and differences below its `slack` are ties. Returns the pieces
    and the polygon that each came from. It stops early once there are more than `most`.
    """
    parents, live = torch.arange(len(polygons)), torch.arange(len(contests))
    done: list[tuple[Tensor, Tensor]] = []
    while True:
        heights = _heights(contests[live], polygons[owner])
        behind = (heights.amax(1, keepdim=True) - heights).amax(2)
        undecided = behind.amin(1) > slack[live]
        live, owner = live[undecided], owner[undecided]
        counts = torch.bincount(owner, minlength=len(polygons))
        cut = counts > 0
        if not len(live) or len(polygons) + sum(len(piece) for piece, _ in done) > most:
            done.append((polygons, parents))
            return join([piece for piece, _ in done]), torch.cat([parent for _, parent in done])
        done.append((polygons[~cut], parents[~cut]))

        counts = counts[cut]
        starts = counts.cumsum(0) - counts
        chosen = live[starts + counts // 2]  # the middle one halves a family of parallel lines
        polygons, source = _cells(polygons[cut], contests[chosen], slack[chosen])
        parents, others = parents[cut][source], counts[source] - 1
        owner = torch.repeat_interleave(others)
        place = torch.arange(len(owner)) - (others.cumsum(0) - others)[owner]
        live = live[starts[source][owner] + place + (place >= (counts // 2)[source][owner])]


def _heights(functions: Tensor, polygons: Tensor) -> Tensor:
    """Affine functions (polygon, function, 3) at the vertices: (polygon, function, vertex)."""
    u, v = polygons.unsqueeze(1).unbind(-1)
    return functions[..., 2:].addcmul(functions[..., :1], u).addcmul_(functions[..., 1:2], v)


def _cells(polygons: Tensor, contest: Tensor, slack: Tensor) -> tuple[Tensor, Tensor]:
    """The part of each polygon that each rival wins, where it has one, and the polygon's index.

    Cutting along whole lines instead would split a max-pooling region where two losers change places.
    """
    rivals = contest.shape[1]
    source, rival = torch.arange(len(polygons) * rivals) // rivals, torch.arange(rivals).repeat(len(polygons))
    cells = polygons[source]
    for shift in range(1, rivals):
        other = (rival + shift) % rivals
        lead = _heights((contest[source, rival] - contest[source, other]).unsqueeze(1), cells).squeeze(1)
        lead = lead * (lead.abs() > slack[source].unsqueeze(1))
        tied = (lead == 0).all(1)
        alive = (lead > 0).any(1) | (tied & (rival < other))  # of equal functions, the first wins
        source, rival = source[alive], rival[alive]
        cells = clip(cells[alive], (lead + tied.unsqueeze(1))[alive])
    return cells, source
