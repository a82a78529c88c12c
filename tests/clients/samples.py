"""Writers of small conversations in the formats that tests/transcripts.py lacks."""

import json
import time
import uuid
import zipfile

from tests.transcripts import Lines, timestamp


def new_id():
    return str(uuid.uuid4())


class GeminiLog(Lines):
    def __init__(self, home, cwd="/srv/shop", parent=None):
        self.name, self.live = new_id(), []
        self.data = home / ".gemini" / "tmp" / "shop"
        stem = f"{parent}/{self.name}" if parent else f"session-2027-01-01T10-00-{self.name[:8]}"
        super().__init__(self.data / "chats" / f"{stem}.jsonl")
        (self.data / ".project_root").write_text(cwd, encoding="utf-8")
        kind = "subagent" if parent else "main"
        self.write({"sessionId": self.name, "projectHash": "5ab1", "startTime": timestamp(), "kind": kind})

    def message(self, kind, content, **fields):
        self.live.append(
            self.write({"id": new_id(), "timestamp": timestamp(), "type": kind, "content": content, **fields})
        )
        return self.live[-1]

    def user(self, *texts, **fields):
        message = self.message("user", [{"text": text} for text in texts], **fields)
        self.write({"$set": {"lastUpdated": timestamp()}})
        return message

    def assistant(self, text, tokens=1000):
        return self.message("gemini", text, model="gemini-2.5-pro", thoughts=[], tokens={"total": tokens})

    def tool(self, tool, arguments, output):
        message, call = self.assistant(""), {"id": f"{tool}__{new_id()}", "name": tool, "args": arguments}
        response = [{"functionResponse": {"id": call["id"], "name": tool, "response": {"output": output}}}]
        self.write({**message, "toolCalls": [{**call, "status": "scheduled"}]})
        self.write({**message, "toolCalls": [{**call, "status": "success", "result": response}]})
        message["content"] = [{"functionCall": call}]
        self.message("user", response)

    def inject(self, text):
        self.user(f"<hook_context>{text}</hook_context>")

    def compact(self, summary="<state_snapshot>The work so far.</state_snapshot>", keep=2):
        earlier, self.live = self.live, []
        self.write({"$set": {"sessionId": self.name}})
        self.message("user", [{"text": summary}])
        self.message("gemini", [{"text": "Got it. Thanks for the additional context!"}])
        for message in earlier[-keep:]:
            content = message["content"]
            self.message(message["type"], [{"text": content}] if isinstance(content, str) else content)
        self.write({"$patch": {"removeIds": [message["id"] for message in earlier]}})


class CursorTranscript(Lines):
    def __init__(self, home, project="srv-shop", parent=None):
        self.name = new_id()
        folder = home / ".cursor" / "projects" / project / "agent-transcripts"
        super().__init__(folder / (f"{parent}/subagents" if parent else self.name) / f"{self.name}.jsonl")

    def message(self, role, block):
        self.write({"role": role, "message": {"content": [block]}})

    def inject(self, text):
        self.message("user", {"type": "text", "text": f"<attached_files>\n{text}\n</attached_files>"})

    def user(self, text, before=""):
        self.message("user", {"type": "text", "text": f"{before}<user_query>\n{text}\n</user_query>"})

    def assistant(self, text):
        self.message("assistant", {"type": "text", "text": f"{text}\n\n[REDACTED]"})
        self.write({"type": "turn_ended", "status": "success"})

    def tool(self, tool, arguments, output):
        self.message("assistant", {"type": "tool_use", "name": tool, "input": arguments})


