"""Windows' folders, laid out on whatever system runs the tests."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from rethread.api import folders
from rethread.api.admin.doctor import examine
from rethread.api.admin.setup import apply, changes_for, this_installation
from rethread.clients import client_named
from tests.agents import connect

REAL = "AppData/Local/rethread"
PRIVATE = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Local/rethread"


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(folders, "ON_WINDOWS", True)
    monkeypatch.delenv("RETHREAD_HOME")


async def earlier_store(home, place, thread):
    async with connect(folder=home / "draft", thread=thread) as agent:
        await agent.say(f"Said in {thread}.")
        await agent.write_note(path="plan.md", text=f"Plan of {thread}.")
        await agent.record_decision(kind="cancel_goal", target=f"gondola of {thread}")
    (home / "draft" / "config.toml").write_text("[budget]\ncontext_window = 77000", encoding="utf-8")
    (home / place).parent.mkdir(parents=True, exist_ok=True)
    (home / "draft").rename(home / place)


async def assert_holds(threads):
    for thread in threads:
        async with connect(thread=thread) as agent:
            hint = await agent.thread_hint()
        assert all(f"{words} {thread}" in hint for words in ("Said in", "Plan of", "gondola of"))


def databases(home):
    return [path.parent for path in home.rglob("rethread.db")]


def test_a_new_store_is_outside_app_data_and_a_chosen_one_stays_where_it_is(home):
    assert folders.data_folder() == home / ".rethread"
    assert folders.data_folder(home / "mine") == home / "mine"


@pytest.mark.parametrize("places", [[REAL], [PRIVATE], [REAL, PRIVATE]], ids=["command's", "Desktop's", "split"])
@pytest.mark.parametrize("is_named", [False, True], ids=["by default", "by set-up's old RETHREAD_HOME"])
async def test_earlier_stores_become_one_outside_app_data(home, monkeypatch, places, is_named):
    threads = [f"thread-{number}" for number in range(len(places))]
    for place, thread in zip(places, threads, strict=True):
        await earlier_store(home, place, thread)
    if is_named:
        monkeypatch.setenv("RETHREAD_HOME", str(home / REAL))
    await assert_holds(threads)
    assert databases(home) == [home / ".rethread"]
    assert "77000" in (home / ".rethread" / "config.toml").read_text(encoding="utf-8")
    assert folders.data_folder(home / REAL) == home / ".rethread"  # as a hook's --home gives it


async def test_a_store_in_use_stays_in_use_until_it_can_be_moved(home, monkeypatch):
    def refuse(*_):
        raise PermissionError

    await earlier_store(home, REAL, "shop")
    with monkeypatch.context() as in_use:
        in_use.setattr(Path, "rename", refuse)
        await assert_holds(["shop"])
        assert databases(home) == [home / REAL]
        assert any("Quit" in found.advice for found in [found async for found in examine(folders.data_folder())])
    await assert_holds(["shop"])
    assert databases(home) == [home / ".rethread"]


async def test_a_second_store_that_cannot_be_read_is_kept_and_reported(home):
    await earlier_store(home, REAL, "shop")
    (home / PRIVATE).mkdir(parents=True)
    (home / PRIVATE / "rethread.db").write_bytes(b"nonsense " * 100)
    await assert_holds(["shop"])
    [kept] = folders.stores_to_merge(home / ".rethread")
    [found] = [found async for found in examine(home / ".rethread") if found.state == "broken"]
    assert str(kept) in found.text and "damaged" in found.text


async def test_doctor_brings_settings_with_the_earlier_folder_up_to_date(home):
    old = replace(this_installation(), home=home / REAL, env={"RETHREAD_HOME": str(home / REAL)})
    apply(changes_for(client_named("codex"), old))
    [found] = [found async for found in examine(folders.data_folder()) if found.subject == "Codex"]
    await found.repair()
    assert ".rethread" in (home / ".codex" / "config.toml").read_text(encoding="utf-8")
