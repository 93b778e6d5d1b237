import shlex
import sys
import threading
from pathlib import Path

import pytest
from py4j.protocol import Py4JNetworkError

from cezij_core.spark import jvm, session
from cezij_core.spark.class_archive import class_archive
from cezij_core.spark.jars import delta_jars
from cezij_core.spark.transfer import map_to_objects


def test_the_users_settings_win_and_ours_are_added_to_theirs(tmp_path, monkeypatch):
    (tmp_path / "spark-defaults.conf").write_text(
        "# spark.master yarn\nspark.driver.memory  7g\nspark.master=local[3]\nspark.jars mine.jar\n"
        "spark.driver.extraJavaOptions -XX:+UseG1GC\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    settings = jvm.launch_settings({"spark.master": "local[1]"})
    assert (settings["spark.master"], settings["spark.driver.memory"]) == ("local[1]", "7g")
    assert settings["spark.jars"].endswith(".jar,mine.jar")
    assert settings["spark.driver.extraJavaOptions"].endswith("-XX:+UseG1GC")
    assert "ParallelGC" not in settings["spark.driver.extraJavaOptions"]


def test_workers_run_the_drivers_python(spark):
    def where(_):
        import sys

        return sys.prefix

    assert spark.sparkContext.parallelize([0], 1).map(where).collect() == [where(0)]


def test_frames_and_rdds_share_their_workers(spark):
    def parent(*_):
        import os

        return [os.getppid()]

    in_frame = map_to_objects(spark.range(0, 1, 1, 1), parent).collect()
    assert spark.sparkContext.parallelize([0], 1).flatMap(parent).collect() == in_frame


@pytest.mark.parametrize("error", [Py4JNetworkError, ConnectionRefusedError, AttributeError])
def test_an_interruption_is_quiet_when_spark_is_gone_or_half_started(spark, monkeypatch, error):
    callers, escaped, called = [], [], threading.Event()

    def gone():
        callers.append(threading.current_thread())
        called.set()
        raise error

    monkeypatch.setattr(spark.sparkContext, "cancelAllJobs", gone)
    monkeypatch.setattr(threading, "excepthook", escaped.append)
    monkeypatch.setattr(session.logging, "disable", lambda: None)
    session.cancel_jobs()
    assert called.wait(10)
    callers[0].join()
    assert escaped == []


def test_an_archive_is_named_only_if_it_exists(tmp_path, monkeypatch):
    monkeypatch.setenv("CEZIJ_JARS", str(delta_jars()[0].parent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache"))

    def options():
        return shlex.split(jvm.launch_settings({})["spark.driver.extraJavaOptions"])

    before = options()
    class_archive().parent.mkdir(parents=True)
    class_archive().touch()
    assert options() == [*before, f"-XX:SharedArchiveFile={class_archive()}"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_jvm_accepts_the_archive(spark):
    if not class_archive().exists():
        pytest.skip("`cezij compile` has not made one")
    pid = spark._jvm.ProcessHandle.current().pid()
    assert class_archive().name in Path(f"/proc/{pid}/maps").read_text()
