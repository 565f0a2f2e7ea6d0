"""Time each command, call, page and assistant tool at one size, and at ten times that."""

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from shlex import split
from typing import NamedTuple

import requests

from benchmarks.scale_project import ADMIN, Shop, Size
from tablehealth import Project
from tablehealth.history.clients import SCOPES
from tablehealth.remote import TOKEN_PATH, TRIGGER_PATH
from testbeds.postgres import throwaway_postgres

SIZES = Size("usual", 100, 10_000), Size("large", 1_000, 100_000), Size("old", 1_000, 1_000_000)
PROGRAM = str(Path(sys.executable).with_name("tablehealth"))
STOPWATCH = Path(__file__).with_name("stopwatch.py")
# `{n}` is another number each time.
COMMANDS = [
    *("run", "status", "tick", "validate", "debug", "compile", "after-build"),
    *("run wide", "run sales --rejudge", "backtest sales volume", "trigger t0", "record build t0"),
    *("publish candidate --to gated", "history t0", "rows t0 positive", "suggest wide"),
    *("check add t1 name=new{n} type=row_count max=99{n}", "check silence t1 key --reason=noisy"),
    *("never-stale t{n}", "routes test", "inbox", "user list", "client list", "report report"),
]
PAGES = [
    *("/", "/tables/t0", "/tables/wide?tab=schema", "/tables/sales", "/map"),
    *("/map?lens=freshness&table=t50", "/routing", "/inbox", "/api/v1/status"),
]
TOOLS = {
    "list_tables": {},
    "list_checks": {"table": "wide"},
    "explain_check": {"table": "t0", "check": "positive"},
    "check_sql": {"sql": "select * from t99 join t50 using (id)"},
    "profile_table": {"table": "t0"},
    "silence_check": {"table": "t2", "check": "key", "reason": "noisy"},
}
_SLOW_SECONDS = 3  # What takes longer is timed once.


class Taken(NamedTuple):
    seconds: float
    megabytes: float | None = None


Timers = dict[str, Callable[[], Taken]]


def command(shop: Shop, words: str, numbers: Iterator[int]) -> Taken:
    if words == "after-build":
        shop.write_run_results()
    return program(shop.folder, PROGRAM, *split(words.format(n=next(numbers))))


def program(folder: Path, *words: str) -> Taken:
    report = folder / "stopwatch.json"
    timed = [sys.executable, STOPWATCH, report, *words]
    done = subprocess.run(timed, cwd=folder, capture_output=True, text=True, check=True)
    seconds, megabytes, code = json.loads(report.read_text())
    if code not in (0, 1) or "Traceback" in done.stderr:
        sys.exit(f"{words} exited with {code}: {done.stderr or done.stdout[-2_000:]}")
    return Taken(seconds, megabytes)


def call(work: Callable[[], object]) -> Taken:
    start = time.perf_counter()
    work()
    return Taken(time.perf_counter() - start)


