"""The default store's file: made without waiting for migrations, and free to move."""

import os
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from cezij_core.storage.files import LocalFiles, cache_folder

SCHEME = "sqlite:///"
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
)


def uri_of(file: Path) -> str:
    return SCHEME + quote(str(file))


def create(file: Path, migrate: Callable[[str], object]) -> None:
    """Copy an empty store: MLflow's migrations take seconds, and a kill in them ruins the file."""
    files, template = LocalFiles(), str(cache_folder() / f"mlflow-{version('mlflow')}.db")
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, "mlflow.db")
        if empty := files.read(template):
            draft.write_bytes(empty)
        else:
            migrate(uri_of(draft))
            with suppress(OSError):
                files.write(template, draft.read_bytes())
        if not file.exists():
            os.replace(draft, file)


def follow_artifacts(file: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths. Correct them if the store has moved with its artifacts."""
    here = artifacts.as_uri()
    with closing(sqlite3.connect(file, timeout=30)) as database, database:
        elsewhere = database.execute(
            "SELECT DISTINCT artifact_location FROM experiments JOIN experiment_tags "
            "USING (experiment_id) WHERE key = 'cezij.artifacts' AND artifact_location != ?",
            [here],
        )
        for (old,) in elsewhere.fetchall():
            for table, column in _ARTIFACT_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"here": here, "old": old},
                )
