import json
from dataclasses import replace

from ..scenario import hint_in
from ..scripted_model import SUMMARY, Reply, ScriptedModel
from .driver import Driver

SETTINGS = """\
{
  // The user's own settings.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false},
  "model": {"name": "gemini-2.5-flash"},
  "tools": {"allowed": ["run_shell_command"]}
}
"""
SUBTASK = "[subtask]"


class GenerateContentModel(ScriptedModel):
    """Gemini's API. Its summary has none of the tags that the client asks for, as a model's may not."""

    summary = SUMMARY

    def lane_of(self, path, headers, body):
        if path.endswith(":streamGenerateContent"):
            return "subagent" if SUBTASK in json.dumps(body["contents"][0]) else "main"
        if path.endswith(":generateContent"):
            return "summary" if "<state_snapshot>" in json.dumps(body["contents"][-1]) else "side"
        return None

    def events(self, reply, body):
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}} if reply.tool else {"text": reply.text}
        response = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": reply.tokens - 20, "totalTokenCount": reply.tokens},
        }
        return [json.dumps(response)] if body.get("tools") else response


class GeminiCli(Driver):
    """One `gemini -p` process a turn, each resuming the last."""

    name = "gemini-cli"
    program_name = "gemini"
    model_type = GenerateContentModel
    full_tokens = 600_000

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        folder = sandbox.home / ".gemini"
        folder.mkdir()
        (folder / "settings.json").write_text(SETTINGS, encoding="utf-8")
        trusted = json.dumps({str(sandbox.project): "TRUST_FOLDER"})
        (folder / "trustedFolders.json").write_text(trusted, encoding="utf-8")
        sandbox.env |= {"GEMINI_API_KEY": "unused", "GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_CLI_NO_RELAUNCH": "1"}
        self.resumes = False

    def send(self, text):
        self.output = self.sandbox.run(self.program, *["--resume", "latest"] * self.resumes, "-p", text, timeout=120)
        self.resumes = True

    def start_afresh(self):
        self.resumes = False

    def say_and_compact(self, text, *replies):
        """The hint is first lent to a request, and then stays in a tool's result: never both."""
        filling = replace(self.shell("echo working"), tokens=self.full_tokens)
        *_, first, second = self.say(text, *replies, filling, self.shell("echo onward"), "That part is done.")
        assert hint_in(second).splitlines()[0] == hint_in(first).splitlines()[0]
        assert "functionResponse" in first.body["contents"][-1]["parts"][0]
        return first

    def shell(self, command):
        return Reply(tool="run_shell_command", arguments={"command": command})

    def tool(self, name, /, **arguments):
        return Reply(tool=f"mcp_rethread_{name}", arguments=arguments)
