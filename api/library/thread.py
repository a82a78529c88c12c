"""One conversation of an agent."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack, get_args

from ...clients.messages.provider import Provider
from ...clients.messages.reading import Message, as_dicts, compacts
from ...compaction.budget import Budget, assess
from ...storage.errors import RethreadError
from ...storage.records import Api, record_key
from ..calls.access import Access
from ..calls.call import Call
from ..calls.opening import open_call
from ..calls.request import Request
from ..history.search import SearchView
from ..history.threads import set_title
from ..names import check_name, check_owner
from ..service import Service
from ..tools.append_history import feed
from ..tools.catalogue import TOOLS
from ..tools.compact import Strategy, start_window
from ..tools.running import check_tool, error_text, run_tool
from ..window.budget import budget_of
from ..window.current import current_messages, take_back, take_back_all
from ..window.next_window import Keep
from ..window.originals import Originals
from ..window.overlap import count_stored
from ..window.remote import add_due_hint
from .declarations import RECOVERY_TOOLS, declarations
from .memory import run_memory_command
from .results import Appended, Window
from .searching import SearchOptions, search

Reach = Literal["thread", "all"]


class Thread:
    """It is created by the first write."""

    def __init__(
        self,
        service: Service,
        originals: Originals,
        name: str,
        context_window: int | None,
        owner: str,
        reach: Reach,
        provider: Provider | None = None,
    ) -> None:
        if reach not in get_args(Reach):
            raise RethreadError(f'`reach` must be "thread" or "all", not {reach!r}.')
        if not isinstance(provider, Provider | None):
            raise RethreadError("`provider` must be a Provider(client, model).")
        self.name = check_name(name)
        self.provider = provider
        self._request = Request(
            owner=check_owner(owner),
            default_name=self.name,
            is_confined=reach == "thread",
            is_library=True,
            context_window=context_window,
        )
        self._service = service
        self._originals = originals
        self._context_window = context_window

    async def append(
        self,
        messages: Sequence[Any],
        *,
        key: str | None = None,
        used_tokens: int | None = None,
        input_tokens: int | None = None,
    ) -> Appended:
        """Store messages whole. Of what the model's API reported, `used_tokens` has them in it; `input_tokens` not."""
        check_count("input_tokens", input_tokens or 0)
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise RethreadError("`messages` must be a list of messages. Nothing was saved.")
        checked = TOOLS["append_history"].check({"messages": [], "key": key, "used_tokens": used_tokens})
        try:
            copies = as_dicts(list(messages))
        except (ValueError, RecursionError) as error:  # such as an Ollama image whose file is gone
            raise RethreadError(f"A message cannot be turned into JSON ({error}). Nothing was saved.") from error
        call, size = await self._call(), self._context_window
        fed = await feed(call, copies, checked["key"], checked["used_tokens"], size, input_tokens=input_tokens)
        hint = await add_due_hint(call)
        budget, reopened = await self.budget() if hint else fed.budget, bool(hint) or fed.began_window
        return Appended(copies + hint, fed.first_id, fed.last_id, fed.reminder, budget.should_compact, budget, reopened)

    async def has_key(self, key: str) -> bool:
        """Whether messages were appended with this key, in any window."""
        call = await self._call()
        return bool(call.thread and await call.store.ingest.batch(call.thread, record_key(key)))

    async def count_stored(self, history: Sequence[Any]) -> int:
        """How many messages at the start of a history of your own the thread has. The rest are yours to append."""
        call = await self._call()
        return await count_stored(call, as_dicts(list(history))) if call.thread else 0

    async def messages(self) -> list[Message]:
        """The current window as the model should see it, also after a restart."""
        return await current_messages(await self._own_call())

    async def rewind(self, count: int = 1) -> list[Message]:
        """Take back the last messages that were appended, and return them. They stay in the history, marked."""
        return await take_back(await self._own_call(), check_count("count", count))

    async def clear(self) -> None:
        """Take back every message, which leaves the window empty."""
        await take_back_all(await self._own_call())

    async def budget(self) -> Budget:
        """Tokens `used` and `remaining`, and whether you `should_compact`."""
        call, settings = await self._call(), self._service.settings.budget
        if call.thread is None:
            return assess(0, self._context_window or settings.context_window, settings)
        return await budget_of(call, call.thread)

    async def compact(
        self,
        strategy: Strategy | Literal["remote"] = "auto",
        *,
        note: str | None = None,
        summary: str | None = None,
        keep: Keep | None = None,
        reserved_tokens: int = 0,
    ) -> Window:
        """End this window and get the next. `reserved_tokens` is for what you send beside it, such as tools."""
        provider = self.provider if strategy == "remote" else None
        if strategy == "remote" and (not provider or summary is not None):
            raise RethreadError(
                'strategy="remote" takes no `summary`, and needs a thread that was opened with '
                "provider=Provider(client, model). Nothing was changed."
            )
        checked = TOOLS["compact"].check(
            {"strategy": "summary" if provider else strategy, "note": note, "summary": summary}
        )
        if keep not in (None, *get_args(Keep)):
            raise RethreadError(f'`keep` must be "user" or "tail", not {keep!r}.')
        call, reserved = await self._own_call(), check_count("reserved_tokens", reserved_tokens)
        window = await start_window(
            call,
            checked["strategy"],
            checked["note"],
            checked["summary"],
            keep=keep,
            reserved=reserved,
            provider=provider,
        )
        messages = await current_messages(call)
        how = "remote" if any(map(compacts, messages)) else window.strategy  # a repeat does not know
        return Window(messages, window.number, how, window.tokens, window.remark, window.redactions)

    async def search(self, query: str, **options: Unpack[SearchOptions]) -> SearchView:
        """In this thread's history and notes."""
        call = await self._call()
        return await search(call, query, options) if call.thread else SearchView([], None, "")

    async def set_title(self, title: str) -> None:
        """In place of the start of the first request."""
        await set_title(await self._call(), title)

    async def forget(self) -> None:
        """Remove this thread for good."""
        from ..data.forgetting import forget  # which loads the search index
        from ..data.targets import Target

        if thread := (await self._call()).thread:
            await forget(self._service, Target(thread=thread, owner=thread.owner))

    def tools(self, api: Api = "openai") -> list[dict[str, Any]]:
        """The recovery tools, as that API wants them declared."""
        return declarations(api)

    async def call_tool(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> str:
        """Run a tool for the model. A refusal comes back as text that starts with `Error:`."""
        try:
            check_tool(name, RECOVERY_TOOLS)
            return await run_tool(self._service, self._request, name, _parsed(arguments))
        except RethreadError as error:
            return error_text(error)

    async def call_memory_tool(self, command: object) -> str:
        """Run a command of Anthropic's memory tool on this thread's notes. A refusal is raised."""
        return await run_memory_command(await self._call(), command)

    async def _call(self) -> Call:
        call = await open_call(Access(self._service, self._request))
        call.originals, call.provider_name = self._originals, self.provider.name if self.provider else ""
        return call

    async def _own_call(self) -> Call:
        call = await self._call()
        if call.mode != "fed":
            raise RethreadError(f"The window of {self.name!r} belongs to its client. Use a thread of your own.")
        return call


def check_count(name: str, value: object) -> int:
    if not isinstance(value, int) or not 0 <= value <= 2**40:
        raise RethreadError(f"`{name}` must be a whole number, 0 or more. Nothing was changed.")
    return value


def _parsed(arguments: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) and arguments.strip() else arguments or {}
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, Mapping):
        raise RethreadError("The arguments are not a JSON object. Send them again.")
    return parsed
