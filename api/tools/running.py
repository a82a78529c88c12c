"""Running a tool: checking its arguments, finding the calling thread, and finishing the reply."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from ...clients.base import Caller, Identity
from ...compaction.text import byte_length, shorten
from ...storage.errors import RethreadError
from ...storage.redaction import redact
from ...storage.teams.names import author_of
from ..calls.access import Access, NotFound
from ..calls.call import Call
from ..calls.opening import open_call, open_identified
from ..calls.request import Request
from ..names import check_name
from ..service import Service
from ..teams.catching_up import with_teams
from .chat.catalogue import tools_for
from .reply import MOST_REPLY_BYTES, REPLY_BYTES, Reply, Verbatim


class Refusal(RethreadError):
    """Its message is a whole reply, ready for the model."""


async def run_tool(
    service: Service, request: Request, name: str, arguments: Mapping[str, Any], caller: Caller | None = None
) -> str:
    """The reply's text. Raises `Refusal`."""
    reply, relayed = Reply(Call(Access(service, request))), None
    if caller and isinstance(meta := arguments.get("_meta"), dict):
        # From a script inside a client, which can add to a call's arguments but not to its request.
        relayed = Caller(caller.client_name, {**meta, **caller.meta})
        arguments = {key: value for key, value in arguments.items() if key != "_meta"}
    try:
        tools = tools_for(request.client)
        check_tool(name, tools)
        tool, checked = tools[name], tools[name].check(arguments)
        thread, scope = (checked.pop("thread") or "").strip(), checked.get("scope")
        reply.max_bytes = min(checked.pop("max_bytes"), MOST_REPLY_BYTES)
        reply.mentions_reach = scope == "all" or (scope == "project" and request.is_confined)
        request = replace(
            request,
            default_name=(caller and request.client.calls.fed_thread(relayed or caller)) or request.default_name,
            fail_fast=not tool.writes or (name == "thread_hint" and not any(checked.values())),
        )
        if request.remote:
            is_about_own = bool(thread) and not author_of(thread) and scope not in ("project", "all")
            request = await with_teams(service, request, reads_them=not tool.writes and not is_about_own)
        access = Access(service, request)
        needs_identity = not request.remote and (not thread or access.reach.is_narrow)
        identity = await _identify(access, caller, relayed) if caller and needs_identity else None
        reply.call = await _open(service, access, thread, identity)
        if reply.call.progress and reply.call.progress.locked_out and not request.fail_fast:
            async with access.store.transaction():  # a write has to wait anyway, and belongs after the latest turns
                pass
            reply.call = await _open(service, access, thread, identity)
        return _finished(reply, await tool.run(reply, checked), may_refuse=not tool.writes)
    except RethreadError as error:
        reply.mentions_reach |= isinstance(error, NotFound)
        raise Refusal(error_text(error, reply)) from error


def error_text(error: RethreadError, reply: Reply | None = None) -> str:
    if isinstance(error, Refusal):
        return str(error)
    is_remote = reply and reply.call.access.request.remote
    message = str(error).replace(str(reply.call.store.folder), "…") if reply and is_remote else str(error)
    text = f"Error: {redact(message)[0]}"
    return shorten(text, reply.room) + reply.footer if reply else shorten(text, REPLY_BYTES)


def check_tool(name: str, offered: Collection[str]) -> None:
    if name not in offered:
        raise RethreadError(f"There is no tool {name[:60]!r}. The tools are: {', '.join(offered)}.")


async def _identify(access: Access, caller: Caller, relayed: Caller | None) -> Identity | None:
    calls = access.request.client.calls
    identity = await calls.identify(caller)
    if not identity and relayed and (identity := await calls.identify(relayed)):
        await access.admit(check_name(identity.name), identity.transcript)  # a model can write arguments too
    return identity


async def _open(service: Service, access: Access, thread: str, identity: Identity | None) -> Call:
    """On the thread that is named, else on the one that the client identified, else on the default."""
    if identity is None:
        return await open_call(access, thread)
    own = await open_identified(service, access, identity)
    return own if thread in ("", identity.name) else await open_call(own.access, thread)


def _finished(reply: Reply, result: str | Verbatim, *, may_refuse: bool) -> str:
    if isinstance(result, Verbatim):
        return result.text
    text = result + reply.footer
    if may_refuse and byte_length(text) > reply.max_bytes:
        enough = byte_length(text) + REPLY_BYTES // 10
        raise RethreadError(f"Long names leave this reply no room. Repeat the call with max_bytes={enough}.")
    return shorten(text, reply.max_bytes, tail_share=0.5)
