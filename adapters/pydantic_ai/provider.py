"""The run's own model as the provider, so that remote compaction needs no second client."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import CompactionPart, RunContext
from pydantic_ai.messages import STANDING_PROMPT_PLANTED_KEY
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters

from ...api.library import Compacted, Provider
from ..conversation import Message
from .messages import TRANSLATION


class ModelProvider(Provider):
    def __init__(self, ctx: RunContext[Any]) -> None:
        self._ctx: Any = ctx  # its own type allows for a realtime model, which has no history to process
        self._client = getattr(ctx.model, "client", None)
        self.name = f"{ctx.model.model_name} at {ctx.model.system}"

    async def _ask(self, leading: list[Message], messages: Sequence[Message], clean: Callable[[str], str]) -> Compacted:
        """Without the instructions and the system prompt, since each run sends its own."""
        request = ModelRequestContext(
            model=self._ctx.model,
            messages=TRANSLATION.from_dicts(list(messages)),
            model_settings=self._ctx.model_settings,
            model_request_parameters=replace(
                self._ctx.model_request_parameters or ModelRequestParameters(), instruction_parts=[]
            ),
        )
        response = await self._on_client_loop(request.model.compact_messages(request))
        parts = [part for part in response.parts if isinstance(part, CompactionPart)]
        for part in parts:
            (part.provider_details or {}).pop(STANDING_PROMPT_PLANTED_KEY, None)  # or the system prompt is left out
        is_readable = any(part.content for part in parts)
        return Compacted(TRANSLATION.to_dicts(response), self.name, 0 if is_readable else response.usage.output_tokens)
