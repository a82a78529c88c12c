"""What a client's hook reports, in terms that hold for every client."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, lt=2**40)]

Moment = Literal[
    "start",  # of a conversation, new or resumed
    "clear",  # the user cleared this conversation
    "after_clear",  # and this one took its place
    "prompt",
    "before_tool",  # one of ours
    "after_tools",
    "before_compaction",  # our text goes to the summariser
    "after_compaction",  # our text is the hint
    "reset",  # our text replaces the window; with none, the client writes its summary
    "stop",  # of a turn
    "end",  # the client is exiting
]


class HookEvent(Struct, frozen=True, kw_only=True):
    moment: Moment
    thread: str
    transcript: str = ""
    folder: str = ""
    parent: str = ""  # for a subagent, the thread that started it
    # Whether a model will read our text. If not, whatever is due waits for the next event at which one will.
    heard: bool = True
    # After a compaction: whether the transcript shows it already, will show it, or never does. In the last
    # case we open the window ourselves, and that is the durable sign that a hint is owed.
    boundary: Literal["written", "pending", "never"] = "written"
    prompt: str = ""
    last_words: str = ""  # the assistant's, at a stop: capture waits a moment for them to reach the transcript
    used_tokens: Count | None = None
    context_window: Count | None = None
    call_id: str = ""
    arguments: dict[str, Any] = {}  # of the tool, for a client that names the caller by adding `thread` to them
    name: str = ""  # the client's own for this event, which its output format may repeat
