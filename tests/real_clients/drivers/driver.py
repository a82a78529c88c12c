"""What a scenario needs of a real client. Each client has one subclass."""

import json
import queue
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

from ..scripted_model import Reply
from .sandbox import Sandbox, find_program


class Driver:
    name = ""  # as `rethread setup` knows it
    program_name = ""
    model_type = None  # a ScriptedModel
    full_tokens = 0  # a reported total at which the client compacts
    process = None  # of a client that runs from turn to turn, until its input ends

    def __init__(self, sandbox, model):
        """A subclass points the client at the model here, as a user would have before meeting Rethread."""
        self.sandbox, self.model, self.program = sandbox, model, find_program(self.program_name)

    @classmethod
    @contextmanager
    def running(cls, folder):
        """Raises UnavailableError if the client or the sandbox is not to be had."""
        find_program(cls.program_name)
        with Sandbox(folder) as sandbox:
            model = cls.model_type(sandbox.listener)
            try:
                yield cls(sandbox, model)
            finally:
                model.shutdown()

    def set_up(self, *flags):
        return self.sandbox.rethread("setup", self.name, "--no-import", *flags)

    def send(self, text):
        """Give the conversation a user message, starting the client if need be, and wait for the turn's end."""
        raise NotImplementedError

    def quit(self):
        """End the client as a user would, if it is still running."""
        if process := self.process:
            self.process = None
            process.stdin.close()
            process.wait(30)

    def start_afresh(self):
        """Quit, so that the next message starts a new conversation."""
        self.quit()

    def shell(self, command):
        """The Reply that runs a shell command."""
        raise NotImplementedError

    def tool(self, name, /, **arguments):
        """The Reply that calls one of Rethread's tools."""
        raise NotImplementedError

    def say(self, text, *replies):
        """Play one turn, and return the requests that the conversation made in it. A string is a Reply of words."""
        seen = len(self.model.sent())
        self.model.script["main"].extend(Reply(reply) if isinstance(reply, str) else reply for reply in replies)
        self.send(text)
        assert not self.model.script["main"], "the turn ended before its script"
        return self.model.sent()[seen:]

    def say_and_compact(self, text, *replies):
        """Play a turn in which the window fills after these replies, and return the new window's first request."""
        filling = replace(self.shell("echo working"), tokens=self.full_tokens)
        return self.say(text, *replies, filling, "That part is done.")[-1]


def json_lines(stream):
    """A function that gives a client's next line of JSON, and fails in place of hanging."""
    lines = queue.Queue()

    def relay():
        with suppress(ValueError):  # the sandbox closed the stream
            for line in stream:
                lines.put(line)
        lines.put(None)

    def take():
        line = lines.get(timeout=90)
        assert line, "the client exited"
        return json.loads(line)

    threading.Thread(target=relay, daemon=True).start()
    return take
