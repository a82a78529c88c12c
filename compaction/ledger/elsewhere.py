"""Work that was cancelled in another conversation of the project."""

from collections.abc import Sequence

from ...storage.records import Decision
from .entries import Entry
from .state import Ledger, what_was_called_off
from .words import stems


class CancelledElsewhere:
    def __init__(self, cancellations: Sequence[Decision] = (), own: Ledger | None = None) -> None:
        """What the conversation's `own` ledger shows as ended is left to that."""
        self._ledger = Ledger()
        ended = {stems(entry.name) for entry in own.entries("done", "cancelled")} if own and cancellations else ()
        for event in cancellations:
            if stems(event.target) not in ended:
                self._ledger.adopt(Entry(event.target, "cancelled", events=[event]))

    def shown_in(self, text: str, written_at: float) -> list[Decision]:
        """None for a text from after the cancellation, when the user may have asked for the work anew."""
        return [event for event in self._ledger.called_off_in(text) if event.at >= written_at]

    def notice(self, text: str, written_at: float) -> str:
        events = self.shown_in(text, written_at)
        return f"in another thread, {what_was_called_off(events)}" if events else ""

    def mark(self, text: str, written_at: float) -> str:
        """To follow the text on its line."""
        notice = self.notice(text, written_at)
        return notice and f" [{notice}]"
