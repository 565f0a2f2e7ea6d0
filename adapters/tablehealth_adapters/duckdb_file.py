"""Make a new DuckDB file in one step."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4


def create_whole(file: Path, config: dict[str, Any]) -> None:
    """DuckDB never again opens a file whose header a full disk or a kill has cut short."""
    import duckdb

    draft = file.with_name(f"{file.name}.{uuid4().hex[:8]}")
    try:
        duckdb.connect(draft, config=config).close()
        # Another run was first, or the file system has no links and DuckDB has to make it.
        with suppress(OSError):
            os.link(draft, file)
    finally:
        with suppress(OSError):
            draft.unlink()
