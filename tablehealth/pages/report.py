"""The pages as static files."""

import shutil
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

from tablehealth.errors import ConfigError, Location
from tablehealth.operations.board import Board
from tablehealth.pages.addresses import LENSES, TABS, Files
from tablehealth.pages.rendering import ASSETS
from tablehealth.pages.views import Page, Views
from tablehealth.scaffold.starter import writing

_WRITTEN = ".tablehealth-report"  # The list of a report's files, by which the next replaces them.
_TABLES_AT_ONCE = 500


def write_report(board: Board, directory: Path) -> int:
    """Return the number of pages. No file is replaced or deleted but an earlier report's."""
    labels, to = list(board.tables), Files()
    for some in batched(labels, _TABLES_AT_ONCE, strict=False):
        board.details(some)
    board.schemas(labels)
    mapped = [label for label in labels if board.is_stored(label)]
    pages = [to.tables(), *(to.table(label, tab) for label in labels for tab in TABS)]
    pages += [to.map(lens, label) for label in (None, *mapped) for lens in LENSES]
    assets = {f"assets/{each.name}": each for each in ASSETS.iterdir()}
    with writing():
        earlier = _claim(directory, [*pages, *assets])
        for page in _pages(Views(board, to), labels, mapped):
            _made_room_for(directory / page.address).write_text(page.html, encoding="utf-8")
        for name, source in assets.items():
            shutil.copyfile(source, _made_room_for(directory / name))
        for page_of_a_dropped_table in directory.glob("tables/*/*.html"):
            name = page_of_a_dropped_table.relative_to(directory).as_posix()
            if name in earlier:
                page_of_a_dropped_table.unlink()
        (directory / _WRITTEN).write_text("\n".join([*pages, *assets]), encoding="utf-8")
    return len(pages)


def _claim(directory: Path, names: list[str]) -> set[str]:
    """Note the files before any is written, and return the earlier ones that are now too many."""
    note = directory / _WRITTEN
    earlier = set(note.read_text(encoding="utf-8").splitlines()) if note.exists() else set()
    if foreign := next((n for n in names if n not in earlier and (directory / n).exists()), None):
        cause = "this file is not from an earlier report, and would be replaced"
        raise ConfigError(cause, "Name another folder.", Location(str(directory / foreign)))
    _made_room_for(note).write_text("\n".join({*earlier, *names}), encoding="utf-8")
    return earlier - set(names)


def _pages(views: Views, labels: list[str], mapped: list[str]) -> Iterator[Page]:
    yield views.tables()
    yield from (views.table(label, tab) for label in labels for tab in TABS)
    yield from (views.map(lens, label) for label in (None, *mapped) for lens in LENSES)


def _made_room_for(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file
