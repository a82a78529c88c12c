"""Who is asking, and how long they can wait."""

from collections.abc import Awaitable, Callable

from msgspec import Struct

from ...clients import UNKNOWN_CLIENT
from ...clients.base import Client
from ...storage.records import LOCAL_OWNER, Thread


class Request(Struct, frozen=True, kw_only=True):
    owner: str = LOCAL_OWNER
    client: Client = UNKNOWN_CLIENT
    remote: bool = False  # a remote caller never makes us read a local file
    teams: tuple[str, ...] = ()  # on a server, the owner's
    may_have_team: bool = True  # false if the check of the token found none
    is_team_behind: bool = False  # some of what they share is yet to be copied
    default_name: str | None = None  # the thread to use when the call names none
    is_confined: bool = False  # to that thread, its ancestors and its subagents
    is_library: bool = False  # so the application appends the messages, and no model does
    context_window: int | None = None  # of that thread, which another model may have begun
    folder: str = ""  # where the caller works, if it says
    catch_up_seconds: float = 3.0  # for reading what a transcript has gained
    fail_fast: bool = False  # a write raises BusyError while another process holds the lock
    on_progress: Callable[[int, int, str], Awaitable[None]] | None = None

    @property
    def is_from_model(self) -> bool:
        """Whether the user's words come to us by a transcript, so that any in a call are only the model's."""
        return self.client.is_preapproved and not self.remote

    def resized(self, thread: Thread) -> Thread:
        """With the caller's window size. The next write stores that, so that a read need not wait for the lock."""
        if thread.mode == "fed" and thread.name == self.default_name:
            thread.resize(self.context_window)
        return thread
