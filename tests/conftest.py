import os
import uuid
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def spark():
    from cezij_core.spark.session import start_spark

    return start_spark({"spark.master": "local[2]"}, small=True)


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real logs, which are not part of the repository."""
    if not os.environ.get("CEZIJ_DATA"):
        pytest.skip("CEZIJ_DATA does not name a folder of real logs")
    return Path(os.environ["CEZIJ_DATA"]).resolve()


@pytest.fixture
def remote_folder(spark, tmp_path):
    """`tmp_path` under a URI that only Hadoop's client can open."""
    name = uuid.uuid4().hex
    spark.conf.set(f"fs.viewfs.mounttable.{name}.link./shared", tmp_path.as_uri())
    return f"viewfs://{name}/shared"


@pytest.fixture(autouse=True)
def _own_tracking_store(monkeypatch):
    """Tests never write to the tracking server of whoever runs them."""
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
        monkeypatch.delenv(variable, raising=False)
