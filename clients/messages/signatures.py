"""The fields that a provider signed or encrypted, and takes back only unchanged."""

from collections.abc import Iterator, Mapping
from typing import Any

_SEALED = {"encrypted_content", "encrypted_index", "encrypted_stdout", "thought_signature", "thoughtSignature"}
_SEALED |= {"__gemini_function_call_thought_signatures__"}  # LangChain's
_PROVIDER_EXTRAS = ("extras", "provider_details")  # where LangChain and Pydantic AI keep a block's signature
# Names that a tool's own data may have too count only in a block of these types.
_SEALED_IN = {
    "thinking": "signature",
    "compaction": "signature",
    "reasoning.text": "signature",
    "redacted_thinking": "data",
    "reasoning.encrypted": "data",
    "program": "fingerprint",
}
_MAY_BE_SEALED = {*_SEALED, *_PROVIDER_EXTRAS, *_SEALED_IN.values()}
TOOL_DATA = {"arguments", "input", "args", "response"}  # fields in which no name has a meaning to the API


def sealed_names(block: Mapping[str, Any]) -> set[str]:
    if _MAY_BE_SEALED.isdisjoint(block):
        return set()
    names = (block.keys() & _SEALED) | {_SEALED_IN.get(str(block.get("type")), "")}
    names |= {name for name in _PROVIDER_EXTRAS if isinstance(block.get(name), dict) and "signature" in block[name]}
    return {name for name in names if block.get(name)}


def signed_blocks(value: Any) -> Iterator[Mapping[str, Any]]:
    """The parts of a message that hold such a field. A signature covers what stands beside it."""
    if isinstance(value, dict):
        if sealed_names(value):
            yield value
        value = [member for name, member in value.items() if name not in TOOL_DATA]
    for member in value if isinstance(value, list) else ():
        if isinstance(member, dict | list):
            yield from signed_blocks(member)
