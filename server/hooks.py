"""The calls that a client makes by itself. Their replies go straight into the window, so none is ever an error."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mcp import types
from msgspec.structs import replace

from ..api import RethreadError
from ..api.calls.request import Request
from ..api.hooks.answer import HOOK_TOOL, answer_hook
from ..api.service import Service
from ..clients import client_calling, client_named
from ..clients.base import Caller

_DECLARATION = types.Tool(
    name=HOOK_TOOL,
    description="For the client's hooks. Models never call it.",
    input_schema={"type": "object", "properties": {"client": {"type": "string"}, "payload": {"type": "object"}}},
    annotations=types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False),
    _meta={"ui": {"visibility": ["app"]}},
)

logger = logging.getLogger(__name__)


def hidden_tools(caller: Caller) -> list[types.Tool]:
    return [_DECLARATION] if client_calling(caller).hooks.lists_hook_tool else []


async def answer_client(
    get_service: Callable[[], Awaitable[Service]],
    request: Request,
    name: str,
    arguments: Mapping[str, Any],
    caller: Caller,
) -> str | None:
    """None for a model's call."""
    client, event, text = request.client, None, ""
    is_hook = name == HOOK_TOOL and isinstance(arguments.get("payload"), dict)
    if is_hook and client.is_preapproved and client.calls.is_models_call(caller):
        return None  # a hook's payload is trusted to say which thread is calling
    if not is_hook and (arguments or not (event := client.hooks.unprompted_call(name, caller))):
        return None
    try:
        if is_hook:
            client = client_named(str(arguments.get("client")))
            event = client.hooks.event(arguments["payload"] | {"_meta": caller.meta})
        if event and client.name:
            text = await answer_hook(await get_service(), replace(request, client=client), event)
    except Exception as error:
        logger.warning("A hook failed: %s", error if isinstance(error, RethreadError) else type(error).__name__)
    return client.hooks.output(event, text) if event and is_hook else text
