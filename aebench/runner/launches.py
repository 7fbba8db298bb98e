"""Jobs under one of Hydra's launchers. Each gives up at the first job that dies, and the others must not."""

import copy
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from aebench.runner.job import progress_file, read_progress

ATTEMPTS = 2  # for each stack
GPU_KEYS = ("gpus_per_node", "gpus_per_task", "gres", "ray.remote.num_gpus")  # of submitit and Ray
PER_GPU_KEYS = ("cpus_per_gpu", "mem_per_gpu")


@dataclass
class HydraLauncher:
    """The launcher that `config` names."""

    context: HydraContext
    task_function: TaskFunction
    config: DictConfig
    output_dir: Path

    @property
    def reserves_gpus(self) -> bool:
        return any(OmegaConf.select(self.config.hydra.launcher, key) for key in GPU_KEYS)

    def launch(self, files: list[Path], with_gpus: bool) -> list[Exception | None]:
        """Run jobs to their end, and give the fault of each. It raises if it cannot tell them apart."""
        config = copy.deepcopy(self.config)
        OmegaConf.set_readonly(config, False)
        config.output_dir, own = str(self.output_dir), config.hydra.launcher
        for key in () if with_gpus else (*GPU_KEYS, *PER_GPU_KEYS):
            if OmegaConf.select(own, key):
                OmegaConf.update(own, key, None)
        if on_slurm := own._target_.endswith(".SlurmLauncher"):  # a folder tells which jobs are this array's
            pattern = dict(own.items_ex(resolve=False))["submitit_folder"]
            own.submitit_folder = f"{pattern.removesuffix('/%j')}/{uuid4().hex[:8]}/%j"
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task_function, config)
        overrides = [(f"+job={_quoted(file)}", f"output_dir={_quoted(self.output_dir)}") for file in files]
        try:
            return [_fault_in(result) for result in launcher.launch(overrides, initial_job_idx=0)]
        except Exception:
            jobs = _slurm_jobs(Path(own.submitit_folder), len(files)) if on_slurm else []
            if len(jobs) != len(files):
                raise
        return [_wait_for(job) for job in jobs]  # the rest of an array runs on when one job dies


def _quoted(path: Path) -> str:
    return QuotedString(str(path).replace("${", r"\${"), Quote.single).with_quotes()


def _slurm_jobs(pattern: Path, count: int) -> list[Any]:
    """In their order. Slurm names a job of an array ARRAY_INDEX, and a single job by its number alone."""
    from submitit import SlurmJob

    names = [folder.name for folder in pattern.parent.glob("[0-9]*_[0-9]*" if count > 1 else "[0-9]*")]
    return [SlurmJob(pattern, name) for name in sorted(names, key=lambda name: int(name.split("_")[-1]))]


def _fault_in(result: JobReturn) -> Exception | None:
    try:
        return result.return_value  # a job gives None, and a failed one raises again
    except Exception as error:
        return error


def _wait_for(job: Any) -> Exception | None:
    job.wait()
    if job.paths.result_pickle.exists() and job.exception() is None:
        return _fault_in(job.results()[0])
    return RuntimeError(f"job {job.job_id} ended as {job.state}. Its log is {job.paths.stderr}")


def launch_with_retries(
    launcher: HydraLauncher, files: list[Path], with_gpus: bool, give_up: Callable[[Path, str], None]
) -> None:
    """Launch again each job that dies, and call `give_up(file, reason)` once it has had its attempts.

    A second attempt reserves what the user asked for, since some partitions refuse a job without a GPU.
    """
    deaths: Counter[Path] = Counter()
    batches = deque([files])
    while batches:
        batch, suspects = batches.popleft(), []
        try:
            faults = dict(zip(batch, launcher.launch(batch, with_gpus or batch is not files), strict=True))
        except Exception as error:
            shares = read_progress(batch)
            # joblib ends all its workers when one dies. Each job that was running is then tried alone.
            suspects = [file for file, share in shares.items() if share < 1]
            faults = dict.fromkeys(suspects if shares else batch, error)
        if disk_fault := next((fault for fault in faults.values() if isinstance(fault, OSError)), None):
            raise disk_fault
        shares, again = read_progress(batch), []
        for file in batch:
            if shares.get(file) == 1 or (file in faults and faults[file] is None):
                continue
            with suppress(OSError):
                progress_file(file).unlink()
            deaths[file] += file in faults
            if deaths[file] < ATTEMPTS:
                again.append(file)
            else:
                give_up(file, f"Its job failed twice: {type(faults[file]).__name__}: {faults[file]}")
        together = [file for file in again if file not in suspects]
        batches += [together] if together else []
        batches += [[file] for file in again if file in suspects]
