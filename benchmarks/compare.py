"""Time tablehealth, its peers and hand-written SQL on the same checks. See docs/benchmarks.md."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from statistics import median, median_low

from benchmarks import engines
from benchmarks import workload as workloads
from benchmarks.engines import Database
from benchmarks.report import Result, print_ratios, print_table
from benchmarks.tools import NO_TELEMETRY, TOOLS, Job
from benchmarks.workload import Workload

STOPWATCH = Path(__file__).resolve().with_name("stopwatch.py")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tablehealth-bench"
ENOUGH_SECONDS = 15  # A tool that has been timed for this long is not run again.
EVERY_TOOL = ("floor", "dbt", "soda3", "soda4", "tablehealth", "imported")
USUAL_TOOLS = {
    "remote": ("soda3", "soda4", "tablehealth"),  # dbt would wait for 2,000 statements.
    "varied": ("dbt", "soda3", "soda4", "tablehealth"),
    "window": ("tablehealth", "windowed"),
}


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def install(name: str, cache: Path) -> Path:
    """Return the tool's program, after making its virtual environment if need be."""
    tool, home = TOOLS[name], cache / "venvs" / name
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_text() != tool.requirements:
        note(f"installing {name}")
        python = shutil.which(tool.python or sys.executable)
        if not python:
            sys.exit(f"{name} needs {tool.python}. Install that, or choose others with --tool.")
        subprocess.run([python, "-m", "venv", "--clear", home], check=True)
        pip = [str(home / "bin" / "pip"), "install", "-qq", "--disable-pip-version-check"]
        subprocess.run([*pip, *tool.requirements.split()], check=True)
        stamp.write_text(tool.requirements)
    return home / "bin" / tool.program


def fault(job: Job, workload: Workload, output: str, exit_code: int) -> str:
    """Say what is wrong with a run, or nothing if it is right."""
    if exit_code != job.exit_code:
        return f"exit code {exit_code}, not {job.exit_code}"
    try:
        verdicts = job.read(output)
    except (OSError, ValueError, KeyError, TypeError) as error:
        return f"unreadable results: {error!r}"
    wrong = sorted({name for name, _ in verdicts.items() ^ workload.expected.items()})
    return f"{len(wrong)} wrong or missing verdicts, such as {wrong[0]}" if wrong else ""


def run_once(
    program: Path, job: Job, folder: Path, workload: Workload, database: Database
) -> Result:
    report = folder / "stopwatch.json"
    database.take_statement_count()
    done = subprocess.run(
        [sys.executable, STOPWATCH, report, program, *job.arguments],
        cwd=folder,
        env=os.environ | NO_TELEMETRY | job.env,
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, peak_mb, exit_code = json.loads(report.read_text())
    counts = database.take_statement_count(), database.take_round_trips()
    problem = fault(job, workload, done.stdout, exit_code)
    note(f"  {folder.name}: {seconds:.2f} s")
    if problem:
        note(f"  WRONG: {problem}\n{(done.stderr or done.stdout)[-1000:]}")
    tool = folder.name
    return Result(database.engine, workload.name, tool, seconds, peak_mb, *counts, not problem)


def timed_runs(samples: list[Result]) -> list[Result]:
    """The first is a warm-up, unless it is so long that warming up would make no difference."""
    if samples and samples[0].seconds > ENOUGH_SECONDS and not TOOLS[samples[0].tool].parses:
        return samples
    return samples[1:]


def summarise(samples: list[Result]) -> Result:
    """Take medians over the timed runs. The warm-up must be correct too."""
    timed = timed_runs(samples)
    counts = [sample.statements for sample in timed if sample.statements is not None]
    return replace(
        timed[-1],
        runs=len(timed),
        seconds=round(median(sample.seconds for sample in timed), 3),
        peak_mb=round(median(sample.peak_mb for sample in timed)),
        statements=median_low(counts) if counts else None,
        correct=all(sample.correct for sample in samples),
    )


def compare(
    workload: Workload, database: Database, programs: dict[str, Path], runs: int, cache: Path
) -> list[Result]:
    """Run the tools in turn, round after round, so that a change of load hits them all."""
    samples: dict[str, list[Result]] = {name: [] for name in programs}
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        jobs = {}
        for name in programs:
            Path(scratch, name).mkdir()
            jobs[name] = TOOLS[name].prepare(workload, database, Path(scratch, name))
        os.sync()
        for _, name in product(range(1 + runs), programs):
            if sum(sample.seconds for sample in timed_runs(samples[name])) > ENOUGH_SECONDS:
                continue
            folder = Path(scratch, name)
            samples[name].append(run_once(programs[name], jobs[name], folder, workload, database))
    return [summarise(each) for each in samples.values()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for option, names in ("engine", engines.NAMES), ("workload", workloads.NAMES), ("tool", TOOLS):
        parser.add_argument(f"--{option}", nargs="+", action="extend", choices=list(names))
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="at most (default 3)")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    installed = Path(sys.executable).with_name("tablehealth")
    parser.add_argument("--tablehealth", metavar="EXECUTABLE", default=str(installed))
    parser.add_argument("--cache", type=Path, default=CACHE)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    args = parser.parse_args()
    if not shutil.which(args.tablehealth):
        parser.error(f"{args.tablehealth} is not an executable")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    return args


def main() -> int:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that PostgreSQL is stopped.
    cache = args.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    ours = Path(shutil.which(args.tablehealth) or "").absolute()
    results: list[Result] = []
    for engine, name in product(args.engine or engines.NAMES, args.workload or workloads.NAMES):
        tools = args.tool or USUAL_TOOLS.get(name, EVERY_TOOL)
        programs = {
            tool: install(tool, cache) if TOOLS[tool].requirements else ours
            for tool in tools
            if tool != "windowed" or name == "window"
        }
        if not programs or (engine, name) == ("duckdb", "remote"):  # A file has no round trips.
            continue
        if "imported" in programs:  # It asks dbt for the manifest, and for the SQL of custom tests.
            os.environ["PATH"] += f"{os.pathsep}{install('dbt', cache).parent}"
        note(f"{engine} {name} (load average {os.getloadavg()[0]:.1f})")
        workload = workloads.build(name, engine, args.seed)
        if engine == "duckdb":
            loaded = engines.duckdb(workload, cache, install("floor", cache))
        else:
            loaded = engines.postgres(workload)
        with loaded as database:
            results += compare(workload, database, programs, args.runs, cache)
    print_table(results)
    print_ratios(results)
    if args.json:
        args.json.write_text(json.dumps([asdict(result) for result in results], indent=1) + "\n")
    return 0 if all(result.correct for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
