"""Chats, as an MCP client with Claude Desktop's name has them."""

import re

DESKTOP = "claude-ai"


def name_in(reply):
    return re.search(r'[Tt]hread[= ]"(chat-\w+)"', reply)[1]


def listed(reply):
    return re.findall(r'^thread="\S+" \(.*?\): (.*)', reply, re.MULTILINE)


async def chat(desktop, text, continue_from=None, **saving):
    """The name of a new chat that has saved once."""
    thread = continue_from and name_in(await desktop.thread_hint(continue_from=continue_from))
    return name_in(await desktop.write_note(thread=thread, text=text, **saving))


async def three_on_porto(desktop):
    first = await chat(desktop, "# Porto trip\nHotel Aliados. Next: a car.")
    second = await chat(desktop, "Hotel Ribeira. Next: trains.", first)
    return first, second, await chat(desktop, "Hotel Bolhao. Next: museums.", second)


async def age_by(store, name, hours):
    await store.database.write("UPDATE threads SET updated_at = updated_at - ? WHERE name = ?", 3600 * hours, name)
