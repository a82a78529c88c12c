import json
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.agents import rethread, tool_use
from tests.api.tools.test_compact import assert_each_call_is_followed_by_its_result

ROOT = Path(__file__).parent.parent


def run_python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8", timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def scripted_model(reply_to):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            requests.append(json.loads(body))
            usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 0, "total_tokens": len(body) // 4}
            choice = {"index": 0, "finish_reason": "stop", "message": reply_to(requests)}
            fields = {"id": str(len(requests)), "object": "chat.completion", "created": 1, "model": "any"}
            reply = json.dumps({**fields, "choices": [choice], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", requests
        server.shutdown()


def test_the_agent_loop_outlives_its_window_and_recovers_a_fact_that_it_never_saw(tmp_path):
    lines = [f"setting_{number} = off" for number in range(5000)]
    lines[2500] = "admin port = 48211"
    (tmp_path / "big.conf").write_text("\n".join(lines), encoding="utf-8")
    (tmp_path / "small.conf").write_text("\n".join(lines[:600]), encoding="utf-8")

    def reply_to(requests):
        turn, last = len(requests), requests[-1]["messages"][-1]["content"]
        if turn > 21:
            return {"role": "assistant", "content": re.search(r"admin port = \d+", last)[0]}
        if turn == 21:
            tool, arguments = "search_history", {"query": "admin port"}
        elif last.startswith("[Rethread] "):
            tool, arguments = "write_note", {"path": "checkpoint.md", "text": "Still reading."}
        else:
            tool, arguments = "read_file", {"path": "big.conf" if turn == 1 else "small.conf"}
        return tool_use(f"call_{turn}", tool, arguments, "")[0]

    with scripted_model(reply_to) as (url, requests):
        answer = run_python(ROOT / "examples" / "agent_loop.py", url, "any", "Find the admin port.", cwd=tmp_path)

    assert answer == "admin port = 48211\n"
    sent = [json.dumps(request["messages"]) for request in requests]
    assert "characters cut: read_history(id=4, offset=" in sent[1]
    assert not any("48211" in messages for messages in sent[:-1])
    assert "[Rethread hint]" in sent[-1]
    assert "Still reading." in sent[-1]
    for request in requests:
        assert len(json.dumps(request)) // 4 < 32_000
        assert request["messages"][0]["role"] == "system"
        assert "Find the admin port." in json.dumps(request["messages"])
        assert_each_call_is_followed_by_its_result(request["messages"])


def test_the_mcp_client_example_gets_a_hint_and_finds_the_checksum():
    hint, found = run_python(ROOT / "examples" / "mcp_client.py").split("> search_history")
    assert "tell me before you publish" in hint
    assert "9f2c41d7" not in hint
    assert "9f2c41d7" in found


def test_the_demo_recovers_its_fact_and_leaves_no_store(home):
    assert re.search(r"Recovered snap-\w+ word for word", rethread("demo").stdout)
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("name", ["openai_agents_sdk", "pydantic_ai_agent", "langchain_agent"])
def test_a_frameworks_example_resumes_in_a_new_process_and_exits_cleanly(name, tmp_path):
    (tmp_path / "app.conf").write_text("admin port = 48211", encoding="utf-8")

    def reply_to(requests):
        if len(requests) == 1:
            call = {"name": "read_file", "arguments": '{"path": "app.conf"}'}
            return {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]}
        results = [message["content"] for message in requests[-1]["messages"] if message["role"] == "tool"]
        return {"role": "assistant", "content": results[0]}

    with scripted_model(reply_to) as (url, _):
        example = [ROOT / "examples" / f"{name}.py", url, "any"]
        answers = [run_python(*example, task, cwd=tmp_path) for task in ("Find the port.", "Say it again.")]
    assert answers == ["admin port = 48211\n"] * 2
