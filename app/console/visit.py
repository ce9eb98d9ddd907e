"""One request to the console: who is asking, in which language, and how to answer them."""

import asyncio
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from app.bootstrap import Runtime
from app.console import protection
from app.console.formats import Formats
from app.console.language import choose
from app.console.protection import HOME, cookie
from app.console.rendering import render
from app.domain.access import Caller, Role
from app.services.admin import access
from app.services.shared.installation import Installation


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.installation: Installation = self.runtime.live.latest
        self.form_page: str | None = None
        """The page that holds the form being answered, if the path does not start with it."""
        self.language = choose(
            request.query_params.get("lang"),
            cookie(request, protection.LANGUAGE),
            request.headers.get("accept-language"),
        )

    @property
    def caller(self) -> Caller | None:
        return getattr(self.request.state, "caller", None)

    @property
    def key_name(self) -> str:
        assert self.caller
        return self.caller.name

    @property
    def is_ops(self) -> bool:
        return self.caller is not None and self.caller.role is Role.OPS

    @property
    def agent(self) -> str:
        """Who makes the calls. A call centre shares its key, so there it is empty until given."""
        given = cookie(self.request, protection.AGENT).replace("\0", "").strip()[:200]
        return given or (self.key_name if self.is_ops else "")

    @property
    def form_token(self) -> str:
        return protection.form_token(self.request)

    @property
    def wants_part(self) -> bool:
        """A script is asking, and will put the answer inside a page."""
        return "x-part" in self.request.headers

    @property
    def formats(self) -> Formats:
        return self.formats_in(self.installation.policy.currency)

    def formats_in(self, currency: str) -> Formats:
        return Formats(self.language, self.installation.policy.timezone, currency)

    def link(self, page: str, **query: Any) -> str:
        given = urlencode({name: value for name, value in query.items() if value})
        return f"{HOME}/{page}?{given}".removesuffix("?")

    def here(self, **changes: Any) -> str:
        """This page with another query. After a form, it is the page that holds the form."""
        path = self.request.url.path.removeprefix(HOME).lstrip("/")
        if self.request.method != "GET":
            return self.link(self.form_page or path.partition("/")[0], **changes)
        query = dict(self.request.query_params) | {"done": None} | changes
        kept = urlencode({name: value for name, value in query.items() if value is not None})
        return f"{self.link(path)}?{kept}".removesuffix("?")

    def show(
        self, template: str, *, status: int = 200, formats: Formats | None = None, **context: Any
    ) -> HTMLResponse:
        return HTMLResponse(
            render(template, formats or self.formats, visit=self, **context), status
        )

    def go(self, page: str, **query: Any) -> RedirectResponse:
        return RedirectResponse(self.link(page, **query), status_code=303)

    def identify(self) -> Caller:
        self.installation = self.runtime.live.refresh()
        caller = access.signed_in(self.installation, cookie(self.request, protection.SESSION))
        self.request.state.caller = caller
        return caller


def _signed_in(*roles: Role) -> Any:
    async def admit(request: Request) -> Visit:
        visit = Visit(request)
        (await asyncio.to_thread(visit.identify)).require(*roles)
        if request.method == "POST":
            await protection.require_form_token(request)
        return visit

    return Depends(admit)


Anyone = Annotated[Visit, Depends(Visit)]
Agent = Annotated[Visit, _signed_in(Role.AGENT)]
Ops = Annotated[Visit, _signed_in()]
