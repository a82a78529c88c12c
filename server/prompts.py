"""Prompts that carry the method in a chat, where no hook can."""

from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext

from ..compaction.text import show_call

_SAVE = types.Prompt(
    name="save_chat", title="Save this chat", description="Save where this chat stands, to continue it in a new one."
)
_CONTINUE = types.Prompt(
    name="continue_chat",
    title="Continue an earlier chat",
    description="Take over the notes and decisions of a saved chat.",
    arguments=[
        types.PromptArgument(name="thread", description="Its thread name, or in a chat its subject.", required=False)
    ],
)
_SAVING = (
    "Save this chat with Rethread, so that I can continue it in a new one. If a Rethread reply here has named a "
    "thread, pass that name on every call. Call write_note for checkpoint.md, with the goal, my requirements in my "
    "own words, key facts, what I cancelled, what is done and the next step. Then tell me the chat's title."
)
_CHOOSING = (
    'Find my earlier chat with Rethread\'s list_history(scope="all"). If more than one could be meant, ask me which. '
    "Then call thread_hint with its name as continue_from."
)
_CARRYING_ON = "Tell me which chat it is, and carry on from there. Leave cancelled work alone."


async def list_prompts(
    ctx: ServerRequestContext[Any, Any], params: types.PaginatedRequestParams | None
) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[_SAVE, _CONTINUE])


def get_prompt(params: types.GetPromptRequestParams, *, in_chat: bool) -> types.GetPromptResult:
    if params.name == _SAVE.name:
        text = _SAVING
    elif params.name == _CONTINUE.name:
        thread = (params.arguments or {}).get("thread", "").strip() or "latest" * in_chat
        finding = f"Call Rethread's {show_call('thread_hint', continue_from=thread)}." if thread else _CHOOSING
        text = f"{finding} {_CARRYING_ON}"
    else:
        raise MCPError(types.INVALID_PARAMS, f"There is no such prompt. Use {_SAVE.name} or {_CONTINUE.name}.")
    return types.GetPromptResult(
        messages=[types.PromptMessage(role="user", content=types.TextContent(type="text", text=text))]
    )
