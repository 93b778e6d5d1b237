"""Pieces of a stage's work that outlive a killed run."""

import io
import json
from typing import Any

import numpy as np

from cezij_core.storage.files import Files


class Checkpoints:
    """Named dictionaries of JSON values and arrays, each stored as one npz file, without pickle.

    The folder's name holds the stage's key, so changed inputs or settings find nothing here.
    """

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder = files, folder

    def save(self, name: str, content: dict[str, Any]) -> None:
        arrays: dict[str, Any] = {}

        def set_aside(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray):
                raise TypeError(f"A checkpoint cannot hold a {type(value).__name__}.")
            arrays[label := f"array_{len(arrays)}"] = value
            return {"$array": label}

        text = json.dumps(content, default=set_aside)
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, json=np.frombuffer(text.encode(), np.uint8), **arrays)
        self._files.write(f"{self._folder}/{name}.npz", buffer.getvalue())

    def load(self, name: str) -> dict[str, Any] | None:
        stored = self._files.read(f"{self._folder}/{name}.npz")
        if stored is None:
            return None
        with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
            return json.loads(
                arrays["json"].tobytes(),
                object_hook=lambda value: arrays[value["$array"]] if "$array" in value else value,
            )
