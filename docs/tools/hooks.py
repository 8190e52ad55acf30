"""Brings the pages and examples that live outside `docs` into the MkDocs site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
_OUTSIDE = {"README.md": "index.md", "PHYSICS.md": "PHYSICS.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files: Files, config: Any) -> Files:
    pages = {page: _read(ROOT / name) for name, page in _OUTSIDE.items()}
    pages["CITATION.cff"] = _read(ROOT / "CITATION.cff")
    scripts = sorted((ROOT / "examples").glob("*.py"))
    listings = (f"\n## {script.stem}\n\n```python\n{_read(script)}```\n" for script in scripts)
    pages["examples.md"] = "# Examples\n\nEach is a script in `examples`.\n" + "".join(listings)
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, **context: Any) -> str:
    """Links are written for the repository, and here every page is in one folder."""
    markdown = re.sub(r"\]\((docs|\.\.)/", "](", markdown).replace("](README.md", "](index.md")
    markdown = re.sub(r"\]\(examples/(\w+)\.py\)", r"](examples.md#\1)", markdown)
    return markdown.replace("](examples)", "](examples.md)")


def _read(path: Path) -> str:
    return path.read_text("utf-8")