class Document:
    """A file that is saved whole after every change."""

    file_name = "conversations.json"

    def __init__(self, home):
        self.name, self.messages = new_id(), []
        self.path = home / "saved" / self.name / self.file_name
        self.path.parent.mkdir(parents=True)

    def add(self, message):
        self.messages.append(message)
        self.save()
        return message

    def text(self):
        return json.dumps(self.content(), indent=2)

    def save(self):
        if self.path.suffix != ".zip":
            self.path.write_text(self.text(), encoding="utf-8")
            return
        with zipfile.ZipFile(self.path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("users.json", '[{"uuid": "1"}]')
            archive.writestr("conversations.json", self.text())


class GeminiJson(Document):
    file_name = "session.json"

    def content(self):
        return {"sessionId": self.name, "projectHash": "5ab1", "messages": self.messages}

    def message(self, kind, content, **fields):
        return self.add({"id": new_id(), "timestamp": timestamp(), "type": kind, "content": content, **fields})

    def user(self, text):
        self.message("user", text)

    def inject(self, text):
        self.message("info", text)

    def assistant(self, text):
        self.message("gemini", text, model="gemini-2.5-pro")

    def tool(self, tool, arguments, output):
        response = [{"functionResponse": {"name": tool, "response": {"output": output}}}]
        self.message("gemini", "", toolCalls=[{"name": tool, "args": arguments, "result": response}])


class ClaudeAiExport(Document):
    leaf = "00000000-0000-4000-8000-000000000000"

    def content(self):
        return [{"uuid": self.name, "name": "", "created_at": timestamp(), "chat_messages": self.messages}]

    def message(self, sender, *blocks, **fields):
        parent, self.leaf = self.leaf, new_id()
        described = {"uuid": self.leaf, "parent_message_uuid": parent, "sender": sender, "created_at": timestamp()}
        self.add({**described, "text": "", "content": list(blocks), **fields})
        return self.leaf

    def user(self, text):
        return self.message("human", {"type": "text", "text": text})

    def inject(self, text):
        self.message("human", attachments=[{"file_name": "paste.txt", "extracted_content": text}])

    def assistant(self, text):
        return self.message("assistant", {"type": "text", "text": text}, {"type": "token_budget"})

    def tool(self, tool, arguments, output):
        result = {"type": "tool_result", "name": tool, "content": [{"type": "text", "text": output}]}
        self.message("assistant", {"type": "tool_use", "name": tool, "input": arguments}, result)


class ChatGptExport(Document):
    leaf = "root"

    def content(self):
        nodes = {node["id"]: node for node in [{"id": "root", "parent": None, "message": None}, *self.messages]}
        return [{"title": "", "mapping": nodes, "current_node": self.leaf, "conversation_id": self.name}]

    def message(self, role, content, name=None, **fields):
        parent, self.leaf = self.leaf, new_id()
        content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        message = {"author": {"role": role, "name": name}, "create_time": time.time(), "content": content, **fields}
        self.add({"id": self.leaf, "parent": parent, "message": message})
        return self.leaf

    def user(self, text):
        return self.message("user", text)

    def inject(self, text):
        self.message("user", {"content_type": "user_editable_context", "user_instructions": text})

    def assistant(self, text):
        return self.message("assistant", text, recipient="all")

    def tool(self, tool, arguments, output):
        self.message("assistant", {"content_type": "code", "text": json.dumps(arguments)}, recipient=tool)
        self.message("tool", {"content_type": "execution_output", "text": output}, name=tool)


class ClaudeAiZip(ClaudeAiExport):
    file_name = "data.zip"


class ChatGptZip(ChatGptExport):
    file_name = "data.zip"


class OpenAiList(Document):
    file_name = "run.json"

    def content(self):
        return self.messages

    def user(self, text):
        self.add({"role": "user", "content": text})

    def inject(self, text):
        self.user(f"<system-reminder>{text}</system-reminder>")

    def assistant(self, text):
        self.add({"role": "assistant", "content": text})

    def tool(self, tool, arguments, output):
        call = {"id": new_id(), "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.add({"role": "assistant", "content": None, "tool_calls": [call]})
        self.add({"role": "tool", "tool_call_id": call["id"], "content": output})


class OpenAiLines(OpenAiList):
    file_name = "run.jsonl"

    def text(self):
        return "".join(json.dumps(message) + "\n" for message in self.messages)


class AnthropicRequest(OpenAiList):
    def content(self):
        return {"model": "some-model", "system": "Be brief.", "messages": self.messages}

    def tool(self, tool, arguments, output):
        call = {"type": "tool_use", "id": new_id(), "name": tool, "input": arguments}
        self.add({"role": "assistant", "content": [call]})
        self.add({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": output}]})
