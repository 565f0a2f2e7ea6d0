"""A loopback proxy that makes a local server as slow to reach as a distant one."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from socketserver import BaseRequestHandler, ThreadingTCPServer

LOOPBACK = "127.0.0.1"


class Proxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port: int, round_trip_seconds: float) -> None:
        super().__init__((LOOPBACK, 0), _Line)
        self.port: int = self.server_address[1]
        self.server_port, self.round_trip_seconds = port, round_trip_seconds
        self.lines: list[_Line] = []

    def take_round_trips(self) -> int:
        """How often a client has had to wait since the last call, to connect and sign in too."""
        lines, self.lines = self.lines, []
        return sum(line.round_trips for line in lines)


class _Line(BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        self.round_trips, self._client_spoke_last = 1, False
        self.server.lines.append(self)
        time.sleep(self.server.round_trip_seconds)  # TCP's handshake.
        with socket.create_connection((LOOPBACK, self.server.server_port)) as upstream:
            replies = threading.Thread(target=self._relay, args=(upstream, self.request))
            replies.start()
            self._relay(self.request, upstream)
            replies.join()

    def _relay(self, source: socket.socket, sink: socket.socket) -> None:
        """Reading goes on while bytes are held back, so a long message is delayed only once."""
        held: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        writer = threading.Thread(target=_deliver, args=(held, sink))
        writer.start()
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.round_trips += self._client_spoke_last and sink is self.request
                self._client_spoke_last = source is self.request
                held.put((time.monotonic() + self.server.round_trip_seconds / 2, data))
        held.put((0, b""))
        writer.join()


def _deliver(held: SimpleQueue[tuple[float, bytes]], sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for due, data in iter(held.get, (0, b"")):
            time.sleep(max(0.0, due - time.monotonic()))
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def delaying(port: int, round_trip_seconds: float) -> Iterator[Proxy]:
    with Proxy(port, round_trip_seconds) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
