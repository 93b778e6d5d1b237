"""Lists a source's files and looks into them from the driver, on any file system."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from cezij_core.config.base import for_spark, is_uri
from cezij_core.errors import CezijError
from cezij_core.spark.hadoop import HadoopFiles
from cezij_core.storage.files import Files, LocalFiles

_HEAD_BYTES = 100_000
_OTHER_KINDS = {
    b"PK\x03\x04": "a workbook or a zip archive. Save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook. Save it as CSV",
    b"\x1f\x8b": "gzipped, but its name does not say so. Give it the ending .gz",
}


class SourceFiles:
    """The files at a location: a file, a folder or a glob."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        self.location = location
        self._files: Files = HadoopFiles(spark, location) if is_uri(location) else LocalFiles()
        self._jvm: Any = spark._jvm
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def is_delta(self) -> bool:
        return self._files.exists(f"{self.location}/_delta_log")

    def paths(self) -> list[str]:
        """Leave out what Spark does: names that begin with a point or an underscore."""
        depth = len(_parts(self.location))
        found = self._files.find(self.location)
        paths = [
            file.path
            for file in found
            if not any(map(_hidden, [*_parts(file.path)[depth:], _parts(file.path)[-1]]))
        ]
        if not paths:
            why = " Spark skips names that begin with . or _." if found else " Check the path."
            raise CezijError(f"No file was found at {self.location}.{why}")
        return paths

    def head(self, path: str) -> bytes:
        """The first bytes, decompressed."""
        hadoop = self._jvm.org.apache.hadoop
        place = hadoop.fs.Path(for_spark(path))
        with unreadable_files(path):
            stream = place.getFileSystem(self._conf).open(place)
            try:
                if codec := hadoop.io.compress.CompressionCodecFactory(self._conf).getCodec(place):
                    stream = codec.createInputStream(stream)
                return bytes(stream.readNBytes(_HEAD_BYTES))
            finally:
                stream.close()

    def local_nanosecond_columns(self, path: str) -> list[str]:
        """Parquet columns of times without a zone, as pandas writes them. Spark sees numbers."""
        apache = self._jvm.org.apache
        place = apache.hadoop.fs.Path(for_spark(path))
        file = apache.parquet.hadoop.util.HadoopInputFile.fromPath(place, self._conf)
        reader = apache.parquet.hadoop.ParquetFileReader.open(file)
        try:
            schema = reader.getFileMetaData().getSchema().toString()
        finally:
            reader.close()
        return re.findall(r"(?m)^  \w+ int64 (.+) \(TIMESTAMP\(NANOS,false\)\)", schema)


def decode_head(head: bytes, path: str) -> str:
    """Return the whole lines of a file's first bytes."""
    for mark, kind in _OTHER_KINDS.items():
        if head.startswith(mark):
            raise CezijError(f"{path} is {kind}.")
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
    except UnicodeDecodeError:
        raise CezijError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if len(head) == _HEAD_BYTES:
        return text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    return text


@contextmanager
def unreadable_files(location: str) -> Iterator[None]:
    """Explain a file that is cut short, damaged or unlike its neighbours."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        text = str(error)
        kinds = (
            r"FAILED_READ_FILE|CANNOT_READ_FILE|CANNOT_MERGE|PARQUET_TYPE|COLUMN_ALREADY_EXISTS"
            r"|(?m:^: java\.(io|nio|util\.zip)\.)"
        )
        if not re.search(kinds, text):
            raise
        named = re.search(r"(?:reading file|footer for file:?) (?:file:(?://)?)?(\S+?)\.? ", text)
        causes = re.findall(r"(?m)^(?:Caused by)?: \S+ (.+)", text) or text.splitlines()
        raise CezijError(
            f"{unquote(named[1]) if named else location} cannot be read. It may be cut short or "
            f"damaged, or differ from the other files. Spark said: {causes[-1][:300]}"
        ) from None


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _hidden(name: str) -> bool:
    return name.startswith((".", "_")) and "=" not in name
