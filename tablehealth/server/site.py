"""The pages' routes. Only signing in and the style sheet need no visit."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from urllib.parse import urlencode

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from tablehealth.errors import ConfigError
from tablehealth.history.people import Person, Role
from tablehealth.operations.board import Board
from tablehealth.operations.people import Actor
from tablehealth.pages.addresses import LENSES, TABS, Served
from tablehealth.pages.rendering import ASSETS, render
from tablehealth.pages.views import Page, Viewer, Views
from tablehealth.server.actions import ACTIONS, Submission
from tablehealth.server.boards import Boards, reused_for
from tablehealth.server.browsing import COOKIE, Exchange, endpoint
from tablehealth.server.live import LiveProject
from tablehealth.server.log import log
from tablehealth.server.refusal import Refusal
from tablehealth.server.tokens import new_token
from tablehealth.server.visitors import Visit, Visitors

_INBOX_LENGTH = 200
_View = Callable[[Exchange, Views, Board, Person], Page]


class Site:
    def __init__(
        self, live: LiveProject, visitors: Visitors, boards: Boards, on_change: Callable[[], None]
    ) -> None:
        self._live, self._visitors, self._boards = live, visitors, boards
        self._on_change = on_change

    def add_to(self, app: FastAPI) -> None:
        views: dict[str, _View] = {
            "/": lambda this, views, *_: views.tables(this.query.get("q", "")),
            "/tables/{table:path}": _table,
            "/map": _map,
            "/routing": self._routing,
            "/inbox": self._inbox,
        }
        for path, view in views.items():
            app.add_route(path, endpoint(partial(self._show, view)), ["GET"])
        for path in ACTIONS:
            app.add_route(path, endpoint(partial(self._act, path)), ["POST"])
        app.add_route("/sign-in", endpoint(self._greet), ["GET"])
        app.add_route("/sign-in", endpoint(self._sign_in), ["POST"])
        app.add_route("/sign-out", endpoint(self._sign_out), ["POST"])
        app.mount("/assets", StaticFiles(directory=ASSETS))

    def _show(self, view: _View, this: Exchange) -> Response:
        project = self._live.current()
        if not (found := self._visitor(this, reused_for(project))):
            return this.redirect(
                "sign-in" + f"?{urlencode({'back': this.address})}" * bool(this.address)
            )
        (visit, person), board = found, self._boards.of(project)
        news, visit.news = visit.news, []
        notices = [self._live.problem] if self._live.problem else []
        viewer = Viewer(person, self._visitors.csrf(this.cookie), news, notices)
        return HTMLResponse(view(this, Views(board, Served(), viewer), board, person).html)

    def _routing(self, this: Exchange, views: Views, board: Board, person: Person) -> Page:
        _require(person, Role.ADMIN, "see the routing")
        return views.routing(self._live.current().routing())

    def _inbox(self, this: Exchange, views: Views, board: Board, person: Person) -> Page:
        try:
            return views.inbox(self._live.current().inbox(person.email, limit=_INBOX_LENGTH))
        except ConfigError:  # Whoever started the server need not be a user.
            return views.inbox(None)

    def _act(self, path: str, this: Exchange) -> Response:
        if not (found := self._visitor(this, 0)):
            raise Refusal(403, "you are not signed in any more, so nothing was done")
        self._require_own_form(this)
        (visit, person), (role, action) = found, ACTIONS[path]
        _require(person, role, "do that")
        project = self._live.current().acting_as(person.email, person.role)
        try:
            visit.news = list(action(Submission(project, person, this.form)))
        finally:
            self._on_change()
        log.info("%s used %s.", person.email, path)
        return this.redirect(this.back)

    def _greet(self, this: Exchange) -> Response:
        if "invitation" not in this.query:
            return self._form(this)
        if token := self._visitors.accept(this.query["invitation"]):
            return self._with_cookie(this.redirect(""), this, token)
        return self._form(this, "That link has been used, or has run out.", 403)

    def _sign_in(self, this: Exchange) -> Response:
        self._require_own_form(this)
        email, password = (this.form.get(name, "").strip() for name in ("email", "password"))
        address = this.request.client.host if this.request.client else ""
        if not (token := self._visitors.sign_in(email, password, address)):
            return self._form(this, "The email or the password is wrong.", 403)
        self._visitors.visits.end(this.cookie)
        return self._with_cookie(this.redirect(this.back), this, token)

    def _sign_out(self, this: Exchange) -> Response:
        if self._visitors.visits.find(this.cookie):
            self._require_own_form(this)
            self._visitors.visits.end(this.cookie)
        return this.redirect("sign-in")

    def _form(self, this: Exchange, problem: str = "", status: int = 200) -> Response:
        cookie, email = this.cookie or new_token(), this.form.get("email", "")
        csrf = self._visitors.csrf(cookie)
        page = render("sign_in", "sign-in", csrf=csrf, back=this.back, email=email, problem=problem)
        response = HTMLResponse(page, status)
        return response if this.cookie else self._with_cookie(response, this, cookie)

    def _with_cookie(self, response: Response, this: Exchange, token: str) -> Response:
        url, public = this.request.url, self._live.current().serving.base_url or ""
        secure = url.scheme == "https" or public.startswith(f"https://{url.netloc}")
        response.set_cookie(COOKIE, token, httponly=True, secure=secure, samesite="lax")
        return response

    def _visitor(self, this: Exchange, known_for: float) -> tuple[Visit, Person] | None:
        visit = self._visitors.visits.find(this.cookie)
        person = visit and self._visitors.person(visit, known_for)
        return (visit, person) if visit and person else None

    def _require_own_form(self, this: Exchange) -> None:
        sent, own = this.form.get("csrf", "").encode(), self._visitors.csrf(this.cookie).encode()
        foreign = this.request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if foreign or not (this.cookie and secrets.compare_digest(sent, own)):
            raise Refusal(403, "the form is out of date or from another site. Load its page again.")


def _require(person: Person, role: Role, doing: str) -> None:
    if role is not Role.VIEWER:
        Actor(person.email, person.email, person.role, ()).require(role, doing)


def _table(this: Exchange, views: Views, board: Board, _: Person) -> Page:
    return views.table(board.label(this.request.path_params["table"]), _one_of(this, "tab", TABS))


def _map(this: Exchange, views: Views, board: Board, _: Person) -> Page:
    label = board.label(written) if (written := this.query.get("table")) else None
    return views.map(_one_of(this, "lens", LENSES), label, this.query.get("q", ""))


def _one_of(this: Exchange, name: str, choices: Sequence[str]) -> str:
    if (chosen := this.query.get(name, choices[0])) not in choices:
        raise Refusal(404, f"there is no such {name}")
    return chosen
