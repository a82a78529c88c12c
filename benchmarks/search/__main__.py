"""Print the tables and draw the chart of the search benchmark: python -m benchmarks.search DATA --peer VENV"""

import argparse
import os
import platform
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .. import semantic
from .chart import chart
from .programs import magpie_version
from .quality import given_needles, quality_rows
from .speed import Comparison, compare, many_files, one_thread_of_many, peak_memory

_PARTS = ("quality", "speed", "files", "limits")
_CHARTED_MEGABYTES = 150


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/ and retrieval/")
    parser.add_argument("--peer", type=Path, help="a virtual environment with magpie-search; `speed` needs it")
    parser.add_argument("--earlier", type=Path, help="a virtual environment with an earlier release, for `files`")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[0, 150, 1000], help="in MB; 0 is the files as they are"
    )
    parser.add_argument("--chart", type=Path, default=Path(__file__).parents[2] / "docs" / "search.svg")
    parser.add_argument("--semantic", action="store_true", help=f"in `quality`, {semantic.HELP}")
    options = parser.parse_args()
    if "speed" in options.parts and not options.peer:
        parser.error("`speed` needs --peer: python -m venv VENV && VENV/bin/pip install magpie-search==1.3.1")
    data = options.data.resolve()
    transcripts = data / "transcripts"
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    if "quality" in options.parts:
        with _scratch("quality") as scratch, semantic.downloaded_model(options.semantic) as model:
            _print_table(("Questions", "Result"), list(quality_rows(data, scratch, model)))
    if "speed" in options.parts:
        comparisons, version = [], magpie_version(options.peer)
        for megabytes in options.sizes:
            with _scratch(f"speed at {megabytes} MB") as home:
                comparisons.append(
                    compare(transcripts, home, megabytes * 10**6, options.peer.resolve(), given_needles(data))
                )
            if megabytes == _CHARTED_MEGABYTES:
                options.chart.write_text(chart(comparisons[-1], version), encoding="utf-8")
        columns = [_speed_column(comparison, f"magpie-search {version}") for comparison in comparisons]
        heading = ("Transcripts", *(f"{comparison.size / 1e6:,.0f} MB" for comparison in comparisons))
        _print_table(heading, [(name, *(column[name] for column in columns)) for name in columns[0]])
    if "files" in options.parts:
        with _scratch("many files") as home:
            rows = list(many_files(transcripts, home, _CHARTED_MEGABYTES * 10**6, options.earlier))
        _print_table((f"Importing {_CHARTED_MEGABYTES} MB in files of 400 KB", "Median"), rows)
    if "limits" in options.parts:
        with _scratch("memory") as home:
            memory = peak_memory(transcripts, home)
        with _scratch("a million items") as scratch:
            one_thread = one_thread_of_many(transcripts, scratch)
        rows = [
            ("Peak memory importing 1 GB with 20 MB lines, all processes", memory),
            ("Searching one thread among a million items, median / p95", one_thread),
        ]
        _print_table(("At scale", "Result"), rows)


def _speed_column(comparison: Comparison, peer_name: str) -> dict[str, str]:
    ours, peer = comparison.ours, comparison.peer
    return {
        "**Ranked search**, median / p95, ms": str(ours.ranked),
        f"{peer_name}, ms": str(peer.ranked),
        "**Exact search**, first page, median / p95, ms": str(comparison.exact),
        "ripgrep, ms": str(comparison.ripgrep),
        "Slowest exact search, punctuation and single letters included, ms": f"{comparison.slowest_exact:,.0f}",
        "**Import**, s": f"{ours.import_seconds:,.1f}",
        f"{peer_name}, s": f"{peer.import_seconds:,.1f} ({peer.import_seconds / ours.import_seconds:.1f} times)",
        "**Store**, share of the transcripts": f"{ours.store_bytes / comparison.size:.0%}",
        f"{peer_name}, which cuts long output": f"{peer.store_bytes / comparison.size:.0%}",
        "**Needles found**": f"{ours.found:.1%}",
        peer_name: f"{peer.found:.1%}",
    }


@contextmanager
def _scratch(part: str) -> Iterator[Path]:
    started = time.monotonic()
    with TemporaryDirectory() as folder:
        yield Path(folder)
    print(f"({part}: {time.monotonic() - started:.0f} s)", file=sys.stderr)


def _print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = (f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))
    print(*lines, sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
