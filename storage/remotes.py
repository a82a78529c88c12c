"""Git remotes, by which the clones of a repository are known for one project."""

import re
from pathlib import Path

from .records import record_key

_ORIGIN = r'(?m)^\s*\[remote "origin"\][^\[]*?^\s*url\s*=(.+)'
_ADDRESS = r"(?:[\w+]+://(?:.*@)?(?P<host>[^/:]*)(?::\d*)?|(?:.*@)?(?P<ssh_host>[^/:]{2,}):)(?P<path>[^?#]*)"


def remote_of(project: str) -> str:
    """The `origin` of a repository's main checkout. Empty for any other folder."""
    try:
        config = Path(project, ".git", "config").read_text(encoding="utf-8") if Path(project).is_absolute() else ""
    except (OSError, ValueError):
        return ""
    origin = config and re.search(_ORIGIN, config)
    return normalised(origin[1]) if origin else ""


def checkout_of(project: str) -> int:
    """The same for as long as a folder holds one clone, whatever its remote. 0 if that cannot be told.

    Git writes this file when it makes a repository, and never again.
    """
    try:
        status = Path(project, ".git", "description").stat() if Path(project).is_absolute() else None
    except (OSError, ValueError):
        return 0
    return record_key(project, status.st_ino, status.st_mtime_ns) if status else 0


def normalised(url: str) -> str:
    """The same by SSH and HTTPS, and without credentials. Empty for a folder, which differs from machine to machine."""
    address = re.match(_ADDRESS, url.strip().strip('"'))
    if not address or not (host := address["host"] or address["ssh_host"]):
        return ""
    return f"{host.lower()}/{address['path'].strip('/').removesuffix('.git')}"
