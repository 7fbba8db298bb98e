"""Rendering a page that is one file, with its style, script and pictures inside it."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from aebench.report.figures.style import colour


def render(template: str, package: str = "aebench.report", **values: Any) -> str:
    """A template in another `package` may import `parts.html.j2` and include `page.css` and `page.js` too."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name, ".") for name in (package, "aebench.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"colour": colour, "embedded": _embedded}
    return templates.get_template(template).render(**values)


def _embedded(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()
