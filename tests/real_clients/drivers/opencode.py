import itertools
import json
import subprocess

from ..model_apis import SUBTASK, MessagesModel
from ..scripted_model import SUMMARY, Reply
from .driver import Driver, json_lines


class OpenCodeModel(MessagesModel):
    summary = f"## Objective\n- {SUMMARY}"  # version 2 insists on its headings

    def asks_for_summary(self, body, last_message):
        return "<template>" in last_message


class OpenCode1(Driver):
    """One `opencode acp` process, driven as an editor would."""

    name = program_name = "opencode"
    model_type = OpenCodeModel
    full_tokens = 195_000
    nearly_full_tokens = 165_000
    transcripts = ".local/share/opencode"
    shell_tool = "bash"
    compaction = {"tail_turns": 0}  # these conversations are so short that all of one would be kept

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        # Version 1 installs its plugin library at start-up, and would wait for the network.
        sandbox.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
        provider = {
            "options": {"baseURL": f"{model.url}/v1", "apiKey": "unused"},
            "models": {"claude-sonnet-4-5": {"limit": {"context": 200_000, "output": 8000}}},
        }
        config = {
            "model": "anthropic/claude-sonnet-4-5",
            "provider": {"anthropic": provider},
            "autoupdate": False,
            "compaction": self.compaction,
        }
        self.config = sandbox.home / ".config" / "opencode" / "opencode.json"
        self.config.parent.mkdir(parents=True)
        self.config.write_text(json.dumps(config, indent=2), encoding="utf-8")
        self.process = self.session_id = None
        self._ids = itertools.count(1)

    def keep_recent_messages(self):
        """As OpenCode does by default."""
        config = json.loads(self.config.read_bytes())
        self.config.write_text(json.dumps({**config, "compaction": {}}), encoding="utf-8")

    def launch(self):
        self.process = self.sandbox.start(self.program, "acp", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._next = json_lines(self.process.stdout)
        self.request("initialize", protocolVersion=1, clientCapabilities={})
        self._open("session/resume" if self.session_id else "session/new")

    def _open(self, method):
        earlier = {"sessionId": self.session_id} if self.session_id else {}
        opened = self.request(method, cwd=str(self.sandbox.project), mcpServers=[], **earlier)
        self.session_id = opened.get("sessionId", self.session_id)

    def request(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        print(json.dumps(request), file=self.process.stdin, flush=True)
        while "method" in (message := self._next()):
            assert "id" not in message, f"the user was asked: {message}"
        assert "error" not in message, message
        return message["result"]

    def send(self, text):
        if not self.process:
            self.launch()
        self.request("session/prompt", sessionId=self.session_id, prompt=[{"type": "text", "text": text}])

    def compact(self):
        self.send("/compact")

    def fork(self):
        self._open("session/fork")

    def start_afresh(self):
        self.quit()
        self.session_id = None

    def resume(self):
        self.quit()
        self.launch()

    def shell(self, command):
        return Reply(tool=self.shell_tool, arguments={"command": command, "description": "Run it"})

    def tool(self, name, /, **arguments):
        return Reply(tool=f"rethread_{name}", arguments=arguments)

    def subagent(self, prompt):
        return Reply(
            tool="task", arguments={"description": "Help", "prompt": f"{SUBTASK} {prompt}", "subagent_type": "general"}
        )


class OpenCode2(OpenCode1):
    program_name = "opencode2"
    shell_tool = "shell"
    compaction = {"preserve_recent_tokens": 0}

    def subagent(self, prompt):
        return Reply(
            tool="subagent", arguments={"description": "Help", "prompt": f"{SUBTASK} {prompt}", "agent": "general"}
        )
