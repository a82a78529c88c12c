"""Turning text into vectors, and comparing them."""

# pyright: reportMissingImports=false

import os
from collections.abc import Iterator, Sequence

import numpy
from tokenizers import Tokenizer, Truncation

from .model import DIMENSIONS

_MOST_TOKENS = 256
_SCALE = 400  # a vector is stored as a byte for each dimension, and hardly any exceeds 127 / 400


class Encoder:
    def __init__(self, tokenizer: bytes, weights: bytes) -> None:
        # ONNX Runtime reports to its maker unless told not to: by this as it is imported, and on Windows by the call.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are the user's
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_str(tokenizer.decode()).compile()

    def vector(self, text: str) -> bytes:
        """One text at a time: in a batch, this quantised model's vector for a text depends on the others."""
        valid = text.encode(errors="replace").decode()
        ids = numpy.array([self._tokenizer.encode(valid, padding=None, truncation=Truncation(_MOST_TOKENS)).ids], "i8")
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        mean = numpy.mean(numpy.asarray(self._session.run(None, inputs)[0]), axis=(0, 1))
        return (mean * _SCALE / numpy.linalg.norm(mean)).round().clip(-127, 127).astype(numpy.int8).tobytes()

    def nearest(self, text: str, records: Sequence[bytes]) -> Iterator[tuple[float, int, int]]:
        """Of all the records' vectors, best first: its cosine with the text's, its record, and its number in that."""
        matrix = numpy.frombuffer(b"".join(records), numpy.int8).reshape(-1, DIMENSIONS)
        query = numpy.frombuffer(self.vector(text), numpy.int8).astype(numpy.float32) / _SCALE**2
        cosines = numpy.einsum("ij,j->i", matrix, query)  # unlike `@`, it makes no copy of the matrix as floats
        firsts = numpy.cumsum([0, *map(len, records)]) // DIMENSIONS
        for row in numpy.argsort(-cosines):
            record = int(firsts.searchsorted(row, "right")) - 1
            yield float(cosines[row]), record, int(row - firsts[record])
