"""Which model gives the vectors, and where its files are."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ..errors import RethreadError

NAME = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
URL = f"https://huggingface.co/{NAME}/resolve/{REVISION}"
DIMENSIONS = 384


class ModelFile(Struct, frozen=True):
    name: str
    size: int
    sha256: str

    def path(self, store_folder: Path) -> Path:
        return store_folder / f"MiniLM-{Path(self.name).name}"

    def is_intact(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def read(self, store_folder: Path) -> bytes:
        try:
            data = self.path(store_folder).read_bytes()
        except OSError as error:
            raise RethreadError("The model is missing. Run `rethread doctor --fix`.") from error
        if not self.is_intact(data):
            raise RethreadError("The model is damaged. Run `rethread doctor --fix`.")
        return data


TOKENIZER = ModelFile("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0")
WEIGHTS = ModelFile(
    "onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
)


def lacking(store_folder: Path) -> Iterator[ModelFile]:
    """The files that are missing or damaged."""
    for file in (TOKENIZER, WEIGHTS):
        try:
            file.read(store_folder)
        except RethreadError:
            yield file
