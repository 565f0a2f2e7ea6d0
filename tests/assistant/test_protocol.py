"""The official client drives the real program over standard input and output."""

import json
import os
import subprocess
import sys

import anyio
import duckdb
import pytest
from mcp import Client, StdioServerParameters

from tests.warehouses import on, wait_for

ALWAYS = ["list_tables", "list_checks", "explain_check", "check_sql"]
BUILDING = ["profile_table", "add_check", "rewrite_check", "silence_check", "mark_never_stale"]


@pytest.fixture
def converse(warehouse, project):
    warehouse.table("orders", {"id": "integer", "amount": "integer"}, [(1, 5), (2, -5), (3, None)])
    check = {"name": "has an amount", "reason": "Revenue.", "type": "not_null", "column": "amount"}
    project.configure(check, table="orders")
    project.cli("run")

    def converse(script, *options, **client_options):
        words = ["-m", "tablehealth", "mcp", "--project-dir", str(project.path), *options]
        program = StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

        async def talk():
            async with Client(program, read_timeout_seconds=120, **client_options) as client:

                async def call(tool, **arguments):
                    reply = await client.call_tool(tool, arguments)
                    return reply.content[0].text if reply.is_error else reply.structured_content

                await script(client, call)

        anyio.run(talk)

    return converse


@on("duckdb")
def test_without_build_it_only_reads(warehouse, project, converse):
    async def script(client, call):
        tools = (await client.list_tools()).tools
        assert [each.name for each in tools] == ALWAYS
        assert all(each.annotations.read_only_hint and each.output_schema for each in tools)
        for tool in BUILDING:
            assert "Unknown tool" in await call(tool, table="orders", check={}, reason="Why.")

        with duckdb.connect(warehouse.path, read_only=True):  # Readers share the file.
            (table,) = (await call("list_tables", only_unhealthy=True))["tables"]
        assert (table["marker"], table["failing"]) == ("1 check failing", ["has an amount"])
        explained = await call("explain_check", table="orders", check="has an amount")
        assert (explained["reason"], explained["observed"]) == (
            "Revenue.",
            "1 of 3 rows holds NULL",
        )
        assert 'count("amount")' in explained["sql"]
        warning = await call("check_sql", sql="select sum(amount) from orders")
        assert warning["read"][0]["checks"][0]["check"] == "has an amount"
        assert "Did you mean `orders`?" in await call("list_checks", table="ordrs")

        warehouse.sql("create table shop_data.written_meanwhile (id integer)")
        project.configure({"name": "new", "type": "row_count"}, table="orders")
        assert (await call("list_checks", table="orders"))["checks"][0]["check"] == "new"
        project.write("tablehealth.yml", "tables: [")
        assert "files are broken" in (await call("list_tables"))["notices"][0]

    converse(script, mode="legacy")


@on("duckdb")
def test_with_build_it_writes_checks(warehouse, project, converse):
    async def script(client, call):
        assert [each.name for each in (await client.list_tools()).tools] == ALWAYS + BUILDING
        assert "add one or two checks" in client.instructions

        best = (await call("profile_table", table="orders"))["suggestions"][0]
        added = await call("add_check", table="orders", check=best["check"], reason=best["reason"])
        assert (added["check"], added["status"]) == ("primary_key id", "passing")

        check = {"name": "sane", "type": "range", "column": "amount", "min": 0}
        assert "reason" in await call("add_check", table="orders", check=check)
        added = await call("add_check", table="orders", check=check, reason="No refunds here.")
        assert (added["status"], added["failing_rows"]) == ("failing", 1)
        changes = {"min": None, "max": 9.5}
        rewritten = await call(
            "rewrite_check", table="orders", check="sane", changes=changes, reason="Small orders."
        )
        assert (rewritten["assertion"], rewritten["status"]) == ("amount is at most 9.5", "passing")

        reading = {"type": "sql", "query": "select * from read_text('profiles.yml')"}
        assert "was refused" in await call("add_check", table="orders", check=reading, reason="No.")
        silence = {
            "table": "orders",
            "check": "has an amount",
            "reason": "Backfill.",
            "until": "3d",
        }
        assert (await call("silence_check", **silence))["changed"]
        assert (await call("mark_never_stale", table="orders", reason="An archive."))["changed"]

    converse(script, "--build")
    state = project.json("status")["tables"][0]
    assert state["never_stale"]
    assert [each["state"] for each in state["checks"]] == ["silenced", "passing", "passing"]
    marks = f"select message from {warehouse.history} where kind = 'never_stale'"
    assert warehouse.sql(marks) == [("An archive.",)]


@on("postgres")
@pytest.mark.parametrize("signalled", [False, True])
def test_a_client_that_leaves_ends_its_statement(warehouse, project, signalled):
    warehouse.sql(f"create view {warehouse.schema}.t as {warehouse.slow_query}")
    project.configure()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    profile = {"name": "profile_table", "arguments": {"table": "t"}}
    messages = [
        {
            "id": 1,
            "method": "initialize",
            "params": hello | {"clientInfo": {"name": "", "version": ""}},
        },
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": profile},
    ]
    with project.start("mcp", "--build", stdin=subprocess.PIPE) as program:
        try:
            program.stdin.writelines(json.dumps({"jsonrpc": "2.0", **m}) + "\n" for m in messages)
            program.stdin.flush()
            warehouse.wait_until_busy()
            if signalled:
                program.terminate()
                program.wait(30)
            printed, logged = program.communicate(timeout=30)
        finally:
            program.kill()
    assert (program.returncode, "Traceback" in logged) == (130 * signalled, False)
    assert {json.loads(line)["jsonrpc"] for line in printed.splitlines()} == {"2.0"}
    wait_for(lambda: not warehouse.running_statements(), 10)


@on("duckdb")
def test_a_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setattr("tablehealth.cli.assisting.find_spec", lambda name: None)
    failed = project.cli("mcp")
    assert (failed.exit_code, failed.stdout) == (2, "")
    assert "pip install 'tablehealth[mcp]'" in failed.stderr
