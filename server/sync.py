"""The routes by which an owner's machines sync."""

import asyncio
from collections.abc import Callable
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from ..api import RethreadError
from ..api.service import Service
from ..api.sync import messages
from ..api.sync.serving import answer, may_sync, wait_for_news

SYNC_PATHS = ("/sync", "/sync/wait")


async def answer_sync(service: Service, request: Request, is_stopping: Callable[[], bool]) -> Response:
    user = request.user
    if request.method != "POST":
        return PlainTextResponse("This address is for `rethread sync`.", 405, {"Allow": "POST"})
    # A client that signed in may use the tools. Sync can also forget, so it takes the owner's own token.
    if not (user.has_own_token and may_sync(user.owner)):
        return PlainTextResponse("This token may not sync.", 403)
    try:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > messages.MAX_COMPRESSED_BYTES:
                return PlainTextResponse("The batch is too large.", 413)
        asked = await asyncio.to_thread(messages.decode, bytes(body), messages.Request)
        if request.url.path == "/sync":
            reply = await answer(service, user.owner, asked)
        else:
            reply = await wait_for_news(service, user.owner, asked, partial(_has_ended, request, is_stopping))
    except messages.VersionError:
        reply = messages.Message()  # from which the machine learns our version
    except (messages.DamagedError, ClientDisconnect):
        return PlainTextResponse("The batch is damaged, and none of it was stored.", 400)
    except RethreadError:  # whose text may name a path on the server
        return PlainTextResponse("The server's store cannot be written to.", 503)
    return Response(await asyncio.to_thread(messages.encode, reply), media_type="application/zstd")


async def _has_ended(request: Request, is_stopping: Callable[[], bool]) -> bool:
    return is_stopping() or await request.is_disconnected()
