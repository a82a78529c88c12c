"""Scripts that run inside a client, and pass its events to `rethread hook`."""

import json
from pathlib import Path

from .config_files import Installation


def relay_script(installation: Installation, client: str, body: Path) -> str:
    """One file that stands alone: the settings, what all such scripts share, and the client's own part."""
    settings = (
        "// Written by `rethread setup`, which overwrites it. `rethread setup --remove` deletes it.\n"
        f"const HOOK = {json.dumps(installation.hook_command(client))};\n"
        f"const RESET = {json.dumps(installation.reset)};\n"
    )
    shared = Path(__file__).with_suffix(".js")
    return "\n".join([settings, *(path.read_text(encoding="utf-8") for path in (shared, body))])
