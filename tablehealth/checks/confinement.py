"""Refuse SQL unless it reads only certain tables.

`guard` lets through what it doesn't know. This does the opposite: all of the SQL must parse, and
every table, function and piece of syntax must be on a list. Whatever sqlglot and a warehouse
could read differently is refused too.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import sqlglot
from sqlglot import Token, TokenType, exp

from tablehealth.checks.reading import parsed, tables_in
from tablehealth.checks.vocabulary import BEFORE_BRACKETS, FUNCTIONS, SYNTAX
from tablehealth.errors import ConfigError
from tablehealth.warehouse.adapter import Adapter
from tablehealth.warehouse.names import Name, TableName
from tablehealth.wording import one_line

_RULE = "A check from an assistant reads the project's tables and nothing else."
# Without these, every dialect agrees on where a quote ends.
_ODD_QUOTING = re.compile(
    r"""\\['"`{]|'''|\"\"\"|\$\w*\$|\$\{|[uU]&['"]|[\x00-\x08\x0b\x0c\x0e-\x1f]"""
)
# Outside quotes: a comment that sqlglot missed, an invisible space, or `1from`.
_ODD_CODE = re.compile(r"--|/\*|[^\w\t\r\n -~]|(?<!\w)\d[\d.]*+(?:[eE][-+]?\d++)?+[^\W\d]")
_NEVER_A_NAME = frozenset({"from", "join", "select", "table", "nextval"})
_PLAIN_CALLS = (exp.NextValueFor, exp.Columns)  # Functions, to sqlglot, that need no bracket.


def refusal(why: str, fix: str = "") -> ConfigError:
    return ConfigError(f"the check was refused: {why}", f"{_RULE} {fix}".strip())


def require_plain_quoting(written: str) -> None:
    """For SQL as its author wrote it. An adapter's own literals may use what this refuses."""
    if found := _ODD_QUOTING.search(written):
        fix = "Write text in single quotes, with a quote inside it doubled, or use `chr`."
        raise refusal(f"its SQL uses `{one_line(found[0]) or 'a control character'}`", fix)


class Confinement:
    def __init__(self, adapter: Adapter, tables: Iterable[TableName]) -> None:
        self._adapter, self._dialect = adapter, sqlglot.Dialect.get_or_raise(adapter.dialect)
        self._tables: defaultdict[str, list[TableName]] = defaultdict(list)
        for name in tables:
            self._tables[name.table.text.casefold()].append(name)

    def require(self, sql: str) -> None:
        """Takes a whole statement without comments, as it would be sent."""
        dialect = self._adapter.dialect
        statements = parsed(sql, dialect)
        if not statements or len(statements) > 1:
            raise refusal("its SQL could not be parsed", "Write it in plainer SQL.")
        tree, tokens = statements[0], sqlglot.tokenize(sql, dialect)
        for why in (*_odd_code(sql, tokens), *_calls(sql, tokens, tree), *_syntax(tree, tokens)):
            raise refusal(why)
        for name in (each.name for each in tree.find_all(exp.Identifier)):
            if self._adapter.identifiers.cut(name) != name:  # Two names could then be one.
                raise refusal(f"the name `{one_line(name, 80)}` is too long for the warehouse")
        for table in tables_in(tree, dialect):
            if not _is_series(table):
                self._require_known(table)

    def _require_known(self, table: exp.Table) -> None:
        written = one_line(".".join(each.sql(self._adapter.dialect) for each in table.parts), 200)
        if len(table.parts) > 3 or not all(isinstance(p, exp.Identifier) for p in table.parts):
            raise refusal(f"`{written}` is not a table")
        namesakes = self._tables.get(table.name.casefold(), [])
        if namesakes and not table.db:  # The connection's search path would choose the table.
            fix = f"Write {{{{ ref('{table.name}') }}}}, or give its schema."
            raise refusal(f"`{written}` has no schema", fix)
        assumed = self._adapter.identifiers.assumed
        default = exp.to_identifier(assumed(Name.parse(self._adapter.database)), quoted=True)
        known = (
            self._spelling([exp.to_identifier(spell(part), quoted=True) for part in name])
            for name in namesakes
            for spell in (assumed, lambda part: part.text)
        )
        if not (table.db and self._spelling([default, *table.parts][-3:]) in known):
            raise refusal(f"`{written}` is not one of the project's tables")

    def _spelling(self, parts: list[exp.Expr]) -> list[str]:
        """As parts of a table's name, whose case counts on BigQuery."""
        database, schema, name = (each.copy() for each in parts)
        table = exp.Table(this=name, db=schema, catalog=database)
        return [self._dialect.normalize_identifier(each).name for each in table.parts]


