import pytest

from aebench.report.figures import drawing


@pytest.fixture
def no_drawing(monkeypatch):
    """Figures take most of a report's time. A test that reads only its text gets empty ones."""

    def blank(_, path, **options):
        path.write_bytes(b"")

    monkeypatch.setattr(drawing.Figure, "savefig", blank)
