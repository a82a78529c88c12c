"""Ada shares `shop` with Bob, and once with Cy. Eve is in another team. Each has a machine, with real stores."""

from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest

from rethread.api.calls.access import Access
from rethread.api.calls.request import Request as Caller
from rethread.api.projects.project import Project
from rethread.api.sync.messages import Request
from rethread.api.teams.sharing import Wish, add_member
from rethread.api.tools.running import Refusal, run_tool
from rethread.clients import UNKNOWN_CLIENT
from rethread.storage.records import NewItem
from tests.api.sync.machines import Machine

REMOTE = "example.com/acme/shop"


class Member(Machine):
    def clone(self, name, remote=None):
        (folder := self.folder.parent / f"{self.owner}homedir" / name).joinpath(".git").mkdir(parents=True)
        (folder / ".git" / "config").write_text(f'[remote "origin"]\nurl = https://{remote}.git\n' * bool(remote))
        return str(folder)

    async def write(self, name, project, *items):
        items = [NewItem("user", "message", item) if isinstance(item, str) else item for item in items]
        async with self.store.transaction():
            thread = await self.store.threads.ensure("local", name, mode="fed", client="", project=project)
            return [item.id for item in await self.store.ingest.append(thread, self.store.packer.prepare(items))]

    async def wish(self, action, project=REMOTE, team="acme"):
        return await self.exchange(Request(wish=Wish(action, team, project)))

    async def here(self, tool, /, **arguments):
        return await answer(self.service, Caller(folder=self.shop), tool, arguments)

    async def there(self, tool, /, client=UNKNOWN_CLIENT, **arguments):
        return await answer(self.server.service, Caller(owner=self.owner, remote=True, client=client), tool, arguments)

    def project(self):
        return Project(Access(self.service), self.shop)

    def files_hold(self, word):
        return any(word.encode() in file.read_bytes() for file in self.folder.rglob("*") if file.is_file())


async def answer(service, caller, tool, arguments):
    try:
        return await run_tool(service, caller, tool, arguments)
    except Refusal as refusal:
        return str(refusal)


@pytest.fixture
async def team(tmp_path):
    async with AsyncExitStack() as stack:
        everyone = {name: Member(tmp_path / name) for name in ("server", "ada", "bob", "cy", "eve")}
        for name, member in everyone.items():
            stack.push_async_callback((await member.start()).stop)
            if name != "server":
                await member.join(everyone["server"], name)
                await add_member(everyone["server"].service, "rivals" if name == "eve" else "acme", name)
                member.shop = member.clone("shop", REMOTE)
        ada = everyone["ada"]
        ada.first, _ = await ada.write("cart", ada.shop, "Use zebrafish ids.", NewItem("assistant", "message", "Done."))
        await ada.sync()
        assert not (await ada.wish("share")).refusal
        yield SimpleNamespace(**everyone)
