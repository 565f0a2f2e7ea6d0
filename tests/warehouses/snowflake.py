"""Snowflake. Its stand-in runs on DuckDB and accepts too much, so the SQL is audited too."""

import json
import re
from datetime import datetime
from itertools import pairwise
from typing import ClassVar
from urllib.request import urlopen

import sqlglot
from sqlglot import TokenType, exp

from tablehealth.warehouse.session import TAG
from tests.warehouses.base import wait_for
from tests.warehouses.remote import Remote, stand_in

# Each has a page under https://docs.snowflake.com/en/sql-reference/functions/.
PRODUCT_FUNCTIONS = {
    *("array_construct", "cast", "coalesce", "collate", "count", "current_role", "current_user"),
    *(
        "explain_privileges",
        "flatten",
        "get",
        "get_ddl",
        "greatest",
        "max",
        "parse_json",
        "regexp_like",
    ),
    *("query_history_by_session", "row_number", "system$last_change_commit_time"),
    *("date_part", "date_trunc", "floor", "length", "trim", "upper"),
}
# In the SQL that the tests give to checks.
USERS_FUNCTIONS = {"avg", "min", "nullif", "random", "sum", "to_date", "uniform"}
BEFORE_BRACKETS = {
    *("all", "and", "as", "between", "by", "exists", "from", "in", "join", "not", "or", "over"),
    *("select", "table", "then", "when", "where", "values", "cluster by", "grouping sets"),
    *("number", "timestamp_ntz"),
}
# Of Snowflake's reserved words, those that other dialects take as names.
RESERVED = {
    *("check", "column", "connect", "current", "following", "increment", "minus", "of", "qualify"),
    *("regexp", "rlike", "row", "rows", "sample", "some", "start", "to", "trigger", "unique"),
    *("values", "whenever", "window"),
}
NOT_SNOWFLAKE = (exp.Command, exp.Filter, exp.Lambda, exp.Struct, exp.Unnest)


def vet(statement):
    sql = statement.removeprefix(TAG).removeprefix("explain using json ")
    sql = re.sub("^call ", "select ", sql)
    sql = sql.replace(" copy grants copy tags ", " copy grants ")  # Newer than sqlglot's parser.
    tokens = sqlglot.tokenize(sql, "snowflake")
    called = {
        word.text.lower()
        for word, following in pairwise(tokens)
        if following.token_type is TokenType.L_PAREN
        and word.token_type not in (TokenType.IDENTIFIER, TokenType.STRING)
        and re.fullmatch(r"(?!tablehealth_)[a-z][\w$]*", word.text.lower())
    }
    unknown = called - PRODUCT_FUNCTIONS - USERS_FUNCTIONS - BEFORE_BRACKETS
    assert not unknown, sql
    (tree,) = sqlglot.parse(sql, "snowflake")
    for node in tree.walk():
        assert not isinstance(node, NOT_SNOWFLAKE), sql
        match node:
            case exp.Identifier(quoted=False):
                assert node.name.lower() not in RESERVED, sql
            case exp.Literal(is_string=False):
                assert sum(map(str.isdigit, node.name)) <= 38, sql
            case exp.Tuple():
                assert not node.find_ancestor(exp.Count), sql
            case exp.RegexpLike():
                pattern = "".join(each.name for each in node.expression.find_all(exp.Literal))
                bare = re.sub(r"\\[^AzpPQ]|\[\^?\]?(\\.|[^]])*\]", "x", pattern)
                assert not re.search(r"[(*+?}]\?|\\", bare), f"not POSIX: {sql}"


class Snowflake(Remote):
    dialect = "snowflake"
    slow_query = "select 1 from table(generator(rowcount => 1000000000000)) where hash(seq8()) = 1"
    quick_seconds = 3
    rows_per_run = 2
    lacks: ClassVar = {
        "test_range*an infinite date": "a DATE can't be infinite",
        "test_schema*not bigint": "INTEGER and BIGINT are one type",
        "test_fields_of_a_struct": "an object constant has no types, so it is read as JSON is",
        "test_the_warehouse_itself_refuses_a_write": "there is no read-only transaction",
    }
    gaps: ClassVar = {
        "test_a_column_may_be_named_like*begin": "fakesnow's parser takes it for a command",
    }

    def stand_in_output(self, config):
        self.port = stand_in(config, "snowflake", "testbeds.snowflake_server")
        address = {"host": "127.0.0.1", "port": self.port, "protocol": "http"}
        login = {"account": "stand-in", "user": "tester", "password": "secret-of-the-tester"}
        return {"type": "snowflake", "database": "shop", **address, **login}

    def audit(self, statements):
        for statement in dict.fromkeys(statements):
            vet(statement)

    def stored(self, name):
        return name.upper() if re.fullmatch("[a-z_][a-z0-9_]*", name) else name

    def column_type(self, type_):
        return "timestamp_ntz" if type_ == "timestamp" else super().column_type(type_)

    def value(self, value, type_):
        if type_ == "json" and value is not None:
            return f"parse_json({exp.Literal.string(value).sql(self.dialect)})"
        if type_ == "timestamptz" and isinstance(value, str):
            value = datetime.fromisoformat(value)  # Snowflake reads fewer short forms.
        return super().value(value, type_).replace("Infinity'", "inf'")

    def load(self, table, columns, rows):
        self.native(f"create or replace table {table} ({columns})")
        if any("parse_json" in row for row in rows):  # VALUES takes only constants.
            self.native(f"insert into {table} select {' union all select '.join(rows)}")
        elif rows:
            self.native(f"insert into {table} values ({'), ('.join(rows)})")

    def running_statements(self):
        if self.live:
            return []
        with urlopen(f"http://127.0.0.1:{self.port}/running") as reply:
            return json.load(reply)

    def wait_until_busy(self):
        return super().wait_until_busy() if self.live else wait_for(self.running_statements)
