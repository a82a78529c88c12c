"""The MCP server: the library's tools, behind the protocol."""

import asyncio
import logging
import os
import traceback
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ..api import RethreadError
from ..api.calls.access import Access
from ..api.calls.request import Request
from ..api.service import Service, open_service
from ..api.sync.upkeep import syncing
from ..api.teams.catching_up import with_teams
from ..api.tools.catalogue import TOOLS, Tool
from ..api.tools.chat.catalogue import tools_for
from ..api.tools.running import error_text, run_tool
from ..clients import client_calling
from ..clients.base import Caller
from . import prompts, resources
from .hooks import answer_client, hidden_tools
from .stateless import client_name_in

INSTRUCTIONS = (
    "Rethread keeps a coding conversation word for word, past the end of the context window. Keep a checkpoint with "
    "write_note as you work. When the user cancels or changes something, call record_decision. After a "
    "compaction, or when an earlier detail is missing, use search_history and read_history instead of guessing "
    "or redoing work. A chat app keeps only what you save: there, one write_note saves each turn's facts and "
    "changes, and thread_hint picks up earlier work that the user refers to. A one-off question needs neither."
)

logger = logging.getLogger(__name__)


class Backend:
    """Opens the store at the first call: start-up stays quick, and a bad store gives errors, not a dead server."""

    def __init__(self, folder: Path | None, stack: AsyncExitStack) -> None:
        self._folder = folder
        self._stack = stack
        self._service: Service | None = None
        self._opening = asyncio.Lock()

    async def service(self) -> Service:
        """Of the store that is in the folder now."""
        async with self._opening:
            if self._service and self._service.is_displaced():
                self._service = None
                await self._stack.aclose()
            if self._service is None:
                self._service = await self._stack.enter_async_context(open_service(self._folder))
                await self._stack.enter_async_context(syncing(self._service))
                await self._stack.enter_async_context(self._service.keeping_up())
            return self._service


Context = ServerRequestContext[Backend, Any]


def create_server(folder: Path | None = None) -> Server[Backend]:
    @asynccontextmanager
    async def lifespan(_: Server[Backend]) -> AsyncIterator[Backend]:
        stack = AsyncExitStack()
        try:
            yield Backend(folder, stack)
        finally:
            # An open aiosqlite connection would keep the process alive.
            with anyio.CancelScope(shield=True):
                await stack.aclose()

    return Server(
        "rethread",
        title="Rethread",
        version=version("rethread-mcp"),
        instructions=INSTRUCTIONS,
        lifespan=lifespan,
        on_list_tools=_list_tools,
        on_call_tool=_call_tool,
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=_get_prompt,
        on_list_resources=_list_resources,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=_read_resource,
        # Or every call over HTTP would first list all the tools.
        get_tool_input_schema=lambda name: TOOLS[name].schema if name in TOOLS else None,
    )


async def serve_stdio() -> None:
    server = create_server()
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


async def _list_tools(ctx: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    caller = caller_of(ctx)
    tools = tools_for(client_calling(caller)).values()
    return types.ListToolsResult(tools=[*map(_declaration, tools), *hidden_tools(caller)])


async def _get_prompt(ctx: Context, params: types.GetPromptRequestParams) -> types.GetPromptResult:
    return prompts.get_prompt(params, in_chat=client_calling(caller_of(ctx)).is_chat)


async def _list_resources(ctx: Context, params: types.PaginatedRequestParams | None) -> types.ListResourcesResult:
    with resources.refusals(types.INTERNAL_ERROR):
        return await resources.list_notes(await _access(ctx))


async def _read_resource(ctx: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    with resources.refusals(types.INVALID_PARAMS, {"uri": params.uri}):
        return await resources.read_note(await _access(ctx), params.uri)


def _declaration(tool: Tool) -> types.Tool:
    # No write is destructive: notes keep their versions, and everything else is appended.
    annotations = types.ToolAnnotations(read_only_hint=not tool.writes, destructive_hint=False, open_world_hint=False)
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=annotations)


def caller_of(ctx: Context) -> Caller:
    client = ctx.session.client_params
    name = client.client_info.name if client else client_name_in(ctx.request.headers) if ctx.request else ""
    caller = Caller(name, ctx.meta or {})
    # What sets any client but a chat apart is its files and hooks, which a remote one does not have here.
    return caller if ctx.request is None or client_calling(caller).is_chat else Caller()


def _request(ctx: Context, caller: Caller) -> Request:
    client, report = client_calling(caller), ctx.session.report_progress
    if ctx.request is None:
        name = os.environ.get("RETHREAD_THREAD", "").strip() or None
        return Request(client=client, on_progress=report, default_name=name)
    # Over HTTP, where the guard has found the token.
    user = ctx.request.user
    return Request(client=client, on_progress=report, remote=True, owner=user.owner, may_have_team=user.may_have_team)


async def _access(ctx: Context) -> Access:
    service, request = await ctx.lifespan_context.service(), _request(ctx, caller_of(ctx))
    return Access(service, await with_teams(service, request) if request.remote else request)


async def _call_tool(ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    caller, arguments, get_service = caller_of(ctx), params.arguments or {}, ctx.lifespan_context.service
    request = _request(ctx, caller)
    if not request.remote:  # hooks name local files
        text = await answer_client(get_service, request, params.name, arguments, caller)
        if text is not None:
            return _reply(text)
    try:
        return _reply(await run_tool(await get_service(), request, params.name, arguments, caller))
    except RethreadError as error:
        return _reply(error_text(error), is_error=True)
    except Exception as error:
        # Its message could quote stored text, so only the kind and the place are logged.
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        logger.error("A tool call failed: %s", fault)
        return _reply(f"Error: Rethread failed ({fault}). Run `rethread doctor`, and report this.", is_error=True)


def _reply(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)
