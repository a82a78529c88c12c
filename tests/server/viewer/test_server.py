import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import pytest

from rethread.api import Rethread
from rethread.server.viewer.corrections import CORRECTIONS
from rethread.server.viewer.notes import NOTE_CORRECTIONS, NOTE_READS
from rethread.server.viewer.reading import READS
from tests.agents import COMMAND, connect, rethread
from tests.api.hooks.test_hooks import fire
from tests.cli.people import converse, use_tool
from tests.transcripts import ClaudeSession, CodexRollout

from .browsing import running_viewer


@pytest.fixture
def client(viewer):
    with httpx2.Client(
        base_url=viewer.direct, headers={"Authorization": f"Bearer {viewer.token}"}, timeout=60
    ) as client:
        yield client


def decide(client, thread, kind, target, **options):
    return client.post("/api/decide", json={"thread": thread, "kinds": [kind], "target": target}, **options)


def text_of(given):
    return "\n".join("".join(part["text"] for part in line["parts"]) for line in given["lines"])


def test_nothing_stored_is_served_without_the_token(viewer, client):
    for name in (
        "session",
        *(endpoint.__name__ for endpoint in (*READS, *NOTE_READS, *CORRECTIONS, *NOTE_CORRECTIONS)),
    ):
        assert httpx2.get(f"{viewer.direct}api/{name}").status_code == 401
    assert client.get("/api/threads", headers={"Authorization": b"Bearer caf\xe9"}).status_code == 401
    assert client.get("/api/threads").status_code == 200


async def test_another_host_or_origin_is_refused_even_with_the_token(client):
    await converse("cart", "Add a cache.")
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 421
    assert (
        decide(client, "cart", "cancel_goal", "cache", headers={"Origin": "http://elsewhere.example"}).status_code
        == 403
    )
    assert client.get("/api/decide").status_code == 405
    assert client.get("/api/ledger?thread=cart").json() == []


def test_the_policy_allows_only_the_viewers_own_files(client):
    for path in ("/", "/static/main.js", "/api/threads"):
        policy = dict(rule.split(" ", 1) for rule in client.get(path).headers["Content-Security-Policy"].split("; "))
        assert policy.pop("require-trusted-types-for") == "'script'"
        assert re.fullmatch(r"'self'( 'sha256-\S+')?", policy.pop("script-src"))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}


@pytest.mark.parametrize(
    "request_",
    [
        "outline",
        "outline?thread=nobody",
        f"item?id={2**70}",
        "rows?thread=cart&window=9",
        "search?q=",
        "notes",
        "note?thread=cart&path=x",
        "forget_preview",
        "forget_preview?items=x",
    ],
)
async def test_a_bad_request_gets_a_reason(client, request_):
    await converse("cart", "Hello.")
    response = client.get(f"/api/{request_}")
    assert (response.status_code, bool(response.json()["error"])) == (400, True)


async def test_a_curve_follows_reported_totals_and_else_is_marked_as_an_estimate(client):
    async with Rethread.open() as store:
        thread = store.thread("cart")
        for tokens in (1000, 5000, 9000):
            await thread.append([{"role": "user", "content": "Go on."}], used_tokens=tokens)
            await converse("till", "An item of another thread, in between.")
        await thread.compact("reset", note="So far.")
        await thread.append([{"role": "user", "content": "word " * 80} for _ in range(1000)])
    reported, estimated = client.get("/api/curves?thread=cart&first=1&last=2").json()
    assert [tuple(point.values()) for point in reported["points"]] == [(1, 1, 1000), (2, 3, 5000), (3, 5, 9000)]
    assert (reported["is_estimate"], estimated["is_estimate"]) == (False, True)
    first, *between, last = estimated["points"]
    assert (first["place"], last["place"], len(between) < 100) == (1, 1001, True)
    assert last["tokens"] - first["tokens"] == 100_000


def test_a_total_reported_just_after_a_compaction_stays_out_of_the_window_before(home, client):
    rollout = CodexRollout(home)
    rollout.user("Fix the cart.")
    for tokens, then in ((90_000, rollout.compact), (5_000, lambda: rollout.assistant("Carrying on."))):
        rollout.record("event_msg", {"type": "token_count", "info": {"last_token_usage": {"total_tokens": tokens}}})
        then()
    rethread("import")
    [curve] = client.get(f"/api/curves?thread={rollout.name}&first=1&last=1").json()
    assert curve["points"][-1]["tokens"] == 90_000


