"""What a chat is told of the tools. Its client may not show the server's instructions, so these words must do alone."""

from ....clients.base import Client
from ..catalogue import TOOLS, Tool
from .thread_hint import thread_hint
from .write_note import write_note

_REWORDED = {
    "search_history": "Search what earlier chats saved, for a detail that thread_hint did not give. Use it before you "
    "tell the user that you do not know something from an earlier chat. Give a few distinctive words. `scope`: "
    "thread, project, or all, which includes coding conversations. read_note or read_history opens a hit.",
    "list_history": '`scope` "all" or "project" lists recent chats and coding conversations, each with its title, time '
    'and last state. With `thread` and `role` "decision", lists what the user decided there.',
    "append_history": "Store messages ({role, content}) word for word, when the user asks for an exact record. "
    "write_note is the usual way to save.",
    "record_decision": "Record one decision of the user's. write_note already takes what they cancel or restore. "
    'update_constraint sets a rule for this chat; with `scope` "project" it proposes one for the whole project, which '
    "holds once the user accepts it. `target`: a short name. `text`: details. `source`: the user's exact words.",
}

CHAT_TOOLS = (
    TOOLS
    | {name: TOOLS[name].described(description) for name, description in _REWORDED.items()}
    | {
        "write_note": Tool(
            write_note,
            "Save this chat, so that the user can carry on in a later one. Nothing is kept unless you call this, and a "
            "chat can end after any message, without warning. So when the user is working on something (a plan, a "
            "draft, a problem, a choice), call it unasked, before you answer, in every turn that brings a new fact, "
            "decision or change of mind, from the first turn on. Do not call it for a one-off question or small talk. "
            "`text` replaces the last save, so give the whole state, briefly: the goal, the user's facts with exact "
            "names, numbers and dates, what was decided or drafted, and what is next. `title`: a few words, at the "
            "first save; with no `text`, it renames the chat. `cancelled`: what the user has just dropped or "
            'replaced, as [{"target": "short name", "source": "their words"}]; `restored`: what they want back. '
            "Leave `thread` out the first time, then always pass the name that you get back. Another `path` keeps a "
            'separate note, and `scope` "project" shares it with the chat\'s project; to replace a shared note, '
            "pass the `version` that you read.",
            writes=True,
        ),
        "thread_hint": Tool(
            thread_hint,
            "Pick up an earlier chat, with its saved state and decisions. Call it first, unasked, whenever the user "
            'speaks as if you already knew something that is not in this chat: "continue", "where were we?", "my '
            'plan", "the letter", "as we discussed". Never say that you cannot remember, or ask them to repeat it, '
            "before you have tried this. `continue_from`: two or three words of the subject, a thread's name, or "
            '"latest" if they gave no subject. The reply is the chat, or a list to choose from; a wrong pick changes '
            "nothing. Not for a question that stands alone. `project`: joins a project that the user names (a name, "
            "folder or git remote), to read its rules and share its notes; `new_project` starts one.",
            writes=True,
        ),
    }
)


def tools_for(client: Client) -> dict[str, Tool]:
    return CHAT_TOOLS if client.is_chat else TOOLS
