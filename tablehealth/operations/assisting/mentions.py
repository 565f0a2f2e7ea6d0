"""Find the project's tables in SQL that an assistant has written, and say what stays unclear."""

import re
from collections import defaultdict
from collections.abc import Iterator

from sqlglot import exp

from tablehealth.checks.reading import parsed, tables_in
from tablehealth.checks.references import Reference, read_reference
from tablehealth.checks.table import Table
from tablehealth.checks.vocabulary import FUNCTIONS
from tablehealth.config.config import Config
from tablehealth.errors import TablehealthError
from tablehealth.operations.assisting.fence import REFERENCE
from tablehealth.warehouse.names import Name
from tablehealth.wording import listed, one_line

_JINJA = re.compile(r"\{#.*?(?:#\}|\Z)|\{%.*?(?:%\}|\Z)|\{\{(.*?)(?:\}\}|\Z)", re.DOTALL)
_REFERENCE = re.compile(rf"\b{REFERENCE}")
_RESOLVED, _UNRESOLVED = "th_resolved", "th_unresolved"


class Mentions:
    """The Jinja is never run, so nothing in the environment can come out in a table's name."""

    def __init__(self, config: Config, sql: str) -> None:
        self.tables: dict[Table, None] = {}
        self.unknown: dict[str, None] = {}
        self.doubts: dict[str, None] = {}
        self._config, self._adapter = config, config.suite.target.adapter
        self._by_name: defaultdict[str, list[Table]] = defaultdict(list)
        for table in config.suite.tables:
            if table.stored:
                self._by_name[table.name.table.text.casefold()].append(table)
        plain = _JINJA.sub(self._without_jinja, sql)
        if statements := parsed(plain, self._adapter.dialect):
            for statement in statements:
                self._read(statement)
            return
        self.doubts["The SQL could not be parsed, so its words were matched with tables."] = None
        for word in re.findall(r"[\w$]+", plain.casefold()):
            self.tables |= dict.fromkeys(self._by_name.get(word, ()))

    def _without_jinja(self, found: re.Match[str]) -> str:
        printed = (found[1] or "").strip("-+ \t\r\n")
        is_comment = found[0].startswith("{#") and found[0].endswith("#}")
        if is_comment or (re.match(r"config\s*\(", printed) and found[0].endswith("}}")):
            return " "
        for call in _REFERENCE.findall(found[0]):
            self._follow(call)
        if _REFERENCE.fullmatch(printed):
            return _RESOLVED
        self.doubts["Jinja other than `ref` and `source` is not run, and may hide tables."] = None
        return _UNRESOLVED if found[1] else " "

    def _follow(self, call: str) -> None:
        try:
            reference = read_reference(call)
            tables = list(self._referred_to(reference)) if reference else []
        except TablehealthError, ValueError:
            tables = []
        self.tables |= dict.fromkeys(tables)
        if not tables:
            self.unknown[one_line(call, 200)] = None

    def _referred_to(self, reference: Reference) -> Iterator[Table]:
        suite, dbt = self._config.suite, self._config.dbt
        if dbt:  # It may be ephemeral, and then has only its upstream.
            yield dbt.tables[dbt.manifest.find(reference)]
        else:
            key = suite.table_name(suite.target, reference).key
            yield from (table for table in suite.tables if table.key == key)

    def _read(self, statement: exp.Expr) -> None:
        written = statement.this if isinstance(statement, exp.Create | exp.Insert) else None
        made = written and written.find(exp.Table)
        for table in tables_in(statement, self._adapter.dialect):
            if table is not made and table.name not in (_RESOLVED, _UNRESOLVED):
                self._match(table)
        for name in (call.name for call in statement.find_all(exp.Anonymous)):
            if name.lower() not in FUNCTIONS:
                self.doubts[f"The function `{one_line(name, 80)}` may read other tables."] = None
        for node in statement.find_all(exp.Lateral, exp.TableFromRows):
            if not isinstance(node.this, exp.Subquery | exp.Unnest | exp.Explode):
                self.unknown[one_line(node.this.sql(self._adapter.dialect), 200)] = None

    def _match(self, table: exp.Table) -> None:
        """Case is ignored: a warning too many is better than one too few."""
        written = one_line(".".join(each.sql(self._adapter.dialect) for each in table.parts), 200)
        named = all(isinstance(each, exp.Identifier) for each in table.parts)
        parts = [each.name.casefold() for each in table.parts] if named else [""]
        found = [t for t in self._by_name.get(parts[-1], ()) if _path(t)[-len(parts) :] == parts]
        home = [
            Name.parse(n).text.casefold() for n in (self._adapter.database, self._adapter.schema)
        ]
        at_home = [each for each in found if _path(each) == [*home[: 3 - len(parts)], *parts]]
        # Without its schema, a name may mean any of them: that depends on the connection.
        found = at_home if at_home and len(parts) > 1 else found
        self.tables |= dict.fromkeys(found)
        if not found:
            self.unknown[written] = None
        elif len(found) > 1 or not at_home:
            labels = listed([each.label for each in found], 5)
            self.doubts[f"`{written}` was taken for {labels}. Write more of its name."] = None


def _path(table: Table) -> list[str]:
    return [part.text.casefold() for part in table.name]
