"""What can go wrong, in a form that the terminal and JSON can both show."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Location(NamedTuple):
    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Problem(NamedTuple):
    cause: str
    fix: str = ""
    at: Location | None = None

    def __str__(self) -> str:
        place = f"{self.at}: " if self.at else ""
        return place + self.cause + (f"\n  {self.fix}" if self.fix else "")

    @property
    def sentence(self) -> str:
        """The cause and the fix on one line, without the place."""
        return f"{self.cause.rstrip('.')}. {self.fix}" if self.fix else self.cause


class TablehealthError(Exception):
    """Something that a user can put right. It is shown without a traceback."""

    def __init__(self, cause: str, fix: str = "", at: Location | None = None) -> None:
        super().__init__(cause)
        self.problems = [Problem(cause, fix, at)]

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        error = cls("")
        error.problems = sorted(dict.fromkeys(problems), key=lambda each: each.at or Location(""))
        return error

    def located(self, at: Location | None) -> Self:
        """The same problems, with a place for those that have none."""
        return self.of(problem._replace(at=problem.at or at) for problem in self.problems)

    @property
    def sentence(self) -> str:
        return " ".join(problem.sentence for problem in self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class ConfigError(TablehealthError):
    """The project's files or the command's arguments are wrong, so nothing is checked."""


class LimitError(ConfigError):
    """An input is past one of the stated limits, so going on could take very long."""


class CheckError(TablehealthError):
    """One check can't be evaluated. Its neighbours still get their verdicts."""


class HistoryFormatError(TablehealthError):
    """The history was written by a later release."""
