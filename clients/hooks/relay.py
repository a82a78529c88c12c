"""Scripts that run inside a client, and pass its events to `rethread hook`."""

import json
from pathlib import Path

from ..config.files import Installation


def relay_script(installation: Installation, client: str, body: Path, **constants: object) -> str:
    """One file that stands alone: the constants, what all such scripts share, and the client's own part."""
    settings = "// Written by `rethread setup`, which overwrites it. `rethread setup --remove` deletes it.\n"
    for name, value in {"HOOK": installation.hook_command(client), **constants}.items():
        settings += f"const {name} = {json.dumps(value)};\n"
    shared = Path(__file__).with_suffix(".js")
    return "\n".join([settings, *(path.read_text(encoding="utf-8") for path in (shared, body))])
