"""The tools that exist only with `--build`."""

from typing import Annotated, Any

from pydantic import Field

from tablehealth.assistant.calls import Calls
from tablehealth.assistant.reading import CheckName, TableName
from tablehealth.checks.base import RowCheck
from tablehealth.checks.kinds import all_kinds
from tablehealth.operations.assisting.answers import Done, Profiled, Written


def _kinds() -> str:
    """From the models, so that it can't fall behind them."""
    lines = []
    for name, kind in all_kinds().items():
        own = [key for key in kind.model_fields if key not in (*RowCheck.model_fields, "to_target")]
        summary = (kind.__doc__ or "").partition("\n")[0].partition(" See ")[0]
        lines.append(f"- {name}({', '.join(own)}): {summary}")
    return "\n".join(line for line in lines if not line.startswith("- schedule_"))


_KEYS = f"""The check's keys, such as {{"type": "range", "column": "amount", "min": 0}}.
Any check takes `name`, `severity` (error or warn) and `schedule`. Most take `where` (SQL) and
`tolerate` (failing rows allowed: 5, or "0.1%"). Lengths of time are written 30m, 6h or 3d.
Column names need no quotes. The types, with their own keys:
{_kinds()}"""
_WHY = "In plain language, for a colleague who sees it fail: what goes wrong, and for whom."


def _reason(description: str) -> Any:
    return Field(min_length=1, max_length=2_000, description=description)


class BuildingTools:
    """A method's docstring is the description that a model reads."""

    def __init__(self, calls: Calls) -> None:
        self._run = calls.run

    async def profile_table(
        self,
        table: TableName,
        columns: Annotated[
            tuple[str, ...], Field(description="Only these columns. By default up to 150.")
        ] = (),
    ) -> Profiled:
        """Profile one of the project's tables, and get the few checks most worth adding.

        It scans the table twice at most, which a cloud warehouse bills. The profile has counts,
        the extremes of numbers and times, and small sets of values that don't look personal. A
        suggestion's `check` can go to `add_check` as it is. Nothing is written.
        """
        return await self._run(lambda it: it.profile(table, columns), builds=True)

    async def add_check(
        self,
        table: TableName,
        check: Annotated[dict[str, Any], Field(description=_KEYS)],
        reason: Annotated[str, _reason(_WHY)],
    ) -> Written:
        """Write a check into the project's files, and get its verdict at once. It alerts nobody.

        The check is kept whatever the verdict. Its SQL may read only the project's tables, named
        as {{ this }}, {{ ref('model') }}, {{ source('source', 'table') }} or schema.table, and may
        use only ordinary functions. There is no other Jinja, and no `samples`.
        """
        return await self._run(lambda it: it.add_check(table, check, reason), builds=True)

    async def rewrite_check(
        self,
        table: TableName,
        check: CheckName,
        changes: Annotated[
            dict[str, Any],
            Field(description="Keys to set, as for `add_check`. A null removes its key."),
        ],
        reason: Annotated[str, _reason(f"{_WHY} It replaces the check's reason.")],
    ) -> Written:
        """Change a check's keys. If it then asserts something else, get its verdict at once.

        It keeps its history. Don't loosen a check only to make it pass: the data may be wrong.
        Protected checks and dbt's own tests can't be changed.
        """
        return await self._run(
            lambda it: it.rewrite_check(table, check, changes, reason), builds=True
        )

    async def silence_check(
        self,
        table: TableName,
        check: CheckName,
        reason: Annotated[str, _reason("Why it should not run. Recorded with the user's name.")],
        until: Annotated[
            str | None, Field(description="A length such as 3d, or a date. Give one if you can.")
        ] = None,
    ) -> Done:
        """Stop a check from running, counting and alerting, for everyone. Ask the user first.

        A protected check can't be silenced. `tablehealth check unsilence` undoes it.
        """
        return await self._run(lambda it: it.silence(table, check, reason, until), builds=True)

    async def mark_never_stale(
        self,
        table: TableName,
        reason: Annotated[str, _reason("Why it is not meant to be updated. It is recorded.")],
    ) -> Done:
        """Mark a table that is not meant to be updated, such as a list of country codes.

        That silences its freshness checks, so it is refused if one is protected.
        `tablehealth never-stale --undo` removes the mark.
        """
        return await self._run(lambda it: it.never_stale(table, reason), builds=True)
