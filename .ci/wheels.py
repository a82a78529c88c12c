"""Check that the README's install and the adapters' extras find every wheel, on each supported platform and Python.

pip reads environment markers for the interpreter that runs it, and with --only-binary it falls back on older
releases, which a plain install would not. So uv says what a plain install would choose, and pip must find exactly that.
"""

import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
LINUX_TAGS = ("manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, 29)))
# uv's name for each platform, and its wheel tags. For macOS, pip adds the earlier versions by itself.
PLATFORMS = {
    "aarch64-apple-darwin": ["macosx_13_0_arm64"],
    "x86_64-apple-darwin": ["macosx_13_0_x86_64"],
    "x86_64-pc-windows-msvc": ["win_amd64"],
    "x86_64-manylinux_2_28": [f"{tag}_x86_64" for tag in LINUX_TAGS],
    "aarch64-manylinux_2_28": [f"{tag}_aarch64" for tag in LINUX_TAGS],
}
ADAPTERS = ("langchain", "openai-agents", "pydantic-ai")
PROJECT = Path(__file__).parent.parent / "pyproject.toml"


def run(*arguments: str) -> str:
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, encoding="utf-8", check=True).stdout


def chosen_by_install(platform: str, python: str, *extras: str) -> set[str]:
    """The address of each package's wheel, which spares pip the index; where there is none, its name and version."""
    options = (f"--python={sys.executable}", f"--python-version={python}", f"--python-platform={platform}")
    options += tuple(f"--extra={extra}" for extra in extras)
    lock = tomllib.loads(run("uv", "pip", "compile", "--format=pylock.toml", *options, str(PROJECT)))
    return {
        package["wheels"][0]["url"] if package.get("wheels") else f"{package['name']}=={package['version']}"
        for package in lock["packages"]
    }


def has_wheels(platform: str, python: str, downloaded: set[str]) -> bool:
    target = (f"--python-version={python}", *(f"--platform={tag}" for tag in PLATFORMS[platform]))
    found: set[str] = set()
    try:
        for extras in ((), ADAPTERS):  # a framework may choose other releases than a plain install
            if wanted := chosen_by_install(platform, python, *extras) - downloaded - found:
                with tempfile.TemporaryDirectory() as folder:
                    run("pip", "download", "--only-binary=:all:", "--no-deps", f"--dest={folder}", *target, *wanted)
            found |= wanted
    except subprocess.CalledProcessError as error:
        print(f"CPython {python} on {platform}: {error.stderr.strip().splitlines()[-1]}")
        return False
    downloaded |= {wheel for wheel in found if wheel.endswith("-none-any.whl")}
    return True


def main() -> None:
    first, *others = product(PLATFORMS, PYTHONS)
    downloaded: set[str] = set()  # the wheels that serve everywhere
    with ThreadPoolExecutor(4) as pool:
        results = [has_wheels(*first, downloaded), *pool.map(lambda target: has_wheels(*target, downloaded), others)]
    print(f"{sum(results)} of {len(results)} installs need no compiler.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
