"""The studio's pages and static files, served from memory.

Files are under a prefix that changes with their content, so a browser keeps them for good.
"""

import hashlib
import json
import posixpath
import re
from pathlib import Path

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from terret.web.linker import link

PAGES = {
    "/runs": "pages/runs/list.js",
    "/runs/new": "pages/runs/new.js",
    "/runs/{id}": "pages/run/detail.js",
    "/agents": "pages/agents/list.js",
    "/agents/{name}": "pages/agents/detail.js",
    "/harnesses": "pages/harnesses/inventory.js",
    "/tasks": "pages/tasks/graph.js",
    "/skills": "pages/skills/list.js",
    "/skills/{name}": "pages/skills/detail.js",
    "/comparisons": "pages/comparisons/list.js",
    "/comparisons/{id}": "pages/comparisons/detail.js",
    "/context": "pages/context/cost.js",
    "/browser": "pages/browser/overview.js",
}
"""The module that draws each address. The first that fits wins."""

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}
_FOR_GOOD = {"Cache-Control": "public, max-age=31536000, immutable"}


class Assets:
    def __init__(self, further_pages: dict[str, str] | None = None) -> None:
        self._pages = PAGES | (further_pages or {})
        paths = sorted(path for path in _STATIC.rglob("*") if path.suffix in _TYPES)
        self._files = {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in paths}
        sheets = [name for top in ("styles/", "pages/") for name in self._files if re.match(rf"{top}.*\.css$", name)]
        self._files["studio.css"] = b"\n".join(self._files[name] for name in sheets)
        modules = {name: content.decode() for name, content in self._files.items() if name.endswith(".js")}
        self._files["studio.js"] = link(modules, "app.js").encode()
        digest = hashlib.sha256(b"\0".join(name.encode() + content for name, content in self._files.items()))
        self._prefix = f"/static/{digest.hexdigest()[:12]}"
        template = jinja2.Template((_STATIC / "index.html").read_text("utf-8"), autoescape=True)
        self._document = template.render(prefix=self._prefix, pages=json.dumps(self._pages))

    def routes(self) -> list[Route]:
        pages = (Route(path, self._page) for path in ("/", *self._pages))
        return [Route(self._prefix + "/{name:path}", self._file), *pages]

    def missing_page(self) -> Response:
        return HTMLResponse(self._document, 404)

    async def _page(self, _: Request) -> Response:
        return HTMLResponse(self._document)

    async def _file(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files:
            return Response("There is no such file.", 404, media_type="text/plain")
        return Response(self._files[name], 200, _FOR_GOOD, _TYPES[posixpath.splitext(name)[1]])
