import json
import subprocess

from ..model_apis import MessagesModel
from ..scripted_model import Reply
from .driver import Driver, json_lines


class PiModel(MessagesModel):
    def asks_for_summary(self, body, last_message):
        return "summarization assistant" in json.dumps(body.get("system"))


class Pi(Driver):
    """One `pi --mode rpc` process."""

    name = program_name = "pi"
    model_type = PiModel
    full_tokens = 190_000
    nearly_full_tokens = 180_000
    transcripts = ".pi/agent/sessions"

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        sandbox.env["PI_OFFLINE"] = "1"
        provider = {"baseUrl": model.url, "api": "anthropic-messages", "apiKey": "unused"}
        files = {
            "models.json": {
                "providers": {"scripted": {**provider, "models": [{"id": "model", "contextWindow": 200_000}]}}
            },
            # Pi compacts only what lies before the messages that it keeps, and these conversations are short.
            "settings.json": {
                "defaultProvider": "scripted",
                "defaultModel": "model",
                "compaction": {"keepRecentTokens": 5},
            },
        }
        (folder := sandbox.home / ".pi" / "agent").mkdir(parents=True)
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content), encoding="utf-8")
        self.process = None

    def launch(self, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = self.sandbox.start(self.program, "--mode", "rpc", *flags, **pipes)
        self._next = json_lines(self.process.stdout)

    def command(self, kind, until="response", **fields):
        if not self.process:
            self.launch()
        print(json.dumps({"type": kind, **fields}), file=self.process.stdin, flush=True)
        while True:
            event = self._next()
            assert event["type"] != "extension_error" and event.get("success", True), event
            if event["type"] == until:
                return event.get("data")

    def send(self, text):
        self.command("prompt", until="agent_settled", message=text)

    def compact(self):
        self.command("compact")

    def fork(self):
        self.command("clone")

    def resume(self):
        self.quit()
        self.launch("--continue")

    def shell(self, command):
        return Reply(tool="bash", arguments={"command": command})

    def tool(self, name, /, **arguments):
        return Reply(tool=f"mcp__rethread__{name}", arguments=arguments)
