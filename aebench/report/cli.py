"""`aebench-report`: tables, tests, figures and a page from one or more studies."""

import argparse
import gc
import re
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from aebench.errors import UserError
from aebench.process import print_any_letter

if TYPE_CHECKING:
    from aebench.report.contents import Contents

EXAMPLES = """examples:
  aebench-report multirun_outputs/group_ae
  aebench-report multirun_outputs/mine multirun_outputs/reference/group_ae_cpu --data CBF,Trace
  aebench-report multirun_outputs/demo --focus orbit --methods dae,pca --names "orbit=Ours"
  aebench-report multirun_outputs/new --against multirun_outputs/old

exit status: 0, or 1 if --against finds a worse result, or 2 after a mistake"""


def _pairs(text: str) -> list[tuple[str, str]]:
    """A comma starts another pair only if a name and = follow it."""
    pairs = [item.partition("=") for item in re.split(r",(?=[^,= ]+=)", text)]
    if not all(name and shown for name, _, shown in pairs):
        raise argparse.ArgumentTypeError(f"give NAME=TEXT, such as dae=Denoising, not '{text}'")
    return [(name, shown) for name, _, shown in pairs]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aebench-report",
        description="Tables, tests, figures and a web page from finished or running studies.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("studies", nargs="+", type=Path, metavar="DIR", help="a sweep's output_dir; several are merged")
    add("--out", type=Path, metavar="DIR", help="where to write (default: report/ in the first study)")
    add("--focus", metavar="METHOD", help="compare it with each other one (default: your own; '' for none)")
    add("--data", action="append", default=[], metavar="A,B", help="only these data sets")
    add("--methods", action="append", default=[], metavar="A,B", help="only these methods, and the focus")
    add(
        "--names",
        type=_pairs,
        action="extend",
        default=[],
        metavar="A=TEXT",
        help="rename a method or data set",
    )
    add("--metric", metavar="NAME", help="choose settings and rank by another metric that was recorded")
    add(
        "--select",
        choices=("val", "test"),
        default="val",
        help="rows that choose the epoch and setting; test is an oracle, and needs track_test=true",
    )
    add("--against", type=Path, metavar="BASELINE", help="fail if a result is worse than in this study")
    add("--pack", type=Path, metavar="DEST", help="store the records compactly, without local paths")
    add("--keep-rows", action="store_true", help="let --pack keep the few test rows that figures show")
    add("--wandb", action="store_true", help="publish the study to Weights & Biases")
    add("--workspace", action="store_true", help="save a ready W&B dashboard for it")
    add("--project", help="W&B project (default: the sweep's)")
    add("--entity", help="W&B user or team (default: the sweep's)")
    return parser


def main(argv: list[str] | None = None) -> int:
    print_any_letter()
    options = _parser().parse_args(argv)
    try:
        return _report(options)
    except (UserError, OSError) as error:
        hint = " Choose another folder with --out." if isinstance(error, PermissionError) else ""
        print(f"aebench-report: {error}{hint}", file=sys.stderr)
        return 2
    except Exception:  # Python's own status would be 1, which says that a result got worse
        traceback.print_exc()
        print("aebench-report: stopped. A record may be damaged, or this is a bug.", file=sys.stderr)
        return 2


def _report(options: argparse.Namespace) -> int:
    gc.set_threshold(200_000)  # by default, the collector walks all the curves again and again

    # Imported here so that --help answers at once.
    from aebench.report.contents import Contents
    from aebench.report.dashboard import publish
    from aebench.report.page import write_report
    from aebench.report.tables.terminal import regression_table
    from aebench.results.packing import pack
    from aebench.results.records import read_studies
    from aebench.results.regression import changes
    from aebench.results.selection import select

    asked = {key: getattr(options, key) for key in ("focus", "data", "methods", "metric", "select")}
    contents = Contents(options.studies, names=dict(options.names), **asked)
    records = contents.records
    baseline = select(contents.filtered(read_studies([options.against]))) if options.against else []
    compared = changes(contents.honest, baseline)
    if options.against and not compared:
        raise UserError(f"{options.against} has no result for any of these data sets, methods and settings.")

    page = write_report(contents, options.out)
    _show(contents)
    if compared:
        print(regression_table(compared, contents.honest, baseline), end="\n\n")
    if options.pack:
        pack(records, options.pack, options.keep_rows)
        print(f"Packed {len(records)} records into {options.pack}.")
        if not options.keep_rows and any(record.preview.keys() - {"codes"} for record in records):
            print(
                "The test rows that the figures show were left out. If you may share them, add --keep-rows."
            )
    if options.wandb or options.workspace:
        first = contents.studies[0]
        dashboard = publish.dashboard_for(first, read_studies([first]), options.project, options.entity)
        if options.wandb:
            print(publish.publish(dashboard, records))
        if options.workspace:
            print(publish.save_workspace(dashboard, select(records)))
    print(page.absolute())
    return int(any(change.worse for change in compared))


def _show(contents: "Contents") -> None:
    """In the terminal, methods go by the names that options and overrides take."""
    from aebench.report.breakdown import by_problem
    from aebench.report.tables.comparisons import focus_tables
    from aebench.report.tables.layout import verdict_of
    from aebench.report.tables.terminal import paragraphs, table_text, terminal_text
    from aebench.report.verdict import ORACLE
    from aebench.report.warnings import study_warnings

    def say(*texts: str) -> None:
        if texts:
            print(paragraphs(*texts), end="\n\n")

    tasks = [findings.renamed(contents.overrides) for findings in contents.tasks]
    warnings = study_warnings(contents.rows, contents.overrides)
    say(*[ORACLE] * contents.oracle)
    print(terminal_text(tasks, warnings), end="\n\n")
    say(*contents.notes)
    for findings in tasks:
        for table in focus_tables(findings, []):
            print(table_text(table), end="\n\n")
        if said := verdict_of(findings, by_problem(tasks)):
            say(said.headline, *(f"- {line}" for line in said.evidence))
    say(*(warning.line() for warning in warnings if not warning.grave))  # the table has said the others
