"""What a client's hook reports, in terms that hold for every client."""

from typing import Any, Literal

from msgspec import Struct

from ...compaction.budget import Tokens

Moment = Literal[
    "start",  # of a conversation or a subagent, whose window holds no earlier text of ours
    "clear",  # the user cleared this conversation
    "after_clear",  # and this one took its place
    "prompt",
    "before_tool",  # one of ours
    "after_tools",
    "before_compaction",  # our text goes to the summariser
    "after_compaction",  # our text is the hint
    "new_window",  # the same, where the client asks for it outright, and for the first window too
    "reset",  # our text replaces the window; with none, the client writes its summary
    "stop",  # of a turn
    "end",  # the client is exiting
]


class HookEvent(Struct, frozen=True, kw_only=True):
    moment: Moment
    thread: str
    transcript: str = ""
    folder: str = ""
    parent: str = ""  # the thread that started this subagent, or after a clear, the one that was cleared
    # Whether a model will read our text. If not, whatever is due waits for the next event at which one will.
    heard: bool = True
    lasts: bool = True  # whether our text stays in the window. If not, the hint is owed again at the next event.
    # After a compaction: whether the transcript shows it already, will show it, or never does. In the last
    # case we open the window ourselves, and that is the durable sign that a hint is owed.
    boundary: Literal["written", "pending", "never"] = "written"
    has_summary: bool = True  # whether the new window holds one
    reminds: bool = True  # false where the client warns of a full window itself
    prompt: str = ""
    last_words: str = ""  # the assistant's, at a stop: capture waits a moment for them to reach the transcript
    used_tokens: Tokens | None = None
    context_window: Tokens | None = None
    call_id: str = ""  # of the tool that is about to run, or of one that just did
    arguments: dict[str, Any] = {}  # of the tool, for a client that names the caller by adding `thread` to them
    name: str = ""  # the client's own for this event, which its output format may repeat
