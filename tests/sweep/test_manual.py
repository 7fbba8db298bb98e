"""The manual's commands, run in order for one epoch. Three other pages have a test_pages.py."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aebench.inspection.cli import main as inspect
from aebench.report.cli import main as report

CHECKOUT = Path(__file__).parents[2]
SMALL = ["trainer.max_epochs=1", "stack.workers=1", "wandb.mode=disabled"]
METHODS = sorted(
    f"docs/methods/{page.name}" for page in (CHECKOUT / "docs/methods").glob("*.md") if page.stem != "index"
)
ON_REAL_DATA = [
    pytest.param(f"docs/reference/{name}.md", marks=pytest.mark.real_data) for name in ("data", "images")
]


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", (CHECKOUT / page).read_text(encoding="utf-8"), re.M | re.S)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if line.startswith("aebench")]


def write_own_files():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(60, 12))).add_prefix("x").assign(diagnosis=["ill", "well"] * 30)
    table.to_csv("patients.csv", index=False)
    for part in ("train", "test"):
        np.save(f"{part}.npy", random.normal(size=(20, 16)))
        Path(part).mkdir()
        for label in ("yes", "no"):
            windows = ("".join(random.choice(list("ACGT"), 12)) for _ in range(10))
            Path(part, f"{label}.fasta").write_text("".join(f">site\n{window}\n" for window in windows))
    for label in ("cats", "dogs"):
        Path("my_photos", label).mkdir(parents=True)
        for i in range(10):
            Image.fromarray(random.integers(255, size=(9, 9, 3), dtype=np.uint8)).save(
                f"my_photos/{label}/{i}.png"
            )


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", ["README.md", "docs/reference/files.md", "docs/guides/geometry.md", *METHODS, *ON_REAL_DATA]
)
def test_a_pages_commands(page, aebench, monkeypatch, request):
    monkeypatch.chdir(aebench.folder)
    write_own_files()
    real = request.node.get_closest_marker("real_data")
    environment = {"AEBENCH_DATA": str(request.getfixturevalue("real_data"))} if real else {}
    assert commands(page)
    for program, *arguments in commands(page):
        if program == "aebench-report":
            assert report(arguments) == 0
            assert Path(arguments[0], "report/index.html").exists()
        elif program == "aebench-inspect":
            assert inspect([*arguments, "--only", "biorthogonality"]) == 0
            assert list(Path(arguments[0]).glob("inspect/*/numbers.json"))
        elif not any(
            argument.startswith("experiment=") for argument in arguments
        ):  # test_planning.py plans those
            extra = ["pretrain.epochs=1"] if "task=classification" in arguments else []
            extra += ["data.train_size=100", "data.test_size=100"] * bool(
                {"data=mnist", "data=shapes"} & {*arguments}
            )
            run = aebench([*arguments, *SMALL, *extra], tiny=False, **environment)
            assert "Results are in" in run.err and "diverged" not in run.err


def test_links_lead_somewhere():
    pages = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), CHECKOUT / "multirun_outputs/README.md"]
    for page in pages:
        prose = re.sub(r"`[^`]+`", "", page.read_text(encoding="utf-8"))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            file = page.parent / target if target else page
            assert file.exists(), f"{page.name}: {target}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.M)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"
