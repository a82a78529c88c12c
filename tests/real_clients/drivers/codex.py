import json
import subprocess

from ..model_apis import ResponsesModel
from ..scripted_model import Reply
from .driver import Driver, json_lines

CONFIG = """\
# The user's own settings.
model = "scripted"
model_provider = "scripted"
model_context_window = 100000
sandbox_mode = "danger-full-access"

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


class Codex(Driver):
    """`codex app-server`, which Codex's own interfaces are built on, fed turn by turn."""

    name = "codex"
    program_name = "codex"
    model_type = ResponsesModel
    full_tokens = 96_000

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        self.config = sandbox.home / "codex home" / "config.toml"
        self.config.parent.mkdir()
        self.config.write_text(CONFIG.format(url=model.url), encoding="utf-8")
        sandbox.env["CODEX_HOME"] = str(self.config.parent)
        self.process = self.thread_id = None
        self.events = []

    def launch(self):
        self.process = self.sandbox.start(self.program, "app-server", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._next_event = json_lines(self.process.stdout)
        self.request("initialize", clientInfo={"name": "test", "version": "1"})

    def request(self, method, **params):
        request_id = len(self.events)
        print(json.dumps({"id": request_id, "method": method, "params": params}), file=self.process.stdin, flush=True)
        response = self._await(lambda event: event.get("id") == request_id and "method" not in event)
        assert "result" in response, response
        return response["result"]

    def send(self, text):
        if not self.process:
            self.launch()
            started = self.request("thread/start", cwd=str(self.sandbox.project), approvalPolicy="never")
            self.thread_id = started["thread"]["id"]
        if text == "/compact":
            self.request("thread/compact/start", threadId=self.thread_id)
        else:
            self.request("turn/start", threadId=self.thread_id, input=[{"type": "text", "text": text}])
        self._await(lambda e: e.get("method") == "turn/completed" and e["params"]["threadId"] == self.thread_id)

    def _await(self, is_wanted):
        while True:
            self.events.append(event := self._next_event())
            if is_wanted(event):
                return event

    def execute(self, text, *replies):
        """One turn of a new conversation in `codex exec`, which exits at once."""
        self.model.script["main"].extend(replies)
        return self.sandbox.run(self.program, "exec", "--skip-git-repo-check", "--strict-config", text)

    def shell(self, command):
        return Reply(tool="exec_command", arguments={"cmd": command, "login": False})

    def tool(self, name, /, **arguments):
        return Reply(tool=name, namespace="mcp__notes", arguments=arguments)
