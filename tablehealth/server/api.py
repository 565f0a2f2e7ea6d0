"""Status, silencing and never-stale, for programs."""

from collections.abc import Callable
from typing import Any

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from tablehealth.history.clients import SILENCE_SCOPE, STATUS_SCOPE
from tablehealth.history.people import Role
from tablehealth.project import Project
from tablehealth.reports.json_report import to_json
from tablehealth.results import Change, ProjectStatus
from tablehealth.server import openapi
from tablehealth.server.body import as_model, read_body, read_json
from tablehealth.server.live import LiveProject
from tablehealth.server.oauth import Authority


class _AboutATable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)

    table: str = Field(max_length=1_000)
    """As the command line takes it."""


class UnsilenceRequest(_AboutATable):
    check: str = Field(max_length=1_000)
    """Its name or its id."""


class SilenceRequest(UnsilenceRequest):
    reason: str
    until: str | None = Field(None, max_length=100)
    """A length such as `3d`, a date, or a time in ISO 8601."""


class NeverStaleRequest(_AboutATable):
    undo: bool = False
    """Remove the mark."""


MODELS = ProjectStatus, Change, SilenceRequest, UnsilenceRequest, NeverStaleRequest


class Api:
    def __init__(
        self, live: LiveProject, authority: Authority, on_change: Callable[[], None]
    ) -> None:
        self._live, self._authority, self._on_change = live, authority, on_change

    def add_to(self, app: FastAPI) -> None:
        app.get("/api/v1/status", **openapi.guarded(STATUS_SCOPE, None, ProjectStatus))(self.status)
        self._add_change(app, "/api/v1/silence", SilenceRequest, Project.silence)
        self._add_change(app, "/api/v1/unsilence", UnsilenceRequest, Project.unsilence)
        self._add_change(app, "/api/v1/never-stale", NeverStaleRequest, Project.never_stale)

    async def status(self, request: Request) -> Response:
        """The JSON of `tablehealth status`. Each `table` in the query narrows it."""
        project = await to_thread.run_sync(self._as_the_caller, request, STATUS_SCOPE)
        found = await to_thread.run_sync(project.status, request.query_params.getlist("table"))
        found.notices += filter(None, [self._live.problem])
        return _json(found)

    def _add_change(
        self, app: FastAPI, path: str, model: type[BaseModel], change: Callable[..., Change]
    ) -> None:
        async def answer(request: Request) -> Response:
            project = await to_thread.run_sync(self._as_the_caller, request, SILENCE_SCOPE)
            asked = as_model(model, read_json(await read_body(request)))
            done = await to_thread.run_sync(lambda: change(project, **dict(asked)))
            await to_thread.run_sync(self._on_change)
            return _json(done)

        described = openapi.guarded(SILENCE_SCOPE, model, Change)
        app.post(path, name=change.__name__, description=change.__doc__, **described)(answer)

    def _as_the_caller(self, request: Request, scope: str) -> Project:
        grant = self._authority.grant(request.headers.get("Authorization", ""))
        client = self._authority.require(grant, scope)
        return self._live.current().acting_as(f"the client {client.name}", Role.EDITOR)


def _json(result: Any) -> Response:
    headers = {"Cache-Control": "no-store"}
    return Response(to_json(result, None), media_type="application/json", headers=headers)