def _is_series(node: exp.Expr) -> bool:
    return isinstance(node.this, exp.GenerateSeries) and not node.args.get("db")


def _odd_code(sql: str, tokens: list[Token]) -> Iterator[str]:
    code = list(sql)
    for token in tokens:
        if sql[token.end] in "'\"`":
            code[token.start : token.end + 1] = " " * (token.end + 1 - token.start)
    if found := _ODD_CODE.search("".join(code)):
        yield f"warehouses differ on how to read {found[0]!a}"


def _calls(sql: str, tokens: list[Token], tree: exp.Expr) -> Iterator[str]:
    """By the words as written, since the parser maps many names to one function."""
    aliases = {
        alias.this.meta.get("start"): isinstance(alias.parent, exp.CTE | exp.Values)
        for alias in tree.find_all(exp.TableAlias)
        if alias.this
    }
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        text = sql[token.start : token.end + 1]
        is_name = text[-1] in '"`' or re.search(r"[^\W\d]", text)
        if after.token_type is not TokenType.L_PAREN or text[-1] == "'" or not is_name:
            continue
        if token.start in aliases and (aliases[token.start] or before.text.lower() == "as"):
            continue  # The brackets name its columns.
        word = text if token.token_type is TokenType.IDENTIFIER else text.split()[-1].lower()
        if before.token_type is TokenType.DOT:
            yield f"`{one_line(text, 80)}` is called after a dot"
        elif word not in FUNCTIONS and word not in BEFORE_BRACKETS:
            yield f"the function `{one_line(text, 80)}` is not on the list of those allowed"


def _syntax(tree: exp.Expr, tokens: list[Token]) -> Iterator[str]:
    unpacked = _unpacked(tree)
    for node in tree.walk():
        listed = type(node).__name__ in SYNTAX or isinstance(node, exp.Func)
        if not listed or isinstance(node, _PLAIN_CALLS) or _is_risky(node):
            yield f"`{one_line(node.sql(), 80)}` is not on the list of allowed syntax"
        elif isinstance(node, exp.With) and node.recursive:
            yield "a recursive CTE may read a table of its own name"
        elif isinstance(node, exp.Column) and node.table.casefold() in unpacked:
            # In PostgreSQL `item.f` calls any function `f` on the item.
            yield f"`{node.sql()}` could be a call. Leave out `{node.table}.`"
    written = sum(token.text.lower() == "unnest" for token in tokens)
    if len(list(tree.find_all(exp.Unnest))) > written:
        yield "a table's name could also be a column's. Write `unnest(...)`"


def _is_risky(node: exp.Expr) -> bool:
    match node:
        case exp.Identifier() | exp.Var():
            bare = not node.args.get("quoted") and node.name.lower() in _NEVER_A_NAME
            return bare or (not node.args.get("quoted") and node.name.startswith(("@", "$")))
        case exp.Alias():
            return not isinstance(node.parent, exp.Select | exp.Struct)
        case exp.In():
            return bool(node.args.get("field"))
        case exp.Lateral():
            return not isinstance(node.this, exp.Subquery | exp.Unnest | exp.Explode)
        case exp.DataType():
            return node.this is exp.DataType.Type.USERDEFINED
    return False


def _unpacked(tree: exp.Expr) -> set[str]:
    """The names of what is in FROM without being a table or a query."""
    aliases = (
        node.args["alias"]
        for node in tree.find_all(exp.Unnest, exp.Lateral, exp.Table)
        if node.args.get("alias") and not isinstance(node.this, exp.Subquery | exp.Identifier)
    )
    return {
        "unnest",
        "generate_series",
        *(n.name.casefold() for each in aliases for n in each.find_all(exp.Identifier)),
    }
