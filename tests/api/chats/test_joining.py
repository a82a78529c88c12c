import re
import subprocess

from tests.agents import connect, rethread
from tests.api.chats.chatting import DESKTOP, chat, listed, name_in
from tests.hosting import hosted, remote

RULE = {"kind": "update_constraint", "target": "prices", "source": "Always show prices with tax."}


def accepting_command(reply):
    return re.search(r"`rethread (rules accept.*?)`", reply)[1].split()


async def coded_in(store, folder, origin):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", origin], check=True)
    await store.threads.ensure("local", str(folder), mode="fed", client="", project=str(folder))
    return str(folder)


async def test_a_coding_project_answers_to_its_folder_or_remote_and_any_other_name_gets_the_list(store, tmp_path):
    await coded_in(store, tmp_path / "old" / "shop", "https://example.com/acme/storefront")
    shop = await coded_in(store, tmp_path / "shop", "git@example.com:acme/storefront.git")
    apis = [await coded_in(store, tmp_path / team / "api", f"git@example.com:{team}/api.git") for team in ("a", "b")]
    async with connect(DESKTOP) as desktop:
        ambiguous, mistyped = [await desktop.refused("thread_hint", project=name) for name in ("api", "shpo")]
        assert [folder in ambiguous for folder in (*apis, shop)] == [True, True, False]
        assert mistyped.splitlines()[1].strip().startswith(shop)
        assert "no path" in await desktop.refused("thread_hint", project="/etc/new", new_project=True)
        assert len(await store.threads.all()) == 4

        for name in ("Shop", "storefront", "acme/storefront", "https://example.com/acme/storefront.git", shop):
            assert f'in the project "{shop}"' in await desktop.thread_hint(project=name)
        assert f'in the project "{apis[1]}"' in await desktop.thread_hint(project="b/api")


async def test_a_chat_shares_a_projects_notes_only_proposes_its_rules_and_is_continued_in_it(store, tmp_path):
    shop = await coded_in(store, tmp_path / "shop", "git@example.com:acme/shop.git")
    async with connect(DESKTOP) as desktop:
        assert "thread_hint(project=" in await desktop.refused("write_note", path="a.md", text="a", scope="project")
        own = desktop.given(thread=name_in(await desktop.thread_hint(project="shop")))
        await own.write_note(path="ports.md", text="Staging is on 8443.", scope="project")
        await own.write_note(text="Pricing page")
        proposal = await own.record_decision(**RULE, scope="project")
        assert "with tax" not in await desktop.thread_hint(project="shop")
        rethread(*accepting_command(proposal))

        await chat(desktop, "Essay on tides")
        hint = await desktop.thread_hint(continue_from="pricing")
        assert "Always show prices with tax." in hint
        for reader in (name_in(hint), shop):
            assert "8443" in await desktop.read_note(thread=reader, path="ports.md", scope="project")
        assert "Pricing page" in await desktop.thread_hint(continue_from="latest", project="shop")
        assert "keeps the project" in await own.refused("thread_hint", project="Garden", new_project=True)


async def test_over_http_chats_and_projects_are_those_of_the_tokens_owner(store):
    tokens = [(await store.tokens.create(owner, ""))[1] for owner in ("ada", "bob")]
    with hosted() as server:
        async with (
            remote(server.url, tokens[0], "Anthropic/ClaudeAI", mode="legacy") as ada,
            remote(server.url, tokens[1], "Anthropic/ClaudeAI") as bob,
        ):
            name = name_in(await ada.thread_hint(project="Wedding", new_project=True))
            await ada.write_note(thread=name, text="Guest list\nEighty.")
            await ada.write_note(thread=name, path="venue.md", text="The barn.", scope="project")
            later = name_in(await ada.thread_hint(continue_from="guests"))
            assert "The barn." in await ada.read_note(thread=later, path="venue.md", scope="project")
            proposal = await ada.record_decision(thread=later, **RULE, scope="project")
            rethread(*accepting_command(proposal))
            assert RULE["source"] in await ada.thread_hint(thread=name)
            assert RULE["source"] in rethread("rules", "--project", "Wedding", "--owner", "ada").stdout

            assert "no projects yet" in await bob.refused("thread_hint", project="Wedding")
            assert "No earlier chat" in await bob.thread_hint(continue_from=name)
            await chat(bob, "Guest list")
            assert listed(await bob.list_history(scope="all")) == ["Guest list"]


async def test_every_command_takes_a_project_that_is_only_a_name():
    async with connect(DESKTOP) as desktop:
        first = name_in(await desktop.thread_hint(project="Wedding", new_project=True))
        await desktop.write_note(thread=first, text="Guest list\nEighty.")
        await desktop.write_note(thread=first, path="venue.md", text="The barn.", scope="project")
        later = await chat(desktop, "Ninety.", "guest list")

    def printed(*arguments):
        return rethread(*arguments, "--project", "Wedding").stdout

    assert re.match(rf"{later}\s.*\s{first}\s+Guest list", printed("threads"))
    assert "Ninety" in printed("search", "ninety")
    assert "Ninety" in printed("export")
    printed("notes", "rename", "venue.md", "place.md")
    assert printed("notes", "read", "place.md") == "The barn.\n"
    printed("forget", "--yes")
    assert rethread("notes", "--all").stdout == ""
