"""Claude Code signs in to `serve --http`, with both inside the sandbox."""

import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tests.signing_in import PUBLIC_ADDRESS

from .drivers.claude_code import ClaudeCode
from .scripted_model import Reply

ORIGIN = "http://127.0.0.1:7337"

# The command, with a mock in place of the site that describes the client. Without an address, it is out of reach.
SERVER = f"""
import json, sys, httpx2
from rethread.cli import main
from rethread.server.oauth import documents

def describe(request):
    document = dict(client_name="Claude Code", redirect_uris=["http://localhost/callback"])
    document["client_id"] = f"https://{{request.headers['Host']}}{{request.url.path}}"
    return httpx2.Response(200, stream=httpx2.ByteStream(json.dumps(document).encode()))

addresses, sys.argv[1:] = sys.argv[1:], ["serve", "--http", "--public-url", "{ORIGIN}"]
documents.addresses_of = lambda host: addresses
documents.new_transport = lambda: httpx2.MockTransport(describe)
main()
"""
# What a person does in the browser that Claude Code opens.
BROWSER = """#!{python}
import sys, httpx2
httpx2.post(sys.argv[1], data=dict(token="{token}"), follow_redirects=True)
"""


def log_in(claude, browser):
    """The command runs only in a terminal."""
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", 0) as screen, os.fdopen(theirs) as terminal:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        login = claude.sandbox.start(claude.program, "mcp", "login", "team", env={"BROWSER": str(browser)}, **streams)
        with suppress(subprocess.TimeoutExpired):
            login.wait(60)
        assert login.returncode == 0, screen.read(4096)


@pytest.mark.parametrize(("addresses", "name"), [([PUBLIC_ADDRESS], "Claude Code"), ([], "https://claude.ai/")])
def test_claude_code_signs_in_calls_tools_refreshes_and_is_shut_out_with_the_token(start, addresses, name):
    claude = start(ClaudeCode)
    sandbox, pipes = claude.sandbox, {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    token, browser = sandbox.rethread("token", "create").split()[0], sandbox.root / "browser"
    browser.write_text(BROWSER.format(python=sys.executable, token=token), encoding="utf-8")
    browser.chmod(0o700)
    server = sandbox.start(sys.executable, "-c", SERVER, *addresses, env={"RETHREAD_HOME": str(sandbox.store)}, **pipes)
    assert "Serving" in server.stdout.readline()

    sandbox.run(claude.program, "mcp", "add", "--transport", "http", "team", f"{ORIGIN}/mcp")
    assert "Needs authentication" in sandbox.run(claude.program, "mcp", "list")
    log_in(claude, browser)
    assert re.search(rf'client "{name}.*" at http://localhost:\d+/callback', sandbox.rethread("token", "list"))

    note = {"thread": "trip", "path": "plan.md"}
    claude.launch("--allowedTools", "mcp__team")
    claude.say("Save it.", Reply(tool="mcp__team__write_note", arguments=note | {"text": "Take the train."}), "Saved.")
    with closing(sqlite3.connect(sandbox.store / "rethread.db", isolation_level=None)) as database:
        database.execute("UPDATE access_tokens SET expires_at = 0")
    claude.say("Read it.", Reply(tool="mcp__team__read_note", arguments=note), "Read.")
    assert "Take the train." in str([event for event in claude.events if event["type"] == "user"][-1])
    claude.quit()

    sandbox.rethread("token", "revoke", "1")
    assert "Needs authentication" in sandbox.run(claude.program, "mcp", "list")
