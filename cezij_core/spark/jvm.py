"""Launches the JVM, with the settings that cannot change once it is up."""

import os
import re
import tempfile
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway

from cezij_core.errors import CezijError
from cezij_core.spark.class_archive import archive_options
from cezij_core.spark.jars import delta_jars

_JAVA_OPTIONS = "spark.driver.extraJavaOptions"
# Planning queries runs much code a little. The optimising compiler would spend more on it than it
# saves, so it waits for code that is twenty times as hot as usual, as any loop over rows soon is.
_OPTIONS = (
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
    "-XX:MetaspaceSize=256m",  # Or loading Spark's classes sets off full collections.
)


def launch_jvm(settings: dict[str, str], small: bool) -> None:
    """In local mode, what the JVM prints is hidden unless the user has set up its logging."""
    os.environ.setdefault("SPARK_HOME", _find_spark_home())
    launch = launch_settings(settings, small)
    conf = SparkConf(loadDefaults=False).setAll([*launch.items()])
    with tempfile.TemporaryFile() as log:
        hidden = is_local(launch.get("spark.master")) and not logging_is_set_up(launch)
        streams = {"stdout": log, "stderr": log} if hidden else {}
        try:
            SparkContext._ensure_initialized(gateway=launch_gateway(conf, streams))
        except PySparkRuntimeError:
            log.seek(0)
            lines = log.read().decode(errors="replace").splitlines()
            said = " ".join(line for line in lines if not line.startswith(("WARNING", "\t")))
            raise CezijError(
                "Spark did not start. Check that Java is version 17 or later, and the `spark` "
                f"settings. It said: {said[:500]}"
            ) from None


def launch_settings(settings: dict[str, str], small: bool = False) -> dict[str, str]:
    users = {**_spark_defaults(), **settings}
    launch = {"spark.ui.showConsoleProgress": "false", **users}
    jars = [jar.as_uri() for jar in delta_jars()]
    launch["spark.jars"] = ",".join([*jars, *filter(None, [users.get("spark.jars")])])
    options = ["-XX:TieredStopAtLevel=1"] if small else []
    if "spark.driver.memory" not in users and not os.environ.get("SPARK_DRIVER_MEMORY"):
        megabytes = 1024 * _driver_gigabytes()
        launch["spark.driver.memory"] = f"{megabytes}m"
        # A small nursery is reused at once, where a large one is all fresh pages.
        options += [f"-Xms{megabytes // 3}m", f"-Xmn{megabytes // 16}m"]
    launch[_JAVA_OPTIONS] = " ".join([*options, java_options(settings)])
    return launch


def java_options(settings: dict[str, str]) -> str:
    """The driver's, whatever its heap: ours, and then the user's, which win."""
    users = {**_spark_defaults(), **settings}.get(_JAVA_OPTIONS, "")
    collector = [] if re.search(r"\+Use\w+GC", users) else ["-XX:+UseParallelGC"]
    return " ".join([*_OPTIONS, *collector, *archive_options(), users])


def is_local(master: str | None) -> bool:
    return re.fullmatch(r"local(\[.*\])?", master or "local") is not None


def logging_is_set_up(settings: dict[str, str]) -> bool:
    return (
        "spark.log.level" in settings
        or "log4j" in settings.get(_JAVA_OPTIONS, "")
        or (_conf_folder() / "log4j2.properties").exists()
    )


def _conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"))


def _spark_defaults() -> dict[str, str]:
    file = _conf_folder() / "spark-defaults.conf"
    text = file.read_text() if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]+(.*?)\s*$", text, re.MULTILINE))


def _driver_gigabytes() -> int:
    """3 GB, or half a GB per core, within a quarter of the machine."""
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return min(max(int(gigabytes / 4), 1), max(3, (os.cpu_count() or 1) // 2))
