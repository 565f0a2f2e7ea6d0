"""Run a tool's work: on the files as they are now, one at a time, and holding nothing after."""

import threading
from collections.abc import Callable

import anyio
from mcp.server.mcpserver.exceptions import ToolError

from tablehealth.errors import TablehealthError
from tablehealth.operations.assisting.api import Assisting
from tablehealth.project import Project
from tablehealth.server.live import LiveProject
from tablehealth.server.log import log
from tablehealth.warehouse.capacity import Capacity
from tablehealth.wording import one_line

_LONGEST_ERROR = 2_000
_SECONDS_TO_CANCEL = 15


class Calls:
    def __init__(self, load: Callable[[], Project]) -> None:
        self._live = LiveProject(load)
        # Two calls must not edit one file, or open a DuckDB file in two modes.
        self._turn = threading.Lock()
        self._open = set[Capacity]()

    async def run[T](self, work: Callable[[Assisting], T], *, builds: bool = False) -> T:
        """One that `builds` has its statements cancelled when the client cancels it or leaves."""
        self._open.add(capacity := Capacity())
        try:
            return await anyio.to_thread.run_sync(
                self._in_turn, work, capacity, builds, abandon_on_cancel=True
            )
        except TablehealthError as error:
            told = (f"{p.at}: {p.sentence}" if p.at else p.sentence for p in error.problems)
            raise ToolError(one_line("; ".join(told), _LONGEST_ERROR)) from None
        except Exception as error:  # Its text may quote a cell.
            log.exception("A tool failed.")
            raise ToolError(f"tablehealth hit a bug of its own ({type(error).__name__})") from None
        finally:
            capacity.cancel()
            self._open.discard(capacity)

    def finish(self) -> None:
        """Cancel every call. It needs a moment to tell the warehouse, or its statement runs on."""
        for capacity in self._open.copy():
            capacity.cancel()
        if self._turn.acquire(timeout=_SECONDS_TO_CANCEL):
            self._turn.release()

    def _in_turn[T](self, work: Callable[[Assisting], T], capacity: Capacity, builds: bool) -> T:
        with self._turn:
            project, problem = self._live.current(), self._live.problem
            if problem and builds:
                raise TablehealthError(problem, "Nothing can be changed until they are mended.")
            try:
                # Sharing lets a call be cancelled, but opens a DuckDB file for writing.
                project = project.sharing(capacity) if builds else project
                return work(project.assisting.noting(problem))
            finally:
                capacity.close_idle(0)
