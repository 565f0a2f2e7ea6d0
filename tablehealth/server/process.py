"""The server's life: listen, work in the background, and stop when the running calls are done."""

import gc
import socket
import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from types import FrameType

import uvicorn

from tablehealth.errors import ConfigError, TablehealthError
from tablehealth.history.clients import Client
from tablehealth.project import Project
from tablehealth.server.api import Api
from tablehealth.server.app import build_app
from tablehealth.server.background import Background
from tablehealth.server.boards import Boards
from tablehealth.server.live import LiveProject
from tablehealth.server.log import log, start_logging
from tablehealth.server.oauth import Authority
from tablehealth.server.options import Options
from tablehealth.server.roster import Roster
from tablehealth.server.site import Site
from tablehealth.server.triggering import Triggers
from tablehealth.server.visitors import Visitors
from tablehealth.warehouse.capacity import Capacity

_IDLE_SECONDS = 60
_PYTHONS_OWN_THRESHOLD = 2_000, 10, 10
_Chore = Callable[[threading.Event], None]


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, capacity: Capacity) -> None:
        super().__init__(config)
        self._capacity = capacity
        self.stopping = threading.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's own, it doesn't raise the signal again, so the exit code is 0."""
        if self.should_exit:
            self._capacity.cancel()
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("Stopping once the running calls are done. A second signal cancels them.")
        self.stopping.set()
        await super().shutdown(sockets)


def serve(loaders: Sequence[Callable[[], Project]], options: Options) -> None:
    """Each loader is of one target. The first one's history has the clients."""
    start_logging()
    capacity = Capacity()
    by_target: dict[str, LiveProject] = {}
    for load in loaders:  # The default target may be named again, and must not tick twice.
        live = LiveProject(partial(_load_sharing, load, capacity))
        by_target.setdefault(live.target, live)
    served = list(by_target.values())
    passes = [Background(live, options.poll) for live in served if options.poll]
    roster = Roster(lambda: served[0].current().serving.clients())

    def note_undelivered() -> None:
        for each in passes:
            each.note_undelivered()

    visitors, boards = Visitors(served[0]), Boards()

    def note_change() -> None:
        boards.forget()
        for each in passes[:1]:
            each.plan_again()

    authority = Authority(roster, options.token_seconds)
    app = build_app(
        authority,
        Triggers(served, options.throttle_seconds, note_undelivered),
        Api(served[0], authority, note_change),
        Site(served[0], visitors, boards, note_change),
    )
    config = uvicorn.Config(app, log_config=None, access_log=False, server_header=False, ws="none")
    server = _Server(config, capacity)
    with _listen(options.host, options.port) as listener:
        _read_clients(roster)
        gc.freeze()  # What start-up made is here to stay, and from now on there is garbage.
        gc.set_threshold(*_PYTHONS_OWN_THRESHOLD)
        chores: list[_Chore] = [each.run for each in passes]
        chores.append(partial(_close_idle_connections, capacity))
        with server.capture_signals():
            targets = ", ".join(live.target for live in served)
            log.info("Serving %s at %s", targets, _address(listener))
            if options.opens_browser:
                _open(f"{_address(listener)}/sign-in?invitation={visitors.invite()}")
            with _in_threads(chores, server.stopping):
                server.run([listener])
    capacity.close_idle(0)
    log.info("Stopped.")


def _load_sharing(load: Callable[[], Project], capacity: Capacity) -> Project:
    return load().sharing(capacity)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        why = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        fix = "Choose another `--host` or `--port`."
        raise ConfigError(f"can't listen on {host}, port {port}: {why}", fix) from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _open(link: str) -> None:
    print(f"This link signs you in, once, within 10 minutes:\n  {link}", flush=True)
    # A browser in the terminal doesn't return until it is closed.
    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _read_clients(roster: Roster[Client]) -> None:
    try:
        roster.refresh()
    except TablehealthError as error:
        log.error("Nobody can sign in until the clients can be read: %s", error.sentence)
    else:
        if roster.is_empty:
            log.info("There is no client yet. `tablehealth client create` makes one.")


def _close_idle_connections(capacity: Capacity, stop: threading.Event) -> None:
    while not stop.wait(_IDLE_SECONDS / 6):
        capacity.close_idle(_IDLE_SECONDS)


@contextmanager
def _in_threads(chores: Sequence[_Chore], stop: threading.Event) -> Iterator[None]:
    threads = [threading.Thread(target=chore, args=[stop]) for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
