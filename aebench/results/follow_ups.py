"""The trials that are planned from finished ones: refits and ensembles."""

from collections.abc import Iterable
from dataclasses import replace

from aebench.results.records import Record
from aebench.results.selection import EnsembleRow, row_type, select
from aebench.spec.config import Config
from aebench.spec.fields import Role
from aebench.spec.flat import digest
from aebench.spec.trial import Choice, Trial


def refits(planned: list[Trial], records: Iterable[Record]) -> list[Trial]:
    """For each split of a planned row with `refit`: its winner again, on training plus validation rows."""
    by_id = {trial.id: trial for trial in planned if trial.config.refit}
    trials = []
    for row in select(records) if by_id else []:
        asked = {(r.seed, r.fold): by_id[r.id] for r in row.trials if r.id in by_id}
        for where in asked.keys() & row.chosen.keys():
            winner, own = row.chosen[where], asked[where]
            if winner.codes != own.codes:  # today's code must not stand for another's choice
                continue
            trials.append(
                replace(
                    own,
                    id=digest("refit", winner.id, winner.best_epoch),
                    config=_as_now(winner.config, own),
                    dataset=replace(own.dataset, train=own.dataset.train + own.dataset.val),
                    parent=winner.id,
                    choice=Choice(winner.best_epoch, winner.val_error, winner.val_loss),
                )
            )
    return sorted(trials, key=lambda trial: trial.id)


def ensembles(planned: list[Trial], records: Iterable[Record]) -> list[Trial]:
    """For each split of a planned `EnsembleRow`: all its finished trials as one, if there are several."""
    by_id = {trial.id: trial for trial in planned if row_type(trial.config) is EnsembleRow}
    trials = []
    for row in select(records) if by_id else []:
        for members in row.finished.values():
            own = next((by_id[member.id] for member in members if member.id in by_id), None)
            if own is None or len(members) == 1 or members[0].codes != own.codes:
                continue
            flats = {member.id: _as_now(member.config, own).flat() for member in members}
            shared = {k: v for k, v in flats[own.id].items() if all(f.get(k) == v for f in flats.values())}
            apart = {id: {k: v for k, v in flat.items() if k not in shared} for id, flat in flats.items()}
            trials.append(
                replace(own, id=digest("pool", list(apart)), config=Config.parse(shared), members=apart)
            )
    return sorted(trials, key=lambda trial: trial.id)


def _as_now(config: Config, planned: Trial) -> Config:
    """A record may come from an earlier command, whose data lay somewhere else."""
    run_only = Config.names(Role.RUN_ONLY)
    return config.changed({key: value for key, value in planned.config.flat().items() if key in run_only})
