"""The application, with the routes of tokens and triggers."""

from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from tablehealth.errors import TablehealthError
from tablehealth.history.clients import TRIGGER_SCOPE
from tablehealth.remote import TOKEN_PATH, TRIGGER_PATH
from tablehealth.server import openapi
from tablehealth.server.api import MODELS, Api
from tablehealth.server.body import read_body
from tablehealth.server.browsing import Exchange, problem_page
from tablehealth.server.oauth import Authority
from tablehealth.server.refusal import Refusal, as_refusal
from tablehealth.server.request import read_request
from tablehealth.server.site import Site
from tablehealth.server.triggering import Triggers

_CALLS_AT_ONCE = 20  # Each holds threads and, on a cloud warehouse, a session. Others wait.
_NO_STORE = {"Cache-Control": "no-store", "Pragma": "no-cache"}
_OAUTH_ERRORS = {429: "slow_down", 500: "server_error", 503: "temporarily_unavailable"}


def build_app(authority: Authority, triggers: Triggers, api: Api, site: Site) -> FastAPI:
    app = FastAPI(
        title="tablehealth",
        version=version("tablehealth"),
        description="Run on-demand checks, read where each table stands, and silence checks.",
        docs_url=None,  # FastAPI's own pages load scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            [Refusal, TablehealthError, HTTPException, Exception], _refuse
        ),
    )
    running = CapacityLimiter(_CALLS_AT_ONCE)

    @app.post(TOKEN_PATH, **openapi.TOKEN)
    async def get_a_token(request: Request) -> JSONResponse:
        """The client-credentials grant of RFC 6749."""
        address = request.client.host if request.client else ""
        given = await read_body(request), request.headers.get("Authorization", ""), address
        token = await to_thread.run_sync(authority.issue, *given)
        return JSONResponse(token.model_dump(), headers=_NO_STORE)

    @app.post(TRIGGER_PATH, **openapi.TRIGGER)
    async def trigger(request: Request) -> JSONResponse:
        """Run the `schedule: ondemand` checks of these tables. A failing check is still a 200."""
        grant = authority.grant(request.headers.get("Authorization", ""))
        body = await read_body(request)
        client = await to_thread.run_sync(authority.require, grant, TRIGGER_SCOPE)
        asked, camel = await to_thread.run_sync(read_request, body)
        entries = await to_thread.run_sync(triggers.accept, asked)
        reply = await to_thread.run_sync(triggers.run, asked, entries, client.name, limiter=running)
        return JSONResponse(reply.as_json(camel=camel))

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Whether the server is up. It doesn't ask the warehouse."""
        return {"status": "ok"}

    page: Callable[[], str] = cache(lambda: openapi.page(app.openapi()))

    @app.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        policy = "default-src 'none'; style-src 'unsafe-inline'"
        return HTMLResponse(page(), headers={"Content-Security-Policy": policy})

    api.add_to(app)
    site.add_to(app)
    openapi.complete(app.openapi(), MODELS)  # Last: a new route makes FastAPI describe all anew.
    return app


async def _refuse(request: Request, error: Any) -> Response:
    if isinstance(error, HTTPException) and "text/html" in request.headers.get("Accept", ""):
        return problem_page(Exchange(request), error)
    signing_in = request.scope["path"] == TOKEN_PATH
    error = as_refusal(error, to_a_stranger=signing_in)
    body = {"message": error.message.strip()}
    if signing_in or error.error:
        code = error.error or _OAUTH_ERRORS.get(error.status, "invalid_request")
        body |= {"error": code, "error_description": error.message}
    return JSONResponse(body, error.status, {**_NO_STORE, **error.headers})
