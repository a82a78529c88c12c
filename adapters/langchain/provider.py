"""The run's own model as the provider, so that remote compaction needs no second client.

LangChain has no call for compacting. A model's client and its way of writing a request are private.
"""

from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from ...api import RethreadError
from ...api.library import (
    COMPACTION_BETA,
    IN_A_COMPACTION_REQUEST,
    Compacted,
    Provider,
    client_loop,
    needs_compaction_beta,
)
from ..calls import Message, blocks
from .messages import TRANSLATION

_CLIENTS = ("root_client", "_client")  # of ChatOpenAI and of ChatAnthropic
_ASYNC_CLIENTS = ("root_async_client", "_async_client")


class ModelProvider(Provider):
    def __init__(self, request: ModelRequest[Any]) -> None:
        self._request, model = request, request.model
        clients = (getattr(model, name, None) for name in (_ASYNC_CLIENTS if client_loop.get() else _CLIENTS))
        self._client: Any = next(filter(None, clients), None)
        self._model = getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
        host = getattr(getattr(self._client, "base_url", None), "host", None)
        self.name = f"{self._model} at {host}" if host else str(self._model)

    async def _ask(self, leading: list[Message], messages: Sequence[Message], clean: Callable[[str], str]) -> Compacted:
        request = self._payload(TRANSLATION.from_dicts(list(messages)))
        if "input" in request:
            field, parameters = "input", {"tools": request["tools"], "instructions": self._request.system_prompt}
        elif hasattr(self._client, "messages"):
            field, parameters = "messages", {name: request[name] for name in IN_A_COMPACTION_REQUEST if name in request}
            parameters["system"] = self._request.system_prompt
        else:
            raise RethreadError("only ChatAnthropic can, and ChatOpenAI with use_responses_api=True")
        compacted = await Provider(self._client, self._model, **parameters)._ask(leading, request[field], clean)
        written = [message for item in compacted.messages for message in TRANSLATION.to_dicts(_from_api(item))]
        if _opaque(self._payload(TRANSLATION.from_dicts(written))[field]) != _opaque(compacted.messages):
            raise RethreadError("LangChain would not send it back unchanged")
        return Compacted(written, self.name, compacted.hidden_tokens)

    def _payload(self, messages: list[AnyMessage]) -> dict[str, Any]:
        model: Any = self._request.model
        if not self._client:
            return {}
        bound = model.bind_tools(self._request.tools, **self._request.model_settings)
        return model._get_request_payload(messages, **bound.kwargs)


def with_betas(request: ModelRequest[Any], window: Sequence[Message]) -> dict[str, Any]:
    """The request's settings, with what Anthropic needs to take its compaction back."""
    settings = request.model_settings
    if not needs_compaction_beta(window) or not hasattr(request.model, "betas"):
        return settings
    betas = settings.get("betas") or getattr(request.model, "betas", None) or []
    return {**settings, "betas": list(dict.fromkeys([*betas, COMPACTION_BETA]))}


def _from_api(item: Message) -> AnyMessage:
    """LangChain holds an item of OpenAI's that is no message or result as a block of a reply."""
    if item.get("type") == "function_call_output":
        return ToolMessage(item["output"], tool_call_id=item["call_id"])
    if "role" not in item:
        return AIMessage([item])
    content = item["content"]
    if isinstance(content, list):
        content = [_as_text(block) if block["type"] in ("input_text", "output_text") else block for block in content]
    return AIMessage(content) if item["role"] == "assistant" else HumanMessage(content)


def _as_text(block: Message) -> Message:
    return {"type": "text", "text": block["text"]}


def _opaque(items: Sequence[Message]) -> list[object]:
    whole = [item for item in items if item.get("type") == "compaction"]
    return [*whole, *(block for item in items for block in blocks(item, "compaction"))]
