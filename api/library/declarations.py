"""The recovery tools, as each model API wants them declared."""

from typing import Any, get_args

from ...storage.errors import RethreadError
from ...storage.records import Api
from ..tools.catalogue import TOOLS

# The loop, not the model, appends and compacts.
RECOVERY_TOOLS = tuple(name for name in TOOLS if name not in ("append_history", "compact"))


def declarations(api: Api) -> list[dict[str, Any]]:
    if api not in get_args(Api):
        raise RethreadError(f"`api` must be one of {', '.join(get_args(Api))}, not {api!r}.")
    return [_declaration(name, api) for name in RECOVERY_TOOLS]


def _declaration(name: str, api: Api) -> dict[str, Any]:
    tool = TOOLS[name]
    described = {"name": name, "description": tool.description}
    if api == "anthropic":
        return {**described, "input_schema": tool.schema}
    if api == "gemini":
        return {"function_declarations": [{**described, "parameters_json_schema": tool.schema}]}
    function = {**described, "parameters": tool.schema}
    return {
        "type": "function",
        **({**function, "strict": False} if api == "responses" else {"function": function}),
    }
