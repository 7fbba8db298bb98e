import re
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
REFERENCE = CHECKOUT / "multirun_outputs/reference"


def test_the_manuals_tables_are_those_of_the_stored_studies():
    command = [sys.executable, "-X", "utf8", "-m", "benchmarks.tables", REFERENCE]
    printed = subprocess.check_output(command, cwd=CHECKOUT, encoding="utf-8")
    made = dict(re.findall(r"^(\w+\.\w+)\n\n((?:\|.*\n)+)", printed, re.M))
    manual = "".join(page.read_text(encoding="utf-8") for page in CHECKOUT.glob("docs/**/*.md"))
    shown = re.findall(r"^<!-- table: (\S+) -->\n((?:\|.*\n)*)", manual, re.M)
    assert len(shown) == len(made) > 0, "each table stands once"
    assert dict(shown) == made, "run python -m benchmarks.tables"


def test_the_stored_studies_are_compact():
    assert sum(file.stat().st_size for file in REFERENCE.glob("*/*.*")) < 20_000_000
