import json
import subprocess

from ..model_apis import MessagesModel
from ..scripted_model import Reply
from .driver import Driver, json_lines


class _Model(MessagesModel):
    def is_subagent(self, body, first_message):
        return "cc_is_subagent=true" in json.dumps(body["system"][0])


class ClaudeCode(Driver):
    """One `claude -p` process, fed turn by turn."""

    name = "claude-code"
    program_name = "claude"
    model_type = _Model
    full_tokens = 900_000

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        sandbox.env |= {
            "ANTHROPIC_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_TMPDIR": sandbox.env["TMPDIR"],
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        self.process = self.session_id = None
        self.events = []

    def launch(self, *flags):
        streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        permissions = ["--permission-mode", "default", "--allowedTools", "Bash"]
        self.process = self.sandbox.start(
            self.program, "-p", *streams, *permissions, *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._next_event = json_lines(self.process.stdout)

    def send(self, text):
        if not self.process:
            self.launch()
        print(json.dumps({"type": "user", "message": {"role": "user", "content": text}}), file=self.process.stdin)
        self.process.stdin.flush()
        self.await_turn()

    def await_turn(self):
        while True:
            self.events.append(event := self._next_event())
            self.session_id = event.get("session_id", self.session_id)
            if event["type"] == "result":
                return

    def shell(self, command):
        return Reply(tool="Bash", arguments={"command": command})

    def tool(self, name, /, **arguments):
        return Reply(tool=f"mcp__plugin_rethread_rethread__{name}", arguments=arguments)
