"""Output tables: written as Parquet out of sight, then made current by one Delta commit.

Writing and committing apart lets a run replace all of its tables at its end, within moments and
without writing any row twice.
"""

import json
import re
import time
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from cezij_core.config.base import for_spark
from cezij_core.errors import CezijError
from cezij_core.storage.files import FileStatus


def write_parquet(frame: DataFrame, folder: str) -> str:
    """Return the schema as JSON. Refuses now what Delta would refuse at the commit."""
    names = [name.lower() for name in frame.columns]
    for name in frame.columns:
        if re.search(r"[ ,;{}()\n\t=]", name) or names.count(name.lower()) > 1:
            raise CezijError(
                f"A Delta table cannot have the column '{name}': names must differ in more than "
                "case, and hold no space and none of ,;{}()=. Rename it."
            )
    frame.write.parquet(for_spark(folder))
    return frame.schema.toNullable().json()


def read_parquet(spark: SparkSession, folder: str, schema: str) -> DataFrame:
    """Given its schema, Spark opens the folder without a job."""
    reader = spark.read.schema(StructType.fromJson(json.loads(schema)))
    return reader.option("__globPaths__", "false").parquet(for_spark(folder))


def commit(
    spark: SparkSession, table: str, folder: str, files: list[FileStatus], schema: str
) -> int:
    """Make the Parquet files in a folder of the table its whole content; return the version."""
    jvm: Any = spark._jvm
    delta, scala = jvm.org.apache.spark.sql.delta, jvm.scala.jdk.javaapi.CollectionConverters
    log = delta.DeltaLog.forTable(
        spark._jsparkSession, jvm.org.apache.hadoop.fs.Path(for_spark(table))
    )
    transaction = log.startTransaction()
    old = list(scala.asJava(_current_files(transaction))) if transaction.readVersion() >= 0 else []
    if old and all(file.path().startswith(f"{folder}/") for file in old):
        return transaction.readVersion()  # A run was killed just after this commit.

    metadata = json.loads(transaction.metadata().json())
    metadata["metaData"]["schemaString"] = schema
    metadata["metaData"]["partitionColumns"] = []
    transaction.updateMetadata(delta.actions.Action.fromJson(json.dumps(metadata)), False)
    added = [delta.actions.Action.fromJson(_add_action(folder, file)) for file in files]
    actions = scala.asScala([*(file.remove() for file in old), *added]).toList()
    unset = [jvm.scala.Option.empty()] * 8
    overwrite = delta.DeltaOperations.Write(jvm.org.apache.spark.sql.SaveMode.Overwrite, *unset)
    return transaction.commit(actions, overwrite)


def _current_files(transaction: Any) -> Any:
    """A version's summary lists its files if they are few. To find them takes a Spark job."""
    transaction.readWholeTable()  # So that another writer's commit meanwhile is a conflict.
    summary = transaction.snapshot().checksumOpt()
    if summary.isDefined() and summary.get().allFiles().isDefined():
        return summary.get().allFiles().get()
    return transaction.filterFiles()


def _add_action(folder: str, file: FileStatus) -> str:
    add = {
        "path": f"{folder}/{file.path.rpartition('/')[2]}",
        "partitionValues": {},
        "size": file.size,
        "modificationTime": int(1000 * time.time()),
        "dataChange": True,
    }
    return json.dumps({"add": add})
