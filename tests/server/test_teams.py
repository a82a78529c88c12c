"""The commands of a small team, against a real `rethread serve --http`."""

import asyncio
import os

from rethread.storage.records import NewItem
from tests.agents import connect, rethread
from tests.hosting import hosted, remote, web
from tests.postgres import url_for
from tests.signing_in import PUBLIC, Steps
from tests.transcripts import ClaudeSession

from .test_sync import at, eventually


async def test_a_team_shares_reads_and_stops(home, tmp_path):
    admin = dict(os.environ) if url_for(home / "store") else at(tmp_path / "server")
    tokens = [
        rethread("token", "create", "--owner", owner, "--team", "acme", env=admin).stdout.split()[0]
        for owner in ("ada", "bob")
    ]
    ada, bob = (at(tmp_path / f"machine{n}", token) | {"RETHREAD_DATABASE_URL": ""} for n, token in enumerate(tokens))
    (shop := tmp_path / "shop").mkdir()
    ClaudeSession(home, cwd=str(shop)).user("Use zebrafish ids")
    rethread("import", env=ada)
    rethread("rules", "add", "Never push to main", env=ada, cwd=shop)
    with hosted(env=admin) as server:
        for machine in (ada, bob):
            rethread("sync", server.url, "--yes", env=machine)
        declined = rethread("share", env=ada, cwd=shop, input="n\n", check=False)
        assert "acme (bob, whoever is added later)" in declined.stdout
        assert "your 1 thread and" in declined.stdout
        assert "Nothing is shared" in rethread("share", "--list", env=bob).stdout
        async with remote(server.url, tokens[1]) as online, connect(folder=tmp_path / "machine1") as local:
            rethread("share", env=ada, cwd=shop, input="y\n")
            assert rethread("share", "--list", env=bob).stdout == "acme: ada, bob\n  ada shares shop\n"
            assert "teammate ada" in await online.search_history(query="zebrafish", scope="all")
            await eventually(lambda: local.search_history(query="zebrafish", scope="all"), "teammate ada")
        assert "teammate ada" in rethread("search", "zebrafish", env=bob, cwd=shop).stdout
        offer = rethread("rules", env=bob, cwd=shop).stdout.splitlines()[-1]
        assert "proposed, from ada" in offer
        assert "is in force" in rethread("rules", "accept", offer.split()[0], env=bob, cwd=shop).stdout

        (shop / ".git").mkdir()
        (shop / ".git" / "config").write_text('[remote "origin"]\nurl = https://example.com/acme/shop.git\n')
        ClaudeSession(home, "later", cwd=str(shop)).user("Go on")
        rethread("import", env=ada)
        rethread("sync", env=ada)
        for command in (["share", "--list"], ["sync", "--status"], ["doctor"]):
            done = rethread(*command, env=ada, check=False)
            assert "its new threads are not shared" in done.stdout + done.stderr
        remarks = rethread("team", "add", "acme", "bob", "bbo", env=admin).stderr
        assert ("bbo has no token" in remarks, "bob" in remarks) == (True, False)

        assert "1.0 kB" in rethread("quota", "1kB", "--owner", "ada", env=admin).stdout
        rethread("share", "--stop", env=ada, cwd=shop)
        async with remote(server.url, tokens[1]) as online:
            assert "No match" in await online.search_history(query="zebrafish", scope="all")
        rethread("sync", env=bob)
        assert "zebrafish" not in rethread("threads", "--all", env=bob).stdout
        rethread("team", "remove", "acme", "bob", env=admin)
        assert "You are in no team" in rethread("share", "--leave", env=bob, check=False).stderr


async def test_a_member_who_signed_in_with_oauth_reads_through_two_processes_until_removed(store):
    token = rethread("token", "create", "--owner", "bob", "--team", "acme").stdout.split()[0]
    rethread("team", "add", "acme", "ada")

    async def ada_says(text):
        own = store.of_owner("ada")
        async with own.transaction():
            thread = await own.threads.ensure("ada", "cart", mode="fed", client="", project="shop")
            await own.ingest.append(thread, own.packer.prepare([NewItem("user", "message", text)]))

    with hosted("--public-url", PUBLIC) as first, hosted("--public-url", PUBLIC) as second:
        async with web() as http:
            await (steps := Steps(http, first.url, second.url)).register()
            access = (await steps.connect(token))["access_token"]
        async with remote(first.url, access) as one, remote(second.url, access) as other:

            async def found():
                replies = await asyncio.gather(
                    *(bob.search_history(query="zebrafish", scope="all") for bob in (one, other))
                )
                return [reply.count("teammate ada") for reply in replies]

            await ada_says("Use zebrafish ids")
            assert await found() == [0, 0]
            rethread("share", "shop", "--owner", "ada", "--yes")
            await ada_says("Every zebrafish has eight digits")  # which both will try to copy
            assert await found() == [2, 2]
            rethread("forget", "1", "--yes")
            assert await found() == [1, 1]
            rethread("team", "remove", "acme", "bob")
            assert await found() == [0, 0]
