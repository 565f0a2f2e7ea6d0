"""A throw-away PostgreSQL server from the system's build, on a free loopback port.

Run as a program, this exits with 1 if PostgreSQL is not installed.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_LOOPBACK_ONLY = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"


def find_binaries() -> Path | None:
    """Debian keeps the server's programs off the PATH."""
    on_path = shutil.which("initdb")
    installed = [Path(on_path).resolve()] if on_path else []
    installed += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return installed[0].parent if installed else None


@dataclass(frozen=True)
class Server:
    binaries: Path
    folder: Path
    system_user: str | None
    port: int
    password: str

    @property
    def login(self) -> dict[str, str | int]:
        """In the keys of a dbt profile, which libpq also takes."""
        where = {"host": "127.0.0.1", "port": self.port, "dbname": "postgres"}
        return {**where, "user": "tester", "password": self.password}  # type: ignore[dict-item]

    @property
    def log(self) -> Path:
        return self.folder / "server.log"

    def start(self) -> None:
        self.call("pg_ctl", "start", "--log=server.log")

    def crash(self) -> None:
        """Stop without a checkpoint, as a power cut would. It may have stopped already."""
        with suppress(subprocess.CalledProcessError):
            self.call("pg_ctl", "stop", "--mode=immediate")

    def psql(self, script: str) -> None:
        self.call("psql", "-X", "-vON_ERROR_STOP=1", stdin=script)

    def call(self, program: str, *arguments: str, stdin: str = "") -> None:
        env = {"PGDATA": f"{self.folder}/data", "PGHOST": "127.0.0.1", "PGPORT": str(self.port)}
        env |= {"PGUSER": "tester", "PGPASSWORD": self.password, "PGDATABASE": "postgres"}
        subprocess.run(
            [self.binaries / program, *arguments],
            input=stdin.encode(),
            stdout=subprocess.DEVNULL,
            cwd=self.folder,
            env=env | {"LC_ALL": "C"},
            user=self.system_user,
            check=True,
        )


@contextmanager
def throwaway_postgres(settings: str = "") -> Iterator[Server]:
    binaries = find_binaries()
    if binaries is None:
        raise RuntimeError("PostgreSQL is not installed. `make test` installs it.")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Root's own temporary folder may be closed to other users.
    with tempfile.TemporaryDirectory(dir="/tmp" if user else None) as folder:
        server = Server(binaries, Path(folder), user, port, secrets.token_hex(16))
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(server.password)
        Path(folder, "password").chmod(0o644)
        # md5 keeps a login cheap for the benchmark's tools that connect once per check.
        options = ("-Utester", "-Amd5", "--pwfile=password", "-EUTF8", "--no-locale", "--no-sync")
        server.call("initdb", *options)
        with Path(folder, "data", "postgresql.conf").open("a") as conf:
            conf.write(_LOOPBACK_ONLY + settings)
        server.start()
        try:
            yield server
        finally:
            server.crash()


if __name__ == "__main__":
    sys.exit(0 if find_binaries() else 1)
