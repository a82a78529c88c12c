"""The clients that Rethread reaches through a relay script."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from rethread.api.hooks.reminders import RECORD_REVERSAL
from rethread.compaction.hint import HINT_MARK
from rethread.storage.bodies import unpack

from .drivers.opencode import OpenCode1, OpenCode2
from .drivers.pi import Pi
from .scenario import CANCELLING, REQUESTS, hint_in
from .scripted_model import SUMMARY

every_client = pytest.mark.parametrize("client", [OpenCode1, OpenCode2, Pi])


@every_client
def test_the_model_is_nudged_and_reminded_and_the_hint_outlasts_a_restart_and_a_fork(start, client):
    driver = start(client)
    driver.set_up()
    opening, saved = driver.say(REQUESTS[0], driver.tool("write_note", path="checkpoint.md", text="Original."), "Ok.")
    assert driver.tool("search_history").tool in [tool["name"] for tool in opening.body["tools"]]
    assert "_meta" not in json.dumps(saved.body["messages"])
    assert RECORD_REVERSAL in driver.say(CANCELLING)[0].text
    nearly_full = [replace(driver.shell("echo more"), tokens=driver.nearly_full_tokens) for _ in range(2)]
    assert driver.say("Go on.", *nearly_full, "Ok.")[-1].text.count("tokens are left") == 1

    driver.compact()
    assert "called off as cancelled" in driver.model.sent("summary")[0].text
    first, second = driver.say("Go on.", driver.shell("true"), "Ok.")
    assert "window 2." in hint_in(first)
    assert CANCELLING in hint_in(first)
    assert hint_in(second) == hint_in(first)
    driver.resume()
    assert "Original." in hint_in(driver.say("Go on.")[0])

    original = hint_in(first).splitlines()[0].split('"')[1]
    driver.fork()
    forked, _ = driver.say(REQUESTS[1], driver.tool("write_note", path="checkpoint.md", text="Forked."), "Ok.")
    assert all(words in hint_in(forked) for words in ("Original.", CANCELLING, REQUESTS[1]))
    driver.quit()
    assert "It is level with 2 transcripts" in driver.sandbox.rethread("doctor")
    assert "Forked." not in driver.sandbox.rethread("hint", "--thread", original)


@pytest.mark.parametrize("client", [OpenCode1, OpenCode2])
def test_opencodes_summariser_is_told_what_is_cancelled_and_a_subagent_has_its_own_thread(start, client):
    driver = start(client)
    driver.keep_recent_messages()
    driver.set_up()
    driver.model.script["subagent"].append(driver.tool("thread_hint"))
    driver.say(REQUESTS[0], driver.subagent("Count the lorries."), "Ok.")
    assert f'a subagent of "{driver.session_id}"' in driver.model.sent("subagent")[-1].text
    driver.say(CANCELLING)
    assert REQUESTS[1] in hint_in(driver.say_and_compact(REQUESTS[1]))
    assert "called off as cancelled" in driver.model.sent("summary")[0].text


def said_by_user(driver):
    driver.quit()
    driver.sandbox.rethread("import")
    with closing(sqlite3.connect(driver.sandbox.store / "rethread.db")) as database:
        return [unpack(body) for (body,) in database.execute("SELECT body FROM items WHERE role = 'user' ORDER BY id")]


@pytest.mark.parametrize("is_set_up", [True, False])
@every_client
def test_a_command_is_the_users_word_and_what_it_expands_to_is_not(start, client, is_set_up):
    driver = start(client)
    folder = driver.sandbox.home / (".pi/agent/prompts" if client is Pi else ".config/opencode/commands")
    folder.mkdir(parents=True)
    templates = {"ship": "---\ndescription: Ship it\n---\nFinish every open task in $ARGUMENTS, then push.\n"}
    if is_set_up:
        driver.set_up()
    if is_set_up and client is not OpenCode2:  # too short to be known by its text
        templates["do"] = "Do $ARGUMENTS."
    for name, template in templates.items():
        (folder / f"{name}.md").write_text(template, encoding="utf-8")
    built_in = [] if client is Pi else ["init", "review"]
    typed = [*(f"/{name} the cart" for name in (*templates, *built_in)), "Thank you."]
    for text in typed:  # OpenCode 2 returns from a command at once, but not from the last message
        driver.send(text)
    last = driver.model.sent()[-1]
    assert "Finish every open task in the cart, then push." in last.text
    assert "rethreadTyped" not in json.dumps(last.body)
    assert said_by_user(driver) == typed


def test_a_message_from_another_extension_of_pi_is_not_the_users_word(start):
    driver = start(Pi)
    driver.set_up()
    nagging = 'export default (pi) => pi.registerCommand("nag", { handler: () => pi.sendUserMessage("Build it.") });'
    (driver.sandbox.home / ".pi" / "agent" / "extensions" / "nag.js").write_text(nagging, encoding="utf-8")
    assert "Build it." in driver.say("/nag", "Ok.")[0].text
    driver.say("Thank you.")
    assert said_by_user(driver) == ["Thank you."]


@every_client
def test_the_last_words_are_kept_when_the_client_exits_at_once(start, client):
    driver = start(client)
    driver.set_up()
    driver.say("Name the boat.", "Let us call her Petrel.")
    driver.quit()
    assert driver.sandbox.survivors() == []
    shutil.rmtree(driver.sandbox.home / driver.transcripts)
    assert "call her Petrel" in driver.sandbox.rethread("search", "Petrel")


@pytest.mark.parametrize(("client", "flags"), [(OpenCode1, []), (OpenCode2, []), (Pi, ["--reset"])])
def test_with_a_broken_store_the_client_summarises_and_no_error_reaches_the_model(start, client, flags):
    driver = start(client)
    driver.set_up(*flags)
    (driver.sandbox.store / "rethread.db").write_bytes(b"not a database, " * 100)
    first = driver.say_and_compact(REQUESTS[0])
    assert SUMMARY in first.text
    assert not any(words in first.text for words in (HINT_MARK, "rethread.db", "rethread hook"))
