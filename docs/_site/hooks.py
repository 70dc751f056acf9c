"""MkDocs hooks that let the same pages be read in the repository and as a site.

Pages link to files by their paths in the repository, so those outside docs/ are brought into the
site. A paragraph that starts with a line such as `<!-- generated: commands -->` is replaced by that
part of the reference.
"""

import re
import runpy
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
TOP_PAGES = {"README.md": "index.md"} | {name: name for name in ("CHANGELOG.md", "CONTRIBUTING.md")}
GENERATORS = runpy.run_path(str(Path(__file__).with_name("reference.py")))["GENERATORS"]

_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")
_MARKER = re.compile(r"^<!-- generated: (.+) -->\n(?:.+\n?)*", re.MULTILINE)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [*DOCS.glob("*.md"), *(ROOT / name for name in TOP_PAGES)]
    linked = {
        (page.parent / target).resolve()
        for page in pages
        for target in _LINK.findall(page.read_text("utf-8"))
    }
    for path in sorted(linked | set(pages)):
        if path.is_file() and not path.is_relative_to(DOCS):
            files.append(File.generated(config, _place_in_site(path), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    folder = Path(str(page.file.abs_src_path)).parent
    markdown = _LINK.sub(lambda link: _place_in_site((folder / link[0]).resolve()), markdown)
    return _MARKER.sub(lambda marker: "\n".join(GENERATORS[marker[1]]()), markdown)


def _place_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix()
    return TOP_PAGES.get(name, f"files/{name}.txt")  # a browser shows .txt, and saves .toml
