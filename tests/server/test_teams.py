"""The commands of a small team, against a real `rethread serve --http`."""

import os

from tests.agents import connect, rethread
from tests.hosting import hosted, remote
from tests.postgres import url_for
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
        async with remote(server.url, tokens[1]) as web, connect(folder=tmp_path / "machine1") as local:
            rethread("share", env=ada, cwd=shop, input="y\n")
            assert rethread("share", "--list", env=bob).stdout == "acme: ada, bob\n  ada shares shop\n"
            assert "teammate ada" in await web.search_history(query="zebrafish", scope="all")
            await eventually(lambda: local.search_history(query="zebrafish", scope="all"), "teammate ada")
        assert "teammate ada" in rethread("search", "zebrafish", env=bob, cwd=shop).stdout
        offer = rethread("rules", env=bob, cwd=shop).stdout.splitlines()[-1]
        assert "proposed, from ada" in offer
        assert "is in force" in rethread("rules", "accept", offer.split()[0], env=bob, cwd=shop).stdout

        assert "1.0 kB" in rethread("quota", "1kB", "--owner", "ada", env=admin).stdout
        rethread("share", "--stop", env=ada, cwd=shop)
        async with remote(server.url, tokens[1]) as web:
            assert "No match" in await web.search_history(query="zebrafish", scope="all")
        rethread("sync", env=bob)
        assert "zebrafish" not in rethread("threads", "--all", env=bob).stdout
        rethread("team", "remove", "acme", "bob", env=admin)
        assert "You are in no team" in rethread("share", "--leave", env=bob, check=False).stderr
