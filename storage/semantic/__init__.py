"""Search by meaning, which needs the `semantic` extra. Only `encoder` imports the extra's packages."""

from importlib.util import find_spec

VECTORS_FILE = "vectors.db"


def has_extra() -> bool:
    if not (find_spec("onnxruntime") and find_spec("tokenizers")):
        return False
    from importlib.metadata import distributions

    # Another program may have installed an older one, which has another API.
    return any(not found.version.startswith("0.") for found in distributions(name="tokenizers"))
