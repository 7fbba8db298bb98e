"""`aebench-inspect`: numbers and figures on the geometry of a trained model."""

import argparse
import sys
from pathlib import Path

from aebench.errors import UserError, at_least, one_of
from aebench.inspection.choice import folder_name, matching, names, with_members
from aebench.process import print_any_letter
from aebench.results.choosing import find_model
from aebench.results.records import Record
from aebench.sweep.own_code import importable

EXAMPLES = """sections:
  reconstructions, codes, filters, biorthogonality, spectrum, hidden,
  curvature, balls, partition, surface, generators

examples:
  aebench-inspect multirun_outputs/group_ae --data ucr/CBF --method lie2
  aebench-inspect multirun_outputs/group_ae --trial 3fa1c2d9 --only partition,surface
  aebench-inspect multirun_outputs/group_ae --data ucr/CBF --compare

exit status: 0, or 2 after a mistake"""
CHOOSERS = ("data", "method", "variant", "seed", "fold")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aebench-inspect",
        description="Numbers and figures on the geometry of a trained autoencoder.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("study", type=Path, metavar="DIR", help="a sweep's output_dir")
    add("--data", help="a data set, such as ucr/CBF; needed if the study has several")
    add("--method", help="a method, whose trial chosen on validation rows is inspected")
    add("--variant", help="settings that tell variants apart, such as net.latent=2")
    add("--seed", type=int, help="default: the first")
    add("--fold", type=int, help="default: the first")
    add("--trial", action="append", metavar="ID", help="a trial's id or its start; repeat it to compare")
    add(
        "--compare",
        action="store_true",
        help="all methods and variants that match, in one figure of ball counts",
    )
    add(
        "--only",
        metavar="SECTIONS",
        help="separated by commas (default: all; to compare: biorthogonality,balls)",
    )
    add("--through", type=int, nargs=3, metavar="ROW", help="rows that a slice passes through")
    add(
        "--regions",
        type=int,
        metavar="N",
        help="shrink a window to fit N regions (default: 20000, or 4000 for net=conv)",
    )
    add(
        "--probes",
        type=int,
        default=2000,
        metavar="N",
        help="points that count a ball's regions (default: %(default)s)",
    )
    add("--source", type=Path, metavar="PATH", help="the data folder or file, if it has moved since training")
    add(
        "--config-dir",
        type=Path,
        metavar="DIR",
        help="the folder of your own method or network, as in its sweep",
    )
    add("--out", type=Path, metavar="DIR", help="where to write (default: under inspect/ in the study)")
    return parser


def main(argv: list[str] | None = None) -> int:
    print_any_letter()
    options = _parser().parse_args(argv)
    try:
        with importable(options.config_dir):
            _inspect(options)
    except (UserError, OSError) as error:
        hint = " Choose another folder with --out." if isinstance(error, PermissionError) else ""
        print(f"aebench-inspect: {error}{hint}", file=sys.stderr)
        return 2
    return 0


def _inspect(options: argparse.Namespace) -> None:
    regions = None if options.regions is None else at_least("--regions", options.regions, 1)
    probes = at_least("--probes", options.probes, 1)
    wanted = {name: getattr(options, name) for name in CHOOSERS}
    if options.trial and any(value is not None for value in wanted.values()):
        raise UserError(
            "--trial names the model, so leave out --data, --method, --variant, --seed and --fold."
        )

    # Imported here so that --help answers at once.
    from aebench.inspection import run
    from aebench.inspection.subject import Options, Subject

    asked = options.only and [one_of("section", s.strip(), run.SECTIONS) for s in options.only.split(",")]
    if options.trial:
        records = [find_model(options.study, trial)[0] for trial in dict.fromkeys(options.trial)]
    elif options.compare:
        records = matching(options.study, **wanted)
    else:
        records = [find_model(options.study, **wanted, winner=False)[0]]

    records = with_members(options.study, records)

    def load(record: Record) -> Subject:
        return Subject(options.study, record, Options(regions, probes, options.through), options.source)

    comparing = options.compare or len(records) > 1
    out = options.out or options.study / "inspect" / folder_name(records, comparing)
    if comparing:
        run.compare(names(records), load, asked or run.COMPARED, out)
    else:
        run.inspect(load(records[0]), asked or list(run.SECTIONS), out)
    print(out.absolute())
