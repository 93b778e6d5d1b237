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
from cezij_core.spark.jars import delta_jars, require_java

# Planning queries runs much code a little. The optimising compiler would spend more on it than it
# saves, so it waits for code that is twenty times as hot as usual, as any loop over rows soon is.
_OPTIONS = (
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=800000",
)


def launch_jvm(settings: dict[str, str]) -> None:
    """In local mode, what the JVM prints is hidden unless the user has set up its logging."""
    require_java()
    os.environ.setdefault("SPARK_HOME", _find_spark_home())
    launch = launch_settings(settings)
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


def launch_settings(settings: dict[str, str]) -> dict[str, str]:
    users = {**_spark_defaults(), **settings}
    launch = {"spark.driver.memory": _driver_memory(), "spark.ui.showConsoleProgress": "false"}
    launch |= users
    jars = [jar.as_uri() for jar in delta_jars()]
    launch["spark.jars"] = ",".join([*jars, *filter(None, [users.get("spark.jars")])])
    options = users.get("spark.driver.extraJavaOptions", "")
    collector = [] if re.search(r"\+Use\w+GC", options) else ["-XX:+UseParallelGC"]
    launch["spark.driver.extraJavaOptions"] = " ".join([*_OPTIONS, *collector, options])
    return launch


def is_local(master: str | None) -> bool:
    return re.fullmatch(r"local(\[.*\])?", master or "local") is not None


def logging_is_set_up(settings: dict[str, str]) -> bool:
    return (
        "spark.log.level" in settings
        or "log4j" in settings.get("spark.driver.extraJavaOptions", "")
        or (_conf_folder() / "log4j2.properties").exists()
    )


def _conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"))


def _spark_defaults() -> dict[str, str]:
    file = _conf_folder() / "spark-defaults.conf"
    text = file.read_text() if file.exists() else ""
    return dict(re.findall(r"^[ \t]*(spark\.[^\s=]+)[ \t=]+(.*?)\s*$", text, re.MULTILINE))


def _driver_memory() -> str:
    """3 GB, or half a GB per core, within a quarter of the machine."""
    if given := os.environ.get("SPARK_DRIVER_MEMORY"):
        return given
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{min(max(int(gigabytes / 4), 1), max(3, (os.cpu_count() or 1) // 2))}g"
