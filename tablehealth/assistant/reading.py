"""The tools that are always there. They read the history, scan no table and return no cell."""

from typing import Annotated

from pydantic import Field

from tablehealth.assistant.calls import Calls
from tablehealth.operations.assisting.answers import Explanation, SqlHealth, TableChecks, TableList

TableName = Annotated[
    str,
    Field(
        max_length=1_000,
        description="As `list_tables` gives it, a dbt model's name, or a unique end of its name.",
    ),
]
CheckName = Annotated[str, Field(max_length=1_000, description="The check's name or id.")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the last reply.")]


class ReadingTools:
    """A method's docstring is the description that a model reads."""

    def __init__(self, calls: Calls) -> None:
        self._run = calls.run

    async def list_tables(
        self,
        search: Annotated[str, Field(description="Words of a name, a tag or an owner.")] = "",
        only_unhealthy: Annotated[
            bool, Field(description="Only tables with a check that fails or couldn't be evaluated.")
        ] = False,
        limit: Annotated[int, Field(ge=1, le=100)] = 50,
        offset: Offset = 0,
    ) -> TableList:
        """List the project's tables with their recorded health, failing ones first.

        "No active checks" means that nothing is known of a table, not that it is sound.
        """
        return await self._run(
            lambda it: it.tables(search, only_unhealthy=only_unhealthy, offset=offset, limit=limit)
        )

    async def list_checks(self, table: TableName, offset: Offset = 0) -> TableChecks:
        """List one table's checks, failing ones first.

        Each has what it asserts, why, its state and what was last observed.
        """
        return await self._run(lambda it: it.checks(table, offset=offset))

    async def explain_check(self, table: TableName, check: CheckName) -> Explanation:
        """Explain one check: what it asserts and why, its state, its SQL and its recent verdicts.

        The state `error` means that the check couldn't be evaluated. It says nothing of the data.
        """
        return await self._run(lambda it: it.explain(table, check))

    async def check_sql(
        self,
        sql: Annotated[
            str,
            Field(
                max_length=200_000,
                description="In the warehouse's dialect. It may use dbt's ref() and source().",
            ),
        ],
    ) -> SqlHealth:
        """Name the failing checks of each table that this SQL reads, and of the tables upstream.

        Call it before you answer from a query's result. The SQL is not run. Only the verdict
        `passing` is an all-clear: with `unknown`, `doubts` says what could not be vouched for.
        """
        return await self._run(lambda it: it.check_sql(sql))
