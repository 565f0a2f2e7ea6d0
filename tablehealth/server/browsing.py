"""What every exchange with a browser shares: its cookie, its headers and its way back."""

import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from anyio import to_thread
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import QueryParams

from tablehealth.pages.addresses import to_root
from tablehealth.pages.rendering import POLICY, render
from tablehealth.server.body import read_body
from tablehealth.server.refusal import as_refusal

COOKIE = "tablehealth"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{POLICY}; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_OWN_PAGE = re.compile(r"(?a)(tables/[\w%.~-]+|map|routing|inbox)?(\?[\w%.~=&+-]*)?(#[\w-]+)?")


class Exchange:
    def __init__(self, request: Request) -> None:
        self.request, self.form, self.query = request, QueryParams(), request.query_params
        self.cookie = request.cookies.get(COOKIE, "")
        path, query = request.scope["raw_path"][1:], request.scope["query_string"]
        self.address = (path + b"?" * bool(query) + query).decode(errors="replace")

    @property
    def back(self) -> str:
        """Never another site's page."""
        asked = self.form.get("back") or self.query.get("back", "")
        return asked if _OWN_PAGE.fullmatch(asked) else ""

    def redirect(self, address: str) -> Response:
        return RedirectResponse(to_root(self.address) + address, HTTPStatus.SEE_OTHER)


def endpoint(answer: Callable[[Exchange], Response]) -> Callable[[Request], Awaitable[Response]]:
    async def exchange(request: Request) -> Response:
        this = Exchange(request)
        try:
            this.form = QueryParams(await read_body(request))
            response = await to_thread.run_sync(answer, this)
        except Exception as error:
            return problem_page(this, error)
        response.headers.update(_HEADERS)
        return response

    return exchange


def problem_page(this: Exchange, error: Exception) -> Response:
    refusal = as_refusal(error, to_a_stranger=this.request.scope["path"] == "/sign-in")
    message = refusal.message[:1].upper() + refusal.message[1:]
    title = HTTPStatus(refusal.status).phrase.capitalize()
    page = render("problem", this.address, title=title, message=message, back=this.back)
    return HTMLResponse(page, refusal.status, {**_HEADERS, **refusal.headers})
