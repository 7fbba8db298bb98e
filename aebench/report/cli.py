"""`aebench-report`: tables, tests, figures and a page from one or more studies."""

import argparse
import gc
import shlex
import sys
import textwrap
import traceback
from pathlib import Path

from aebench.errors import UserError

EXAMPLES = """examples:
  aebench-report multirun_outputs/group_ae
  aebench-report multirun_outputs/mine multirun_outputs/reference/group_ae
  aebench-report multirun_outputs/new --against multirun_outputs/old

exit status: 0, or 1 if --against finds a worse result, or 2 after a mistake"""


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
    add(
        "--select",
        choices=("val", "test"),
        default="val",
        help="rows that choose the epoch and setting; test is an oracle, and needs track_test=true",
    )
    add("--against", type=Path, metavar="BASELINE", help="fail if a result is worse than in this study")
    add("--pack", type=Path, metavar="DEST", help="store the records compactly, without local paths")
    add("--wandb", action="store_true", help="publish the study to Weights & Biases")
    add("--workspace", action="store_true", help="save a ready W&B dashboard for it")
    add("--project", help="W&B project (default: the sweep's)")
    add("--entity", help="W&B user or team (default: the sweep's)")
    return parser


def main(argv: list[str] | None = None) -> int:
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
    from aebench.report import publish
    from aebench.report.cautions import cautions
    from aebench.report.findings import by_task
    from aebench.report.page import write_report
    from aebench.report.tables import regression_table, terminal_table
    from aebench.report.verdict import ORACLE, ranking_rules, verdict
    from aebench.results.oracle import select_on_test
    from aebench.results.packing import pack
    from aebench.results.records import read_studies
    from aebench.results.regression import changes
    from aebench.results.selection import select

    records, oracle = read_studies(options.studies), options.select == "test"
    honest = select(records)
    rows = select_on_test(honest) if oracle else honest
    baseline = select(read_studies([options.against])) if options.against else []
    compared = changes(honest, baseline)
    if baseline and not compared:
        raise UserError(f"{options.against} has no result for any of these data sets, methods and settings.")

    tasks, warnings = by_task(rows, oracle), cautions(rows)
    _say(*[ORACLE] * oracle)
    print(terminal_table(rows), end="\n\n")
    if len(rows) < len(honest):
        _say(f"Left out, for lack of track_test=true: {len(honest) - len(rows)} of {len(honest)} rows.")
    for findings in tasks:
        headline, evidence = verdict(findings)
        tests = [ranking_rules(findings.task, findings.ranking)] if findings.ranking.testable else []
        _say(" ".join([headline, *evidence]), *tests)
    _say(*(warning.line() for warning in warnings if not warning.grave))  # the table has said the others

    names = [study.resolve().name for study in options.studies]
    page = write_report(
        options.out or options.studies[0] / "report",
        tasks,
        title=" + ".join(names),
        rows=rows,
        honest=honest,
        warnings=warnings,
        command=shlex.join(["aebench-report", *map(str, options.studies), *["--select", "test"] * oracle]),
    )
    if compared:
        print(regression_table(compared, honest, baseline), end="\n\n")
    if options.pack:
        pack(records, options.pack)
        print(f"Packed {len(records)} records into {options.pack}.")
    if options.wandb or options.workspace:
        own = read_studies(options.studies[:1])
        dashboard = publish.dashboard_for(options.studies[0], own, options.project, options.entity)
        if options.wandb:
            print(publish.publish(dashboard, records))
        if options.workspace:
            print(publish.save_workspace(dashboard, honest))
    print(page.absolute())
    return int(any(change.worse for change in compared))


def _say(*paragraphs: str) -> None:
    if paragraphs:
        print(*(textwrap.fill(text, 100, subsequent_indent="  ") for text in paragraphs), "", sep="\n")
