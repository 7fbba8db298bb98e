"""For MkDocs: a link to a config or another file of the checkout leads to a page that shows that file."""

import logging
import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

DOCS = Path(__file__).parent
LINK = re.compile(r"\]\(((?:\.\./)+[^)#]*)(#[^)]*)?\)")
log = logging.getLogger("mkdocs.hooks")


def on_files(files: Files, config: Any) -> None:
    pages = files.documentation_pages()
    targets = {_outside(page, link[1]) for page in pages for link in LINK.finditer(page.content_string)}
    for target in sorted(filter(None, targets)):
        if not (DOCS.parent / target).exists():
            log.warning("A page links to %s, which does not exist.", target)
            continue
        files.append(File.generated(config, f"source/{target}.md", content=_shown(target)))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    def relinked(link: re.Match[str]) -> str:
        target = _outside(page.file, link[1])
        return f"]({'../' * page.file.src_uri.count('/')}source/{target}.md)" if target else link[0]

    return markdown if page.file.src_uri.startswith("source/") else LINK.sub(relinked, markdown)


def _outside(page: File, link: str) -> str | None:
    target = Path(os.path.normpath(DOCS / Path(page.src_uri).parent / link))
    return None if target.is_relative_to(DOCS) else target.relative_to(DOCS.parent).as_posix()


def _shown(target: str) -> str:
    place = DOCS.parent / target
    parts = [f"# `{target}`"]
    for file in sorted(place.rglob("*.yaml")) if place.is_dir() else [place]:
        if place.is_dir():
            parts.append(f"## `{file.relative_to(place).as_posix()}`")
        parts.append(f"````{file.suffix[1:]}\n{file.read_text(encoding='utf-8')}````")
    return "\n\n".join(parts)
