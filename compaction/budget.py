"""When a window is full. The limits are Codex's."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Share = Annotated[float, Meta(gt=0, le=1)]
Tokens = Annotated[int, Meta(ge=0, le=100_000_000)]
Stage = Literal["unknown", "room", "reminder", "last_call", "full"]

MESSAGE_OVERHEAD = 4  # tokens for a message's role and framing
SMALLEST_WINDOW = 1000


class BudgetSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    context_window: Annotated[
        Annotated[int, Meta(ge=SMALLEST_WINDOW, le=100_000_000)] | None,
        Meta(description="The window's size in tokens, for threads whose client does not report it."),
    ] = None
    soft_limit: Annotated[Share, Meta(description="The share of the window at which to compact.")] = 0.9
    hard_limit: Annotated[Share, Meta(description="The share of the window that must never be passed.")] = 0.95
    scope: Annotated[
        Literal["total", "body_after_prefix"],
        Meta(description="Whether what a window starts with counts towards the soft limit."),
    ] = "total"
    reminder_tokens: Annotated[
        Tokens,
        Meta(description="Remind the agent to save a note when this many are left (at most a quarter)."),
    ] = 6144
    buffer_tokens: Annotated[
        Tokens, Meta(description="How far past the soft limit the agent may go to answer the last call.")
    ] = 16384

    def __post_init__(self) -> None:
        if self.soft_limit > self.hard_limit:
            raise ValueError("`soft_limit` must not be above `hard_limit`")


class Budget(Struct, frozen=True):
    used: int
    context_window: int | None = None
    limit: int | None = None  # the count at which to compact
    reminder_at: int | None = None
    stage: Stage = "unknown"

    @property
    def remaining(self) -> int | None:
        return None if self.limit is None else max(0, self.limit - self.used)

    @property
    def should_compact(self) -> bool:
        return self.stage in ("last_call", "full")

    @property
    def warnings_due(self) -> int:
        """How many of the window's two warnings have been reached."""
        return 2 if self.should_compact else int(self.stage == "reminder")


def assess(
    used: int,
    context_window: int | None,
    settings: BudgetSettings,
    *,
    prefix: int = 0,
    client_limit: int | None = None,
) -> Budget:
    """`prefix` is what the window started with, and `client_limit` where the client itself compacts."""
    if context_window is None:
        return Budget(used)
    if client_limit:
        soft = hard = client_limit
    else:
        hard = round(context_window * settings.hard_limit)
        soft = round(context_window * settings.soft_limit) + (prefix if settings.scope != "total" else 0)
    limit = min(soft, hard)
    reminder_at = limit - min(settings.reminder_tokens, context_window // 4)
    if used >= min(soft + settings.buffer_tokens, hard):
        stage = "full"
    elif used >= limit:
        stage = "last_call"
    else:
        stage = "reminder" if used >= reminder_at else "room"
    return Budget(used, context_window, limit, reminder_at, stage)
