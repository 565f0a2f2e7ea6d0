"""The real program in a process of its own, which waits for the test before each step.

A step is the moment before a connection is opened, or before or after a statement. So a test
reaches every stage of a run without sleeping, and without knowing its statements.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import wait
from typing import NamedTuple

from tablehealth.__main__ import main
from tablehealth.warehouse.adapter import Adapter
from tablehealth.warehouse.registry import adapter_class

HURRIED = {"lease_seconds": 1, "retry_pauses": (0.01, 0.05, 0.1)}
_CONNECTING = "before connecting"

# Forking spares each of some hundred runs the imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(__name__, "duckdb", "psycopg", "pytest", "sqlglot"),
        *("tablehealth.cli.main", "tablehealth.operations.notifying", "tablehealth.project"),
    ]
)


class Ending(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Stepped:
    def __init__(self, project, *words):
        self._line, theirs = _PROCESSES.Pipe()
        (self._stdout, stdout), (self._stderr, stderr) = (_PROCESSES.Pipe(False) for _ in "12")
        pace = {name: getattr(Adapter, name) for name in HURRIED}
        arguments = project.path, dict(os.environ), pace, words, theirs, stdout, stderr
        self.process = _PROCESSES.Process(target=_program, args=arguments, daemon=True)
        self.process.start()
        for end in theirs, stdout, stderr:
            end.close()
        self._waiting = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()  # A failed test may leave it waiting.

    def step(self):
        """Let it go on to its next step, and return that, or None if it has ended."""
        self.let_go()
        assert self._line.poll(30), "the run hangs"
        return self.arrival()

    def arrival(self):
        with suppress(EOFError, ConnectionError):
            step, self._waiting = self._line.recv(), True
            return step
        return None

    def fileno(self):
        return self._line.fileno()

    def let_go(self):
        if self._waiting:
            self._waiting = False
            with suppress(ConnectionError):  # It has been killed.
                self._line.send(None)

    def finish(self):
        while self.step():
            pass
        texts = []
        for stream in self._stdout, self._stderr:
            with stream, os.fdopen(stream.fileno(), closefd=False) as file:
                texts.append(file.read())
        self.process.join()
        self._line.close()
        return Ending(self.process.exitcode, *texts)


def in_step(runs):
    """Let runs take each step together until they end, so that they meet at every race."""
    going = expected = set(runs)
    while going:
        come = set(wait(going, 30))
        assert come, "the runs hang"
        # One that doesn't come soon is held up by another's lock, and is left behind.
        while (late := expected - come) and (more := wait(late, 0.2)):
            come.update(more)
        steps = {run: step for run in come if (step := run.arrival())}
        going = going - come | steps.keys()
        expected = {run for run, step in steps.items() if step != _CONNECTING}  # That may wait.
        for run in steps:
            run.let_go()


def limit_files(pid, size, user=None):
    """From now on its writes past that many bytes of a file fail, as they do on a full disk."""
    command = ["prlimit", f"--pid={pid}", f"--fsize={size}:"]
    subprocess.run(command, user=user, capture_output=True)  # The process may have just ended.


def _program(folder, environ, pace, words, line, stdout, stderr):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ, TABLEHEALTH_TRACEBACK="")
    for number, stream in (1, stdout), (2, stderr):
        os.dup2(stream.fileno(), number)
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, closefd=False) for number in (1, 2))
    for name, value in pace.items():
        setattr(Adapter, name, value)
    one_at_a_time = threading.Lock()

    def pause(step):
        with one_at_a_time:
            line.send(step)
            line.recv()

    for name in "duckdb", "postgres":
        _make_wait(adapter_class(name), pause)
    sys.argv = ["tablehealth", *map(str, words)]
    main()


def _make_wait(adapter, pause):
    connect, execute = adapter.connect, adapter.execute

    def connecting(self, *arguments):
        pause(_CONNECTING)
        return connect(self, *arguments)

    def executing(self, connection, sql, **options):
        shown = " ".join(sql.split())[:120]
        pause(f"before {shown}")
        rows = execute(self, connection, sql, **options)
        pause(f"after {shown}")
        return rows

    adapter.connect, adapter.execute = connecting, executing
