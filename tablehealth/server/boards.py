"""The reading of the history that the pages share, where each one costs money."""

import threading
import time

from tablehealth.operations.board import Board
from tablehealth.project import Project

_BILLED_SECONDS = 60.0


def reused_for(project: Project) -> float:
    return _BILLED_SECONDS * project.serving.history_is_billed


class Boards:
    def __init__(self) -> None:
        self._last: tuple[Project, float, Board] | None = None
        self._lock = threading.Lock()

    def of(self, project: Project) -> Board:
        """Those who wait together share one reading."""
        oldest = time.monotonic() - reused_for(project)
        with self._lock:
            if not (self._last and self._last[0] is project and self._last[1] >= oldest):
                self._last = project, time.monotonic(), project.board()
            return self._last[2]

    def forget(self) -> None:
        with self._lock:
            self._last = None
