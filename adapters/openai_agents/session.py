"""The session, which stores the history."""

from dataclasses import replace
from typing import Any, Unpack

from agents import RunConfig, RunContextWrapper, SessionSettings

from ...api import Provider, RethreadError
from ..conversation import Conversation, Options, Strategy
from .window_filter import Filters, WindowFilter, identity

Wrapper = RunContextWrapper[Any] | None


class RethreadSession:
    """Pass it to the runner as `session`, and its `run_config()` as `run_config`. It serves one run at a time."""

    session_settings: SessionSettings | None = None

    def __init__(
        self,
        session_id: str,
        *,
        context_window: int,
        strategy: Strategy = "summary",
        provider: Provider | None = None,
        **options: Unpack[Options],
    ) -> None:
        if strategy == "remote" and not provider:
            raise RethreadError('strategy="remote" needs provider=Provider(client, model).')
        self.session_id = session_id
        self._conversation = Conversation(session_id, context_window, options, identity, strategy)
        self._conversation.thread.provider = provider
        self._filter = WindowFilter(self._conversation)
        self._last_request: object = None

    def run_config(self, config: RunConfig | None = None) -> RunConfig:
        """A copy of `config` that compacts in the middle of a run. A filter of your own then gets the window."""
        config = config or RunConfig()
        own = config.call_model_input_filter
        own = own.then if isinstance(own, Filters) else own
        return replace(config, call_model_input_filter=Filters(self._filter, own))

    # The runner passes `wrapper` only if all four methods take it.

    async def get_items(self, limit: int | None = None, *, wrapper: Wrapper = None) -> list[Any]:
        await self._filter.calls.store_left(wrapper)
        window = await self._conversation.run(self._conversation.load())
        self._filter.start_afresh(is_loaded=True)
        return window if limit is None else window[max(len(window) - limit, 0) :]

    async def add_items(self, items: list[Any], *, wrapper: Wrapper = None) -> None:
        request = wrapper.usage.request_usage_entries[-1] if wrapper and wrapper.usage.request_usage_entries else None
        ends_turn = bool(items) and items[-1].get("role") not in ("user", "system", "developer")
        # An agent that was called as a tool adds its requests to the same list.
        is_ours = ends_turn and request is not self._last_request and not self._filter.saw_other_run
        self._last_request = request
        items = self._filter.without_stored_input(items)
        if wrapper:
            self._filter.calls.follow(wrapper)
        else:
            await self._filter.calls.store_left(None)
        if ends_turn:
            self._filter.end_turn()
        await self._conversation.run(self._conversation.add(items, request.input_tokens if request and is_ours else 0))

    async def pop_item(self, *, wrapper: Wrapper = None) -> Any:
        await self._filter.calls.store_left(wrapper)
        self._filter.start_afresh(is_loaded=False)
        return next(iter(await self._conversation.run(self._conversation.thread.rewind())), None)

    async def clear_session(self, *, wrapper: Wrapper = None) -> None:
        await self._filter.calls.store_left(wrapper)
        self._filter.start_afresh(is_loaded=False)
        await self._conversation.run(self._conversation.thread.clear())
