"""All trials as one `torch.func.vmap` ensemble, in a bare loop with fused Adam."""

import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state, vmap

from aebench.spec.trial import Trial
from benchmarks.textbook import Textbook, setting
from benchmarks.works import parts


def train(trials: list[Trial], device: torch.device) -> list[float]:
    settings = trials[0].settings
    splits = {key: parts(trial) for key, trial in {(t.seed, t.fold): t for t in trials}.items()}
    own = zip(*(splits[trial.seed, trial.fold] for trial in trials), strict=True)
    # Folds differ by a few rows, which are dropped.
    rows, val, test = (torch.stack([x[: min(map(len, part))] for x in part]).to(device) for part in own)
    nets = [Textbook(trial).to(device) for trial in trials]
    weights, _ = stack_module_state(nets)
    values = torch.tensor([setting(trial) for trial in trials], device=device)

    def call(state: dict[str, Tensor], *arguments: Tensor) -> Tensor:
        return functional_call(nets[0], state, arguments)

    score = vmap(call, randomness="different")
    optimizer = torch.optim.Adam(weights.values(), settings["optimizer.lr"], fused=True)
    least = torch.full_like(values, torch.inf)
    best = {name: weight.detach().clone() for name, weight in weights.items()}
    for _ in range(settings["trainer.max_epochs"]):
        for batch in torch.randperm(rows.shape[1], device=device).split(settings["data.batch_size"]):
            optimizer.zero_grad()
            score(weights, rows[:, batch], values).sum().backward()
            optimizer.step()
        with torch.no_grad():
            errors = score(weights, val)
            better, least = errors < least, errors.minimum(least)
            for name, weight in weights.items():
                best[name][better] = weight[better]
    return score(best, test).tolist()
