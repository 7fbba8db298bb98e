"""`aebench-apply` and `aebench-export`. They import torch only once their options are known to be sound."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from aebench.errors import UserError
from aebench.sweep.own_code import importable
from aebench.tasks.base import BUILT_IN, task_named

if TYPE_CHECKING:
    from aebench.inference.model import Model

CHOOSERS = ("data", "method", "variant", "seed", "fold")
TABLES, GRAPHS = (".csv", ".tsv", ".txt"), (".onnx", ".pt2")
APPLY = """It writes one row for each row of FILE, in the same order:
{}

examples:
  aebench-apply multirun_outputs/pump next_week.csv --method dae --keep datetime --out scores.csv
  aebench-apply multirun_outputs/survey survey.csv --out filled.csv
  aebench-apply multirun_outputs/turbines codes.csv --decode --out rebuilt.csv"""
EXPORT = """The file takes x, any number of rows in the data's own units, with NaN for a missing cell.

examples:
  aebench-export multirun_outputs/pump --method dae --out pump.onnx
  aebench-export multirun_outputs/turbines --config-dir mine --code --out encoder.pt2"""


def apply(argv: list[str] | None = None) -> int:
    writes = "\n".join(f"  {name:<17}{task_named(name).apply_writes}" for name in BUILT_IN)
    parser = _parser(
        "aebench-apply", "Run a study's model on a new file, read as in training.", APPLY.format(writes)
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="with the columns of the training file")
    add("--out", type=Path, help="a .csv, .tsv or .txt file (default: standard output)")
    add("--keep", action="append", default=[], metavar="COLUMN", help="copy this one too; may be repeated")
    add(
        "--time-format",
        metavar="FORMAT",
        help="of FILE's times, such as '%%d/%%m/%%y %%H:%%M', if not training's",
    )
    add("--by-step", action="store_true", help="write a row for each step of a long or resampled log")
    add("--code", action="store_true", help="write the code itself, also for net=temporal")
    add("--decode", action="store_true", help="FILE holds codes: write the rows that they stand for")
    return _run(parser, _apply, argv)


def export(argv: list[str] | None = None) -> int:
    parser = _parser("aebench-export", "Write a study's model to a file that needs no aebench.", EXPORT)
    parser.add_argument("--out", type=Path, required=True, help="an .onnx file, or a .pt2 for torch.export")
    parser.add_argument("--code", action="store_true", help="give the code, in place of the task's output")
    parser.add_argument("--unprojected", action="store_true", help="leave out the steps of net.project")
    return _run(parser, _export, argv)


def _apply(options: argparse.Namespace) -> None:
    file, out = options.file.expanduser(), _destination(options.out, TABLES)
    if str(file) != "-" and not file.exists():
        raise UserError(f"There is no file {file}.")
    if out and out.exists() and file.exists() and out.samefile(file):
        raise UserError(f"--out would overwrite {file}, which is being read. Give another name.")
    from aebench.inference.tables import write

    model = _load(options)
    model.by_step, model.writes_code = options.by_step, options.code
    if options.time_format:
        if not (line := model.file_schema.timeline) or not line.time:
            raise UserError("--time-format is for a model of a log with times.")
        model.file_schema = model.file_schema.changed(timeline=line.changed(time_format=options.time_format))
    if options.decode:
        write(model.decoded(file), out)
    else:
        model.apply_to(file, out, options)


def _export(options: argparse.Namespace) -> None:
    out = _destination(options.out, GRAPHS)
    from aebench.inference.export import export

    assert out
    _say(export(_load(options), out, options))


def _parser(name: str, description: str, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=name,
        description=description,
        epilog=f"{epilog}\n\nexit status: 0, or 2 after a mistake",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="a sweep's output_dir")
    add("--method", help="default: the one that did best on validation rows")
    add("--data", help="the data set that it was trained on, if the study has several")
    add("--variant", help="settings that tell variants apart, such as net.latent=2")
    add("--seed", type=int, help="default: the first")
    add("--fold", type=int, help="default: the first")
    add("--trial", metavar="ID", help="a trial's id or its start, in place of those five")
    add("--machine", metavar="NAME", help="of a log with several: the one that the rows are of")
    add("--config-dir", type=Path, metavar="DIR", help="the folder of your own code, as in its sweep")
    for name in BUILT_IN:
        for flag, arguments in task_named(name).apply_flags.items():
            parser.add_argument(flag, **arguments)
    return parser


def _run(parser: argparse.ArgumentParser, command: Callable[..., None], argv: list[str] | None) -> int:
    options = parser.parse_args(argv)
    try:
        if options.trial and any(getattr(options, name) is not None for name in CHOOSERS):
            raise UserError(f"--trial names the model, so leave out --{', --'.join(CHOOSERS)}.")
        folder = options.config_dir and options.config_dir.expanduser()
        if folder and not folder.is_dir():
            raise UserError(f"--config-dir must be a folder, and {folder} is none.")
        with importable(folder):
            command(options)
    except BrokenPipeError:  # as with `| head`; Python would fail again when it flushes
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        _say(f"{parser.prog}: {error}")
        return 2
    return 0


def _destination(out: Path | None, suffixes: tuple[str, ...]) -> Path | None:
    if out and (out.suffix.lower() not in suffixes or out.is_dir()):
        raise UserError(f"--out must be a file that ends with {' or '.join(suffixes)}, not {out}.")
    return out and out.expanduser()


def _load(options: argparse.Namespace) -> "Model":
    from aebench.api.models import load_trial
    from aebench.results.choosing import find_model

    study = options.study.expanduser()
    record, reason = find_model(study, options.trial, **{name: getattr(options, name) for name in CHOOSERS})
    model = load_trial(study, record)
    for name in BUILT_IN:
        for flag in task_named(name).apply_flags.keys() - task_named(record.task).apply_flags.keys():
            if getattr(options, flag[2:].replace("-", "_")) is not None:
                raise UserError(f"{flag} is for task={name}, and this is a model of task={record.task}.")
    model.configure(options)
    _say(f"Using {record.method} from {record.data} (trial {record.id}). {reason}".strip())
    return model if options.machine is None else model.for_machine(options.machine)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
