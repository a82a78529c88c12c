"""A project whose git remote changes, in real repositories."""

import subprocess
from pathlib import Path

import pytest

from rethread.api.calls.access import Access
from rethread.api.projects.notes import write_project_note
from rethread.api.projects.project import Project
from rethread.api.projects.rules import add_rule
from rethread.api.sync.status import sync_status
from tests.api.data.test_exporting import bring, export
from tests.api.data.test_order import clock_moved
from tests.api.sync.machines import sync_all
from tests.transcripts import CodexRollout

from .test_sharing import finds

OLD, NEW = "example.com/acme/old", "example.com/acme/new"


def repository(folder, remote):
    """Made if there is none."""
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    if remote:
        subprocess.run(
            ["git", "-C", folder, "config", "remote.origin.url", f"git@{remote.replace('/', ':', 1)}"], check=True
        )
    return str(folder)


async def work(member, folder, word):
    await member.write(word, folder, f"Plant {word}")
    await member.sync()


async def seen(team, *words):
    await team.bob.sync()
    there, here = [[word for word in words if await finds(ask, word)] for ask in (team.bob.there, team.bob.here)]
    assert there == here
    return there


async def warning(member):
    await member.sync()
    return (await sync_status(member.service)).outgrown_shares


@pytest.mark.parametrize("before", [OLD, None])
@pytest.mark.parametrize("sends_all", [True, False])
async def test_a_share_follows_its_clone_to_a_new_remote_and_stops_under_both(team, tmp_path, before, sends_all):
    ada, words = team.ada, ("tomatoes", "beans", "leeks")
    await work(ada, garden := repository(tmp_path / "garden", before), "tomatoes")
    await ada.join(team.server, "ada", None if sends_all else [before or garden])
    await ada.wish("share", before or garden)
    await work(ada, repository(garden, NEW), "beans")
    await work(ada, repository(tmp_path / "second clone", NEW), "leeks")
    assert await seen(team, *words) == list(words)
    assert not await warning(ada)
    await ada.wish("unshare", NEW)
    await work(ada, garden, "kale")
    assert await seen(team, *words, "kale", "zebrafish") == ["zebrafish"]


@pytest.mark.parametrize("case", ["a new repository", "a project of her own", "changed before", "by a fast clock"])
async def test_a_share_does_not_follow_to_what_may_be_another_project(team, tmp_path, case):
    ada, is_earlier = team.ada, case in ("changed before", "by a fast clock")
    await work(ada, garden := repository(tmp_path / "garden", OLD), "tomatoes")
    if case == "a project of her own":
        await work(ada, repository(tmp_path / "diary", NEW), "secrets")
    if is_earlier:
        with clock_moved(3600 * (case == "by a fast clock")):
            await work(ada, repository(garden, NEW), "secrets")
    await ada.wish("share", OLD)
    if case == "a new repository":
        Path(garden).rename(tmp_path / "put away")
    await work(ada, repository(garden, NEW), "beans")
    assert await seen(team, "tomatoes", "secrets", "beans") == ["tomatoes"]
    assert f'{garden}: rethread share "{NEW}"' in await warning(ada)
    await ada.wish("share", NEW)
    assert not await warning(ada)


async def test_a_transcript_that_is_read_late_passes_no_share_to_its_folders_next_repository(team, tmp_path, home):
    ada = team.ada
    await work(ada, garden := repository(tmp_path / "garden", OLD), "tomatoes")
    await ada.wish("share", OLD)
    CodexRollout(home, cwd=garden, git={"repository_url": f"git@{OLD.replace('/', ':', 1)}"}).user("Plant leeks")
    Path(garden).rename(tmp_path / "put away")
    repository(garden, None)
    await bring(None, ada.folder)
    await work(ada, repository(garden, NEW), "secrets")
    assert await seen(team, "leeks", "secrets") == ["leeks"]


async def test_a_restored_thread_passes_no_share_to_its_folders_next_repository(team, tmp_path):
    ada, other_machine = team.ada, team.cy
    await work(ada, garden := repository(tmp_path / "garden", None), "tomatoes")
    await ada.wish("share", garden)
    await other_machine.write("leeks", garden, "Plant leeks")
    Path(garden).rename(tmp_path / "put away")
    repository(garden, NEW)
    await bring(await export(tmp_path / "all.jsonl", folder=other_machine.folder), ada.folder)
    await work(ada, garden, "secrets")
    assert await seen(team, "tomatoes", "secrets") == ["tomatoes"]


async def test_a_share_is_taken_back_before_older_threads_of_its_new_remote_arrive(team, tmp_path):
    ada = team.ada
    await work(ada, garden := repository(tmp_path / "garden", OLD), "tomatoes")
    await ada.wish("share", OLD)
    await work(ada, repository(garden, NEW), "beans")
    assert await seen(team, "beans") == ["beans"]
    with clock_moved(-3600):
        await ada.write("secrets", repository(tmp_path / "diary", NEW), "Plant secrets")
    assert NEW in await warning(ada)
    assert await seen(team, "tomatoes", "secrets", "beans") == ["tomatoes"]


@pytest.mark.parametrize("remote", [NEW, None])
async def test_the_rules_and_notes_of_a_new_repository_in_a_shared_folder_are_not_shared(team, tmp_path, remote):
    ada = team.ada
    project = Project(Access(ada.service), garden := repository(tmp_path / "garden", OLD))
    await add_rule(project, "Water the tomatoes")
    await ada.sync()
    await ada.wish("share", OLD)
    Path(garden).rename(tmp_path / "put away")
    repository(garden, remote)
    await add_rule(project, "Hide the okapi")
    await write_project_note(project, "plan.md", "Feed the okapi")
    await sync_all(ada, team.bob)
    assert [team.bob.files_hold(word) for word in ("tomatoes", "okapi")] == [True, False]
