"""The page's own files, and the headers that keep it from loading or running anything else."""

import base64
import hashlib
from pathlib import Path

from starlette.responses import Response
from starlette.routing import Route

_STATIC = Path(__file__).with_name("static")
# Not from `mimetypes`, which on Windows takes whatever the registry says.
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".mjs": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src {scripts}; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "worker-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": _POLICY.format(scripts="'self'"),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def file_routes() -> list[Route]:
    responses = {
        f"/static/{path.relative_to(_STATIC).as_posix()}": Response(path.read_bytes(), 200, HEADERS, media_type)
        for path in _STATIC.rglob("*")
        if (media_type := _MEDIA_TYPES.get(path.suffix))
    }
    return [Route(address, response, methods=["GET"]) for address, response in (responses | {"/": _page()}).items()]


def _page() -> Response:
    """An import map cannot be a file, so the policy admits that one script by its hash."""
    page = (_STATIC / "index.html").read_text(encoding="utf-8")
    import_map = page.partition('<script type="importmap">')[2].partition("</script>")[0]
    digest = base64.b64encode(hashlib.sha256(import_map.encode()).digest()).decode()
    policy = _POLICY.format(scripts=f"'self' 'sha256-{digest}'")
    return Response(page, 200, HEADERS | {"Content-Security-Policy": policy}, "text/html")
