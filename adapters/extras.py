"""The error for a framework that is missing, or of a version that its adapter was not written for."""

import re
from importlib.metadata import PackageNotFoundError, version


def require(package: str, *, extra: str, at_least: str, below: str) -> None:
    """Call it before importing the framework, with the bounds that pyproject.toml gives the extra."""
    try:
        installed = version(package)
    except PackageNotFoundError:
        installed = None
    if installed is None or not _numbers(at_least) <= _numbers(installed) < _numbers(below):
        raise ImportError(
            f"This adapter needs {package}>={at_least},<{below}, and {installed or 'none'} is installed. "
            f'In your clone of Rethread, with your program\'s environment active, run: pip install ".[{extra}]"'
        )


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)]
