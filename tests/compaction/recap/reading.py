"""Recaps of conversations that are written out in a test."""

from rethread.compaction.recap.conversation import Conversation
from rethread.compaction.recap.steps import Called, StepReader
from rethread.storage.packing import Packer
from rethread.storage.records import NewItem


def user(text):
    return [NewItem("user", "message", text)]


def assistant(text):
    return [NewItem("assistant", "message", text)]


def call(tool, arguments, output="", failed=False):
    made = NewItem("assistant", "call", arguments=arguments, tool=tool)
    made.call_id = str(id(made))
    return [made, NewItem("tool", "result", output, call_id=made.call_id, failed=failed)]


def shell(command, output="", failed=False):
    return call("bash", {"command": command}, output, failed)


def conversation(*steps):
    packed = Packer(redacts=False).prepare(item for step in steps for item in step)
    items = {number: one.item for number, one in enumerate(packed, start=1)}
    for number, item in items.items():
        item.id = number
    known = {}
    StepReader(known).read(items, items)
    for step in known.values():  # an action that the store had not marked would be lost once it was old
        assert not isinstance(step, Called) or bool(step.item.action_kind) == (step.call.effect == "action")
    return Conversation([step for step in known.values() if step], "/srv/shop")


def recap(*steps, limit=3700, **options):
    """Its lines, without their ids."""
    return [f"{line.label}: {line.text}" for line in conversation(*steps).recap(limit, **options).lines]
