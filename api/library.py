"""Rethread for people who write their own agent loop."""

import json
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from ..clients.messages.reading import Message, as_dicts
from ..compaction.budget import Budget, assess
from ..storage.errors import RethreadError
from ..storage.records import LOCAL_OWNER, Api
from .calls.access import Access
from .calls.call import Call
from .calls.opening import open_call
from .calls.request import Request
from .names import check_name, check_owner
from .service import Service, open_service
from .settings import Settings
from .tools.append_history import feed
from .tools.catalogue import TOOLS
from .tools.compact import Strategy, start_window
from .tools.running import check_tool, error_text, run_tool
from .window.budget import budget_of

# The loop, not the model, appends and compacts.
RECOVERY_TOOLS = tuple(name for name in TOOLS if name not in ("append_history", "compact"))

Reach = Literal["thread", "all"]


class Appended(Struct, frozen=True):
    """`messages` go into your window: those given, with overlong tool results cut in the middle."""

    messages: list[Message]
    first_id: int
    last_id: int
    reminder: str | None  # show it to the model as a user message; it comes at most twice a window
    should_compact: bool


class Window(Struct, frozen=True):
    """What the next window starts with. Do not append it: it is stored already."""

    messages: list[Message]
    number: int
    strategy: str
    tokens: int
    remark: str  # why the summary is a recap, if an endpoint failed
    redactions: int  # how many secrets were taken out of your note and summary

    @property
    def system(self) -> str:
        """The system and developer messages as one text, for Anthropic's `system` or Gemini's `system_instruction`."""
        return "\n\n".join(message["content"] for message in self.messages if _instructs(message))

    @property
    def conversation(self) -> list[Message]:
        """The other messages, for Anthropic's `messages` or Gemini's `contents`."""
        return [message for message in self.messages if not _instructs(message)]


def _instructs(message: Message) -> bool:
    return message.get("role") in ("system", "developer")


class Thread:
    """One conversation of your agent. It is created by the first write."""

    def __init__(self, service: Service, name: str, context_window: int | None, owner: str, reach: Reach) -> None:
        if reach not in get_args(Reach):
            raise RethreadError(f'`reach` must be "thread" or "all", not {reach!r}.')
        self.name = check_name(name)
        self._request = Request(
            owner=check_owner(owner),
            default_name=self.name,
            is_confined=reach == "thread",
            context_window=context_window,
        )
        self._service = service
        self._context_window = context_window

    async def append(
        self, messages: Sequence[Any], *, key: str | None = None, used_tokens: int | None = None
    ) -> Appended:
        """Store messages whole. `used_tokens` is the total that the model's API reported, if you have it."""
        if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
            raise RethreadError("`messages` must be a list of messages. Nothing was saved.")
        checked = TOOLS["append_history"].check({"messages": [], "key": key, "used_tokens": used_tokens})
        try:
            copies = as_dicts(list(messages))
        except (ValueError, RecursionError) as error:  # such as an Ollama image whose file is gone
            raise RethreadError(f"A message cannot be turned into JSON ({error}). Nothing was saved.") from error
        call = await self._call()
        fed = await feed(
            call, copies, checked["key"], checked["used_tokens"], self._context_window, shorten_results=True
        )
        return Appended(copies, fed.first_id, fed.last_id, fed.reminder, fed.budget.should_compact)

    async def budget(self) -> Budget:
        """Tokens `used` and `remaining`, and whether you `should_compact`."""
        call, settings = await self._call(), self._service.settings.budget
        if call.thread is None:
            return assess(0, self._context_window or settings.context_window, settings)
        return await budget_of(call, call.thread)

    async def compact(
        self, strategy: Strategy = "auto", *, note: str | None = None, summary: str | None = None
    ) -> Window:
        """End this window and get the next."""
        checked = TOOLS["compact"].check({"strategy": strategy, "note": note, "summary": summary})
        call = await self._call()
        if call.mode != "fed":
            raise RethreadError(f"The window of {self.name!r} belongs to its client. Use a thread of your own.")
        window = await start_window(call, checked["strategy"], checked["note"], checked["summary"])
        return Window(window.messages, window.number, window.strategy, window.tokens, window.remark, window.redactions)

    def tools(self, api: Api = "openai") -> list[dict[str, Any]]:
        """The recovery tools, as that API wants them declared."""
        if api not in get_args(Api):
            raise RethreadError(f"`api` must be one of {', '.join(get_args(Api))}, not {api!r}.")
        return [_declaration(name, api) for name in RECOVERY_TOOLS]

    async def call_tool(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> str:
        """Run a tool for the model. A refusal comes back as text that starts with `Error:`."""
        try:
            check_tool(name, RECOVERY_TOOLS)
            return await run_tool(self._service, self._request, name, _parsed(arguments))
        except RethreadError as error:
            return error_text(error)

    async def _call(self) -> Call:
        return await open_call(Access(self._service, self._request))


class Rethread:
    def __init__(self, service: Service) -> None:
        self._service = service

    @classmethod
    @asynccontextmanager
    async def open(
        cls, folder: str | PathLike[str] | None = None, *, settings: Settings | None = None
    ) -> AsyncIterator["Rethread"]:
        """Open the store in `folder`; by default the one that the server and the command use."""
        async with open_service(Path(folder).expanduser() if folder else None, settings) as service:
            yield cls(service)

    def thread(
        self, name: str, *, context_window: int | None = None, owner: str = LOCAL_OWNER, reach: Reach = "thread"
    ) -> Thread:
        """Its tools reach itself, its ancestors and its subagents; with `reach="all"`, every thread of `owner`."""
        checked = TOOLS["append_history"].check({"messages": [], "thread": name, "context_window": context_window})
        return Thread(self._service, checked["thread"] or "", checked["context_window"], owner, reach)


def _parsed(arguments: str | Mapping[str, Any] | None) -> Mapping[str, Any]:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) and arguments.strip() else arguments or {}
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, Mapping):
        raise RethreadError("The arguments are not a JSON object. Send them again.")
    return parsed


def _declaration(name: str, api: Api) -> dict[str, Any]:
    tool = TOOLS[name]
    described = {"name": name, "description": tool.description}
    if api == "anthropic":
        return {**described, "input_schema": tool.schema}
    if api == "gemini":
        return {"function_declarations": [{**described, "parameters_json_schema": tool.schema}]}
    function = {**described, "parameters": tool.schema}
    return {
        "type": "function",
        **({**function, "strict": False} if api == "responses" else {"function": function}),
    }
