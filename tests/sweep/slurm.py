"""A Slurm cluster for the real submitit: four small commands, and a scheduler that serves their spool."""

import os
import re
import shlex
import threading
from collections import Counter

from sweep.harness import CONTEXT

COMMANDS = {
    "sbatch": """[ -e "$SPOOL/closed" ] && echo "sbatch: error: invalid partition" >&2 && exit 1
        cp "$1" "$SPOOL/$$.part" && mv "$SPOOL/$$.part" "$SPOOL/$$.batch" && echo Submitted batch job $$""",
    "sacct": 'echo "JobID|State|NodeList"; cat "$SPOOL"/*.state 2>/dev/null; true',
    "scontrol": 'touch "$SPOOL/$2.$1"',
    "srun": "true",  # submitit looks for it. The scheduler runs its command in a fork, to save the imports
}


def _node(folder, working_folder, environment):
    from submitit.core.submission import process_job

    os.chdir(working_folder)
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open("slurm.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    process_job(folder)


class Slurm:
    """Runs one job at a time, so the rest of an array is still queued when one dies."""

    def __init__(self, folder):
        self.folder, self.spool = folder, folder / "spool"
        self.spool.mkdir()
        for name, text in COMMANDS.items():
            (self.spool / name).write_text(f"#!/bin/sh\n{text}\n")
            (self.spool / name).chmod(0o755)
        self.environment = {"PATH": f"{self.spool}:{os.environ['PATH']}", "SPOOL": str(self.spool)}
        self.on_nodes = {}  # the jobs' environment
        self.arrays = []  # the size of each that was submitted
        self.with_gpus = []  # whether it asked for any
        self.starts = Counter()
        self.running, self.closed = None, threading.Event()
        self.scheduler = threading.Thread(target=self._schedule)
        self.scheduler.start()

    def close(self):
        self.closed.set()
        if self.running:
            self.running.kill()
        self.scheduler.join()

    def _schedule(self):
        while not self.closed.wait(0.02):
            for batch in self.spool.glob("*.batch"):
                script = batch.read_text()
                batch.unlink()
                folder = shlex.split(re.search(r"^srun .*", script, re.MULTILINE)[0])[-1]
                array = re.search(r"--array=0-(\d+)", script)
                self.arrays.append(int(array[1]) + 1 if array else 1)
                self.with_gpus.append("--gpus" in script)
                for task in range(self.arrays[-1]):
                    ids = (
                        {"SLURM_ARRAY_JOB_ID": batch.stem, "SLURM_ARRAY_TASK_ID": str(task)} if array else {}
                    )
                    job = f"{batch.stem}_{task}" if array else batch.stem
                    self._run(job, folder, {"SLURM_JOB_ID": batch.stem, "SUBMITIT_EXECUTOR": "slurm", **ids})

    def _run(self, job, folder, variables):
        requeue = self.spool / f"{job}.requeue"
        while not self.closed.is_set():
            self.starts[job] += 1
            node = CONTEXT.Process(
                target=_node, args=(folder, self.folder, self.environment | self.on_nodes | variables)
            )
            node.start()
            self.running = node
            node.join()
            if not requeue.exists():
                (self.spool / f"{job}.state").write_text(
                    f"{job}|{'FAILED' if node.exitcode else 'COMPLETED'}|node\n"
                )
                return
            requeue.unlink()
