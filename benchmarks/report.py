"""Print what was measured. Only the ratios carry over to another machine."""

from dataclasses import dataclass
from itertools import groupby

PEERS = ("dbt", "soda3", "soda4")


@dataclass(frozen=True)
class Result:
    engine: str
    workload: str
    tool: str
    seconds: float
    peak_mb: float
    statements: int | None
    round_trips: int | None
    correct: bool
    runs: int = 1


def print_table(results: list[Result]) -> None:
    row = "{:<9} {:<9} {:<12} {:>8} {:>5} {:>8} {:>11} {:>12}".format
    counted = ("runs", "peak MB", "statements", "round trips")
    print(row("engine", "workload", "tool", "seconds", *counted))
    for r in results:
        seconds = f"{r.seconds:.2f}" if r.correct else "WRONG"
        counts = r.runs, r.peak_mb, r.statements or "-", r.round_trips or "-"
        print(row(r.engine, r.workload, r.tool, seconds, *counts))


def print_ratios(results: list[Result]) -> None:
    row = "{:<9} {:<9} {:>7} {:>7} {:>7} {:>7} {:>14} {:>14}".format
    print(f"\n{'':<19} {'times as fast as':^31} {'as a multiple of the floor':>29}")
    print(row("engine", "workload", *PEERS, "fastest", "time", "memory"))
    for work, group in groupby(results, key=lambda r: (r.engine, r.workload)):
        by_tool = {r.tool: r for r in group if r.correct}
        if (ours := by_tool.get("tablehealth")) and by_tool.keys() & {*PEERS, "floor"}:
            floor = by_tool.get("floor")
            ratios = [by_tool[p].seconds / ours.seconds if p in by_tool else None for p in PEERS]
            ratios += [
                min(filter(None, ratios), default=None),
                floor and ours.seconds / floor.seconds,
                floor and ours.peak_mb / floor.peak_mb,
            ]
            print(row(*work, *(f"{ratio:.2f}" if ratio else "-" for ratio in ratios)))
        if (imported := by_tool.get("imported")) and "dbt" in by_tool:
            ratio = by_tool["dbt"].seconds / imported.seconds
            print(row(*work, f"{ratio:.2f}", *[""] * 5).rstrip(), " in dbt's own project")
        if ours and (windowed := by_tool.get("windowed")):
            ratio = ours.seconds / windowed.seconds
            print(row(*work, f"{ratio:.2f}", *[""] * 5).rstrip(), " as its own full run")
