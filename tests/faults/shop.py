"""A project with one failing check among passing ones, and what must hold after any fault."""

import re
from datetime import UTC, datetime
from itertools import count
from unittest.mock import patch

from tablehealth.warehouse.adapter import Adapter
from tests.alerts.shop import CHECK, hook, notifications
from tests.faults.stepping import Stepped, in_step

RUN = ("run", "--format", "json")
CELL = "buyer@example.com"
TRUTH = {"positive": "failing", "not_null x": "passing", "row_count": "passing"}


class Shop:
    def __init__(self, warehouse, project, web, runs):
        self.warehouse, self.project, self.web, self._runs = warehouse, project, web, runs
        self.settings, self._numbers = {}, count()
        for table in "tu":
            warehouse.table(table, {"x": "integer", "email": "text"}, [(-1, CELL)])

    def start_afresh(self, *, first_run=True):
        """With a history that doesn't exist yet, or one in which every check has passed."""
        self.history = f"{self.warehouse.schema}_{next(self._numbers)}"
        if not first_run:
            self._configure(CHECK | {"min": -1})
            assert self.run_now().exit_code() == 0
        self._configure(CHECK)
        self.web.take()

    def start(self, *words):
        return self._runs.enter_context(Stepped(self.project, *words or RUN))

    def run_now(self):
        self.project.now = _now()
        return self.project.load().run()

    def at_each_step(self, *, first_run=True, only=""):
        """Yield a run that waits at its first step, then one at its second, and so on."""
        steps = []
        for number in count():
            self.start_afresh(first_run=first_run)
            run = self.start()
            while (step := run.step()) and (number := number - step.startswith(only)) >= 0:
                pass
            if not step:
                break
            print("At the step", step)
            steps.append(step)
            yield run
        assert self.judge(run.finish()) == "unharmed"
        assert len(steps) > 8

    def first_runs_in_step(self, count):
        self.settings["lock_timeout"] = "5m"
        self.start_afresh()
        with patch.object(Adapter, "lease_seconds", 10):
            in_step(runs := [self.start() for _ in range(count)])
        return runs

    def judge(self, ending, words="(?!)"):
        """Nothing false was said, and what went wrong is told in these words."""
        assert ending.code in (1, 2, 3), ending
        assert CELL not in ending.stdout + ending.stderr
        said = ending.json
        if ending.code == 2:
            assert all(re.search(words, each["cause"]) for each in said["errors"]), said
            assert re.search(words, ending.stderr)
            return "nothing checked"
        found = {each["check"]: each["status"] for each in said["results"]}
        assert found.keys() == TRUTH.keys()
        assert all(status in (TRUTH[check], "error") for check, status in found.items())
        assert ending.code == (1 if found["positive"] == "failing" else 3)
        assert all(line.endswith(" s)") for line in ending.stderr.splitlines())  # Progress.
        troubles = [each["message"] for each in said["results"] if each["status"] == "error"]
        troubles += filter(None, [said["record_error"], said["alerts"]["error"]])
        troubles = [each for each in troubles if "still sending" not in each]  # A slow machine.
        assert all(re.search(words, each) for each in troubles), troubles
        assert bool(said["recorded_in"]) != bool(said["record_error"])
        if said["recorded_in"]:
            state = self._state()
            assert state == found
        return "harmed" if troubles else "unharmed"

    def recovers(self):
        """The next run reads the history and needs no help. Returns how often the alert came."""
        run = self.run_now()
        assert (run.record_error, run.alerts.error, run.alerts.undelivered) == (None, None, [])
        assert {each.check: each.status for each in run.results} == self._state() == TRUTH
        sent = [alert["id"] for _, alert in self.web.alerts()]
        assert len(set(sent)) == 1
        return len(sent)

    def _state(self):
        self.project.now = _now()
        return {c.name: c.state for t in self.project.load().status().tables for c in t.checks}

    def _configure(self, check):
        self.project.configure(
            tables={
                "t": [check, {"type": "not_null", "column": "x"}],
                "u": [{"type": "row_count"}],
            },
            notifications=notifications({"hook": hook(self.web)}),
            admins=[{"email": "admin@example.com"}],
            **self.settings
            | {"history": self.settings.get("history", {}) | {"schema": self.history}},
        )


def _now():
    return datetime.now(UTC)
