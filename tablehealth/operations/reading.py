"""Open the history or the checked target, only to read it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tablehealth.config.config import Config
from tablehealth.history.store import History
from tablehealth.operations.connecting import connections, open_history
from tablehealth.warehouse.adapter import Access
from tablehealth.warehouse.session import Session


@contextmanager
def readable_history(config: Config) -> Iterator[History]:
    own_file = config.history.target is not config.suite.target
    with connections(config) as sessions:
        yield open_history(
            config, sessions, _access(config, Access.CREATE if own_file else Access.WRITE)
        )


@contextmanager
def checked_session(config: Config) -> Iterator[Session]:
    target = config.suite.target
    together = config.history.target.adapter.describe() == target.adapter.describe()
    with connections(config) as sessions:
        yield sessions.open(target.name, _access(config, Access.WRITE if together else Access.READ))


def _access(config: Config, of_a_run: Access) -> Access:
    """On a server, as a run opens it: one process can't have a DuckDB file open in two modes."""
    return of_a_run if config.choices.shared else Access.READ
