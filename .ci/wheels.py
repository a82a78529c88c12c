"""Check that the README's install finds a wheel for everything, on each platform and Python that Rethread supports.

pip reads environment markers for the interpreter that runs it, and with --only-binary it falls back on older
releases, which a plain install would not. So uv says what a plain install would choose, and pip must find exactly that.
"""

import subprocess
import sys
import tempfile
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
PROJECT = Path(__file__).parent.parent / "pyproject.toml"


def run(*arguments: str) -> str:
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, encoding="utf-8", check=True).stdout


def check(platform: str, python: str, pure: set[str]) -> bool:
    """`pure` gathers the releases whose one wheel serves everywhere, so that later checks can skip them."""
    target = f"--python-version={python}"
    try:
        resolve = ("uv", "pip", "compile", "--no-header", "--no-annotate", f"--python={sys.executable}")
        pins = set(run(*resolve, target, f"--python-platform={platform}", str(PROJECT)).split())
        with tempfile.TemporaryDirectory() as folder:
            tags = (f"--platform={tag}" for tag in PLATFORMS[platform])
            run("pip", "download", "--only-binary=:all:", "--no-deps", f"--dest={folder}", target, *tags, *pins - pure)
            for wheel in Path(folder).glob("*-none-any.whl"):
                name, version, *_ = wheel.name.split("-")
                pure.add(f"{name.lower().replace('_', '-')}=={version}")
    except subprocess.CalledProcessError as error:
        reasons = [line for line in error.stderr.splitlines() if "No matching distribution" in line]
        print(f"CPython {python} on {platform}: {' '.join(reasons) or error.stderr}")
        return False
    return True


def main() -> None:
    first, *others = product(PLATFORMS, PYTHONS)
    pure: set[str] = set()
    with ThreadPoolExecutor(4) as pool:
        results = [check(*first, pure), *pool.map(lambda target: check(*target, pure), others)]
    print(f"{sum(results)} of {len(results)} installs need no compiler.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
