"""What the benchmarks' `--semantic` switch needs."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rethread.api.admin.downloads import fetch_model
from rethread.storage.semantic import has_extra, model

HELP = "search by meaning too; it needs the `semantic` extra, and downloads the model"


@contextmanager
def downloaded_model(is_wanted: bool) -> Iterator[Path | None]:
    if is_wanted and not has_extra():
        sys.exit('--semantic needs the extra: pip install -e ".[semantic]"')
    with TemporaryDirectory() as folder:
        if is_wanted:
            fetch_model(Path(folder))
        yield Path(folder) if is_wanted else None


def copy_model(model_folder: Path, store_folder: Path) -> None:
    store_folder.mkdir(parents=True, exist_ok=True)
    for file in (model.TOKENIZER, model.WEIGHTS):
        shutil.copy(file.path(model_folder), store_folder)
