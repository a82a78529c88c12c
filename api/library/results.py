"""What appending and compacting return."""

from msgspec import Struct

from ...clients.messages.reading import Message, instructs, read_message
from ...compaction.budget import Budget


class Appended(Struct, frozen=True):
    """`messages` go into your window: those given, with overlong tool results cut in the middle."""

    messages: list[Message]
    first_id: int
    last_id: int
    reminder: str | None  # show it to the model as a user message; it comes at most twice a window
    should_compact: bool
    budget: Budget
    reopened: bool = False  # the API compacted unasked, so `messages()` has replaced your window


class Window(Struct, frozen=True):
    """What the next window starts with. Do not append it: it is stored already."""

    messages: list[Message]
    number: int
    strategy: str
    tokens: int
    remark: str  # which endpoint failed, and what stands in for its summary
    redactions: int  # how many secrets were taken out of your note and summary

    @property
    def system(self) -> str:
        """The system and developer messages as one text, for Anthropic's `system` or Gemini's `system_instruction`."""
        return "\n\n".join(item.text for message in filter(instructs, self.messages) for item in read_message(message))

    @property
    def conversation(self) -> list[Message]:
        """The other messages, for Anthropic's `messages` or Gemini's `contents`."""
        return [message for message in self.messages if not instructs(message)]
