"""An agent of Pydantic AI that outlives its context window, and its process. Two lines are marked.

    python examples/pydantic_ai_agent.py http://localhost:11434/v1 MODEL "Which file here sets the port?"

Run it again, and it goes on where it stopped. Set OPENAI_API_KEY if the endpoint needs one.
"""

import os
import sys
from pathlib import Path

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from rethread.adapters.pydantic_ai import RethreadCapability  # 1


def read_file(path: str) -> str:
    """Read a file under the current folder, or list a folder."""
    found = Path(path).resolve()
    if not found.is_relative_to(Path.cwd().resolve()):
        return "Error: that is outside this folder."
    if found.is_dir():
        return "\n".join(sorted(entry.name for entry in found.iterdir()))
    return found.read_text(encoding="utf-8", errors="replace")


def main(url: str, model_name: str, task: str) -> None:
    provider = OpenAIProvider(base_url=url, api_key=os.environ.get("OPENAI_API_KEY", "none"))
    agent = Agent(
        OpenAIChatModel(model_name, provider=provider),
        instructions="Answer from the files in this folder.",
        tools=[read_file],
        capabilities=[RethreadCapability("example-pydantic-ai", context_window=32_000)],  # 2
    )
    print(agent.run_sync(task, usage_limits=UsageLimits(request_limit=200)).output)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
