"""A loopback relay in front of the test's own server, that can cut its connections."""

import select
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.behind = self.server_address[1], ("127.0.0.1", port)
        self.clients = set()
        self.loses_a_reply = False

    def cut(self):
        for client in self.clients.copy():
            with suppress(OSError):  # It may have just closed.
                client.shutdown(socket.SHUT_RDWR)


class _Relay(BaseRequestHandler):
    def handle(self):
        proxy, client = self.server, self.request
        proxy.clients.add(client)
        with suppress(OSError), socket.create_connection(proxy.behind) as server:
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                if source is server and proxy.loses_a_reply:
                    proxy.loses_a_reply = False
                    break
                (client if source is server else server).sendall(data)
        proxy.clients.discard(client)


@contextmanager
def proxy_to(port):
    with Proxy(port) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
            proxy.cut()
