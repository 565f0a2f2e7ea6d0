"""Which tables a piece of SQL reads."""

import logging
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

# It warns of syntax that it doesn't know, and quotes the SQL.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_TAKE_A_TABLE = frozenset({"table", "describe", "desc", "show", "summarize", "pivot", "unpivot"})


def parsed(sql: str, dialect: str) -> list[exp.Expr] | None:
    """Its statements, or None unless all of it is understood."""
    try:
        statements = list(filter(None, sqlglot.parse(sql, dialect)))
    except Exception:  # Odd input also gets a RecursionError, or a plain bug, out of the parser.
        return None
    misread = any(_is_misread(node) for each in statements for node in each.walk())
    return None if misread or not statements else statements


def tables_in(statement: exp.Expr, dialect: str) -> Iterator[exp.Table]:
    """All that stand after FROM or JOIN, except the names of the statement's own CTEs."""
    for table in statement.find_all(exp.Table, bfs=False):
        bare = isinstance(table.this, exp.Identifier) and len(table.parts) == 1
        if not (bare and _spelling(table.this, dialect) in _ctes_for(table, dialect)):
            yield table


def _is_misread(node: exp.Expr) -> bool:
    """`(table orders)` is a query, which sqlglot may take for `table` with an alias."""
    if isinstance(node, exp.Alias | exp.Table) and node.alias:
        word = node.this.this if isinstance(node.this, exp.Column) else node.this
        bare = isinstance(word, exp.Identifier) and not word.quoted
        return bare and word.name.lower() in _TAKE_A_TABLE
    return isinstance(node, exp.Command)


def _ctes_for(node: exp.Expr, dialect: str) -> Iterator[str]:
    """A CTE is seen by the later ones and by its query. Inside it, its name is still a table's."""
    while parent := node.parent:
        visible: list[exp.Expr] = []
        if isinstance(parent, exp.With):
            sees_itself = parent.recursive and isinstance(node.this, exp.Union)
            visible = parent.expressions[: (node.index or 0) + sees_itself]
        elif not isinstance(node, exp.With):
            clauses = (each for each in parent.iter_expressions() if isinstance(each, exp.With))
            visible = [cte for clause in clauses for cte in clause.expressions]
        names = (cte.args["alias"].this for cte in visible)
        yield from (_spelling(name, dialect) for name in names if isinstance(name, exp.Identifier))
        node = parent


def _spelling(name: exp.Identifier, dialect: str) -> str:
    """Warehouses differ on the case of letters outside ASCII, so those must match as written."""
    if not name.name.isascii():
        return name.sql(dialect)
    return sqlglot.Dialect.get_or_raise(dialect).normalize_identifier(name.copy()).name
