"""An agent of LangChain that outlives its context window, and its process. Two lines are marked.

    python examples/langchain_agent.py http://localhost:11434/v1 MODEL "Which file here sets the port?"

Run it again, and it goes on where it stopped. Set OPENAI_API_KEY if the endpoint needs one.
It also needs the package langchain-openai.
"""

import os
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from rethread.adapters.langchain import RethreadMiddleware  # 1


def read_file(path: str) -> str:
    """Read a file under the current folder, or list a folder."""
    found = Path(path).resolve()
    if not found.is_relative_to(Path.cwd().resolve()):
        return "Error: that is outside this folder."
    if found.is_dir():
        return "\n".join(sorted(entry.name for entry in found.iterdir()))
    return found.read_text(encoding="utf-8", errors="replace")


def main(url: str, model_name: str, task: str) -> None:
    agent = create_agent(
        ChatOpenAI(model=model_name, base_url=url, api_key=os.environ.get("OPENAI_API_KEY", "none")),
        system_prompt="Answer from the files in this folder.",
        tools=[read_file],
        middleware=[RethreadMiddleware("example-langchain", context_window=32_000)],  # 2
    )
    print(agent.invoke({"messages": [task]})["messages"][-1].text)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
