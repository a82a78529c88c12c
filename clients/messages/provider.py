"""Asking OpenAI or Anthropic to compact a window, through the program's own client."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextvars import ContextVar
from inspect import iscoroutinefunction
from itertools import takewhile
from typing import Any

from msgspec import Struct

from ...compaction.summariser.settings import SummaryFailed
from ...compaction.text import one_line
from ...storage.errors import RethreadError
from ..reading.content import text_of
from .reading import Message, compacts, instructs

COMPACTION_BETA = "compact-2026-09-04"
# Of the parameters of a request to Anthropic, those that its compaction needs too.
IN_A_COMPACTION_REQUEST = ("system", "tools", "thinking", "betas", "mcp_servers", "user_profile_id", "workspace_id")
# An async client's connections belong to the event loop that opened them, which may not be the store's.
client_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("client_loop", default=None)

_SUMMARY_TOKENS = 8192  # the most that Anthropic's SDK allows every model without streaming
_QUOTED_CHARACTERS = 200


class Compacted(Struct, frozen=True):
    """What the next request starts with."""

    messages: list[Message]
    made_by: str
    hidden_tokens: int = 0  # of a summary that cannot be read


class Provider:
    """The model that a window goes to, and your client for it: one of OpenAI's or Anthropic's SDK, sync or async.

    `parameters` are added to each compaction request, such as `tools`, and `instructions` or `system`.
    """

    def __init__(self, client: Any, model: str, **parameters: Any) -> None:
        self._is_openai = hasattr(client, "responses")
        if not (self._is_openai or hasattr(client, "messages")) or not (model and isinstance(model, str)):
            raise RethreadError("A Provider takes a client of OpenAI's or Anthropic's SDK, and then a model's name.")
        self._client, self._parameters = client, {**parameters, "model": model}
        self.name = f"{model} at {client.base_url.host}"

    async def compact(self, window: Sequence[Message], clean: Callable[[str], str]) -> Compacted:
        """`window` is redacted already, and `clean` redacts the instructions."""
        leading = list(takewhile(instructs, window))
        try:
            compacted = await self._ask(leading, window[len(leading) :], clean)
            has_summary = any(map(compacts, compacted.messages))
        except Exception as error:  # either SDK's own, or a reply of another shape
            raise SummaryFailed(self._describe(error)) from error
        if not has_summary:
            raise SummaryFailed("its reply holds no compaction")
        return compacted

    async def _ask(self, leading: list[Message], messages: Sequence[Message], clean: Callable[[str], str]) -> Compacted:
        field = "instructions" if self._is_openai else "system"
        texts = [self._parameters.get(field), *(message.get("content") for message in leading)]
        parameters = {name: value for name, value in self._parameters.items() if name != field}
        if instructions := "\n\n".join(filter(None, map(text_of, texts))):
            parameters[field] = clean(instructions)
        return await (self._ask_openai if self._is_openai else self._ask_anthropic)(messages, parameters)

    async def _ask_openai(self, messages: Sequence[Message], parameters: dict[str, Any]) -> Compacted:
        reply = await self._post(self._client.responses.with_raw_response.compact, input=messages, **parameters)
        written = (reply.get("usage") or {}).get("output_tokens") or 0
        return Compacted(list(map(_as_input, reply["output"])), self.name, int(written))

    async def _ask_anthropic(self, messages: Sequence[Message], parameters: dict[str, Any]) -> Compacted:
        request = {"max_tokens": _SUMMARY_TOKENS, "compaction": {"type": "summarize"}, **parameters}
        request["betas"] = list(dict.fromkeys([*request.get("betas", ()), COMPACTION_BETA]))
        reply = await self._post(self._client.beta.messages.with_raw_response.create, messages=messages, **request)
        return Compacted([{"role": "assistant", "content": reply["content"]}], self.name)

    async def _post(self, method: Callable[..., Any], **request: Any) -> Any:
        """The reply as it was sent, since an SDK's objects add fields and drop others."""
        is_async = iscoroutinefunction(self._client.post)
        response = await (self._on_client_loop(method(**request)) if is_async else asyncio.to_thread(method, **request))
        return response.http_response.json()

    async def _on_client_loop(self, call: Coroutine[Any, Any, Any]) -> Any:
        loop = client_loop.get() or asyncio.get_running_loop()
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, loop))

    def _describe(self, error: Exception) -> str:
        if getattr(error, "status_code", None) in (401, 403):  # a refusal of a key often quotes a part of it
            return "it refused the client's key"
        said = one_line(str(error))
        if key := getattr(self._client, "api_key", None):
            said = said.replace(key, "[key]")
        return f"{type(error).__name__}: {said[:_QUOTED_CHARACTERS]}"


def needs_compaction_beta(window: Sequence[Message]) -> bool:
    """Anthropic takes a signed compaction back only with it."""
    first = next((message.get("content") for message in window if not instructs(message)), None)
    block = first[0] if isinstance(first, list) and first else None
    block = block if isinstance(block, dict) else getattr(block, "__dict__", {})
    return block.get("type") == "compaction" and bool(block.get("signature"))


def _as_input(item: Message) -> Message:
    """Without the fields that only an output item has."""
    output_only = ("created_by", "id") if item.get("role") in ("user", "system", "developer") else ("created_by",)
    return {name: value for name, value in item.items() if name not in output_only}
