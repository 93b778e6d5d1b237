"""Starts Spark with Delta, quietly. Every setting that the user has made wins over ours."""

import logging
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

from cezij_core.errors import CezijError
from cezij_core.spark.jars import delta_coordinate, delta_jars

_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_LONGEST_SOCKET_FOLDER = 55  # A socket's whole path must stay near 100 bytes.

_EVERYWHERE = {
    "spark.app.name": "cezij",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.pyspark.enabled": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.debug.maxToStringFields": "1000",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.redaction.regex": "(?i)secret|password|token|access[.]?key|account[.]key|[.]sas[.]",
}
_ON_ONE_MACHINE = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.locality.wait": "0",
    "spark.sql.ui.explainMode": "simple",
}


def start_spark(settings: Mapping[str, str] | None = None) -> SparkSession:
    """Return the active session, or start one.

    Flags of spark-submit come first, then `settings`, then spark-defaults.conf, then our defaults.
    """
    if SparkContext._active_spark_context is not None:
        return SparkSession.builder.getOrCreate()
    settings = dict(settings or {})
    if "PYSPARK_GATEWAY_PORT" in os.environ:
        SparkContext._ensure_initialized()
    else:
        _launch_jvm(settings)
    conf = SparkConf()
    for key, value in settings.items():
        conf.setIfMissing(key, value)
    local = re.fullmatch(r"local(\[.*\])?", conf.get("spark.master") or "local") is not None
    for key, value in {**_EVERYWHERE, **(_local_defaults() if local else {})}.items():
        conf.setIfMissing(key, value)
    extensions = [name for name in (conf.get("spark.sql.extensions") or "").split(",") if name]
    conf.set("spark.sql.extensions", ",".join(dict.fromkeys([*extensions, _EXTENSION])))
    _require_delta()
    _choose_python(conf, local)
    # PySpark logs each failed query in full, even one that is caught and explained.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    return SparkSession.builder.config(conf=conf).getOrCreate()


def activate(spark: SparkSession) -> SparkSession:
    """Make a session that another thread started the active one of this thread too."""
    jvm: Any = spark._jvm
    jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(spark._jsparkSession)
    return spark


def _local_defaults() -> dict[str, str]:
    short_folder = len(tempfile.gettempdir()) <= _LONGEST_SOCKET_FOLDER
    return {
        **_ON_ONE_MACHINE,
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.python.unix.domain.socket.enabled": str(short_folder).lower(),
        "spark.python.unix.domain.socket.dir": tempfile.gettempdir(),
    }


def _choose_python(conf: SparkConf, local: bool) -> None:
    """Workers on this machine run this Python. A cluster's keep their own unless one is named."""
    if named := conf.get("spark.pyspark.python"):
        os.environ["PYSPARK_PYTHON"] = named
    elif local or not (conf.get("spark.master") or "").startswith(("yarn", "k8s")):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)


def _launch_jvm(settings: dict[str, str]) -> None:
    """Pass the settings that cannot change once the JVM is up."""
    require_java()
    os.environ.setdefault("SPARK_HOME", _find_spark_home())
    users = {**_spark_defaults(), **settings}
    jars = [str(jar) for jar in delta_jars()]
    options = ["-XX:+UseParallelGC", "-XX:-UsePerfData"]
    if not (_conf_folder() / "log4j2.properties").exists() and "spark.log.level" not in users:
        options.append(
            f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
        )
    launch = {
        "spark.driver.memory": _driver_memory(),
        "spark.ui.showConsoleProgress": "false",
        **users,
    }
    for key, ours, separator in (
        ("spark.jars", [Path(jar).as_uri() for jar in jars], ","),
        ("spark.driver.extraJavaOptions", options, " "),
    ):
        launch[key] = separator.join([*ours, *filter(None, [users.get(key)])])
    try:
        SparkContext._ensure_initialized(
            conf=SparkConf(loadDefaults=False).setAll([*launch.items()])
        )
    except PySparkRuntimeError as error:
        raise CezijError(
            "Spark did not start. Check that Java is version 17 or 21, and the Spark settings."
        ) from error


def require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    if shutil.which(os.path.join(home, "bin", "java") if home else "java") is None:
        raise CezijError(
            "Spark needs Java 17 or 21, and none was found on PATH or in JAVA_HOME. Install it "
            "with `sudo apt install openjdk-17-jre-headless` or `brew install openjdk@17`."
        )


def _conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"))


def _spark_defaults() -> dict[str, str]:
    file = _conf_folder() / "spark-defaults.conf"
    text = file.read_text() if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]+(.*?)\s*$", text, re.MULTILINE))


def _driver_memory() -> str:
    """A quarter of the machine, from 1 to 8 GB. The JVM takes it only as needed."""
    if given := os.environ.get("SPARK_DRIVER_MEMORY"):
        return given
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{min(max(int(gigabytes / 4), 1), 8)}g"


def _require_delta() -> None:
    jvm = SparkContext._jvm
    assert jvm is not None
    try:
        jvm.java.lang.Thread.currentThread().getContextClassLoader().loadClass(_EXTENSION)
    except Py4JJavaError:
        raise CezijError(
            "Spark was started without Delta's JARs. Give spark-submit either "
            f'--packages {delta_coordinate()} or --jars "$(cezij jars)".'
        ) from None