@contextmanager
def started(shop: Shop, words: str, **streams: int) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(
        [PROGRAM, *split(words)], cwd=shop.folder, text=True, **streams
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server(shop: Shop) -> Iterator[Timers]:
    client = Project.load(shop.folder, profiles_dir=shop.folder).create_client("bench", SCOPES)
    with started(shop, "serve --port=0 --throttle=0 --no-tick", stderr=subprocess.PIPE) as process:
        url, http = re.search(r"http://\S+", process.stderr.readline())[0], requests.Session()

        def send(method: str, path: str, **options: object) -> requests.Response:
            reply = http.request(method, url + path, **options)
            if not reply.ok or (reply.history and "sign-in" in reply.url):
                sys.exit(f"{path} gave {reply.status_code}: {reply.text}")
            return reply

        csrf = re.search(r'"csrf" value="(\w+)', send("GET", "/sign-in").text)[1]
        send("POST", "/sign-in", data={"csrf": csrf, "email": ADMIN, "password": shop.password})
        login = {"client_id": client.client_id, "client_secret": client.client_secret}
        bodies = {
            TOKEN_PATH: {"data": {"grant_type": "client_credentials", **login}},
            TRIGGER_PATH: {"json": {"entity_ids": [{"synq_path": {"path": "t0"}}]}},
            "/api/v1/silence": {"json": {"table": "t3", "check": "key", "reason": "noisy"}},
        }
        token = send("POST", TOKEN_PATH, **bodies[TOKEN_PATH]).json()["access_token"]
        http.headers["Authorization"] = f"Bearer {token}"
        calls = {f"GET {path}": partial(send, "GET", path) for path in PAGES}
        calls |= {f"POST {p}": partial(send, "POST", p, **body) for p, body in bodies.items()}
        yield {name: partial(call, work) for name, work in calls.items()}


@contextmanager
def assistant(shop: Shop) -> Iterator[Timers]:
    with started(shop, "mcp --build", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def tell(**message: object) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def ask(method: str, **params: object) -> None:
            tell(id=next(ids), method=method, params=params)
            reply = json.loads(process.stdout.readline())
            if "error" in reply or reply["result"].get("isError"):
                sys.exit(f"{params} gave {reply}")

        ids, client = count(), {"name": "bench", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        tell(method="notifications/initialized")
        calls = {
            name: partial(ask, "tools/call", name=name, arguments=a) for name, a in TOOLS.items()
        }
        yield {f"tool {name}": partial(call, work) for name, work in calls.items()}


@contextmanager
def commands(shop: Shop) -> Iterator[Timers]:
    numbers = count(10)
    yield {words: partial(command, shop, words, numbers) for words in COMMANDS}


def best(timers: list[Callable[[], Taken]], repeats: int) -> list[Taken]:
    """In turn, so that a change in the machine's load falls on all alike."""
    rounds = [[timer() for timer in timers]]
    if min(each.seconds for each in rounds[0][1:]) < _SLOW_SECONDS:
        rounds += ([timer() for timer in timers] for _ in range(repeats - 1))
    return [min(each) for each in zip(*rounds, strict=True)]


def print_row(name: str, usual: Taken, large: Taken, old: Taken) -> None:
    memory = f"{large.megabytes / usual.megabytes:.1f}" if usual.megabytes else ""
    growth = f"{large.seconds / usual.seconds:.1f} | {memory} | {old.seconds / large.seconds:.2f}"
    name = name.replace("{n}", "1")
    print(f"| `{name}` | {usual.seconds:.3f} | {large.seconds:.3f} | {growth} |", flush=True)


def measure(shops: list[Shop], only: str) -> None:
    print("| What | Usual s | Large s | Time | Memory | History |\n|---|---|---|---|---|---|")
    for interface, repeats in (commands, 3), (server, 5), (assistant, 3):
        with ExitStack() as stack:
            timers = [stack.enter_context(interface(shop)) for shop in shops]
            for name in filter(re.compile(only).search, timers[0]):
                print_row(name, *best([each[name] for each in timers], repeats))
    print_row(
        "prune", *best([partial(command, shop, "prune --keep=9d", count()) for shop in shops], 1)
    )


def measure_start(folder: Path) -> None:
    timers = [
        partial(program, folder, *words)
        for words in ((sys.executable, "-c", ""), (PROGRAM, "--help"))
    ]
    bare, own = (each.seconds for each in best(timers, 20))
    print(f"`--help`: {own * 1e3:.0f} ms, {own / bare:.1f} times a bare interpreter's")
    for words in "init", "demo":
        print(f"`{words}`: {program(folder, PROGRAM, words).seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    engines = "duckdb", "postgres"
    parser.add_argument("--engine", nargs="+", choices=engines, default=engines)
    parser.add_argument("--only", default="", metavar="PATTERN", help="of the rows to time")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that PostgreSQL is stopped.
    with tempfile.TemporaryDirectory() as scratch:
        measure_start(Path(scratch))
    for engine in args.engine:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            login = (
                stack.enter_context(throwaway_postgres()).login if engine == "postgres" else None
            )
            print(f"\n{engine}\n")
            measure([Shop(folder / size.name, size, login, args.seed) for size in SIZES], args.only)


if __name__ == "__main__":
    main()