async def test_the_hint_that_a_hook_gave_is_found_beside_the_clients_summary(home, client):
    session = ClaudeSession(home)
    session.user("Fix the cart.")
    session.compact("The cart is half fixed.")
    rethread("import")
    hint = await use_tool(session.name, "thread_hint")
    session.record("attachment", attachment={"type": "hook_additional_context", "content": [hint]})
    given = client.get(f"/api/handover?thread={session.name}&window=2").json()
    assert (text_of(given["hint"]), given["is_hint_late"]) == (hint, False)
    assert text_of(given["summary"]) == "The cart is half fixed."


async def test_a_hint_that_came_after_work_began_is_marked_as_late(home, client):
    rollout = CodexRollout(home)
    rollout.user("Fix the cart.")
    rollout.compact()
    rollout.assistant("Carrying on.")
    rethread("import")
    rollout.message("developer", await use_tool(rollout.name, "thread_hint"))
    given = client.get(f"/api/handover?thread={rollout.name}&window=2").json()
    assert (given["hint"]["item"]["id"], given["is_hint_late"], given["summary"]) == (3, True, None)


@pytest.mark.skipif(sys.platform == "win32", reason="the browser is a script")
def test_the_browser_is_given_a_ticket_that_works_once(tmp_path, monkeypatch):
    script = tmp_path / "browser"
    script.write_text('#!/bin/sh\necho "$1" >&2\n', encoding="utf-8")
    script.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(script))
    with subprocess.Popen([*COMMAND, "ui"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as ui:
        try:
            token = ui.stdout.readline().strip().partition("#token=")[2]
            base, _, ticket = next(line for line in ui.stderr if "#token=" in line).strip().partition("#token=")
            session = f"http://127.0.0.1:{urlsplit(base).port}/api/session"
            uses = [httpx2.get(session, headers={"Authorization": f"Bearer {ticket}"}) for _ in range(2)]
            assert (uses[0].json()["token"], uses[1].status_code) == (token, 401)
            ui.send_signal(signal.SIGINT)
            assert (ui.communicate(timeout=60)[1], ui.returncode) == ("", 0)
        finally:
            ui.kill()


def test_a_second_viewer_takes_another_port_and_neither_takes_the_others_token(viewer):
    with running_viewer() as second:
        assert second.port != viewer.port
        assert (
            httpx2.get(f"{second.direct}api/threads", headers={"Authorization": f"Bearer {viewer.token}"}).status_code
            == 401
        )


async def test_an_edit_that_is_sent_twice_is_saved_once(client):
    await converse("cart", notes=[("plan.md", "one")])
    edit = {"thread": "cart", "path": "plan.md", "original": "one", "text": "one two"}
    assert [client.post("/api/edit_note", json=edit).status_code for _ in range(2)] == [200, 400]
    assert client.get("/api/note?thread=cart&path=plan.md").json()["text"] == "one two"


def test_a_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = rethread("ui", "--no-open", "--port", taken.getsockname()[1], check=False)
    assert (done.returncode, "choose another --port" in done.stderr) == (1, True)


async def test_an_agent_at_work_hears_of_a_cancellation_at_its_next_hook_and_only_once(client, home):
    session = ClaudeSession(home)
    session.user("Add a page cache.")
    async with connect("claude-code") as agent:
        assert await fire(agent, session, "PostToolBatch") == ""
        decide(client, session.name, "cancel_goal", "page cache")
        assert "CANCELLED" in await fire(agent, session, "PostToolBatch")
        assert await fire(agent, session, "PostToolBatch") == ""


async def test_a_refused_decision_is_worded_for_the_user(client):
    await converse("cart", "Hello.")

    def refusal(kind, target):
        return decide(client, "cart", kind, target).json().get("error")

    assert [refusal("cancel_goal", target) for target in ("page cache", "image cache")] == [None, None]
    assert "(cancelled). Use the exact name" in refusal("cancel_goal", "cache")
    assert refusal("cancel_goal", "?").startswith("That must be a short name")
    assert refusal("restore_goal", "page cache") is None
    assert refusal("restore_goal", "page cache") == "Nothing changed, because 'page cache' is active by now."
