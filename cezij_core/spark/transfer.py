"""Moves rows and arrays between the JVM and Python, by the quick ways."""

from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, FloatType

T = TypeVar("T")


@dataclass(frozen=True)
class Parcel:
    """How a frame's columns travel.

    They go by position, because Spark reads a dot in a name as a field. Those of each floating
    type go as one array, which the JVM writes in a third of the time.
    """

    names: list[str]
    bundles: list[list[int]]  # the places of the columns in each array
    loose: list[int]

    @classmethod
    def of(cls, frame: DataFrame) -> "Parcel":
        kinds = [field.dataType for field in frame.schema]
        floating = DoubleType(), FloatType()
        bundles = [[k for k, kind in enumerate(kinds) if kind == one] for one in floating]
        loose = [k for k, kind in enumerate(kinds) if kind not in floating]
        return cls(frame.columns, [places for places in bundles if places], loose)

    def wrap(self, frame: DataFrame) -> DataFrame:
        cells = [f"column_{k}" for k in range(len(self.names))]
        arrays = (F.array(*(cells[k] for k in places)) for places in self.bundles)
        return frame.toDF(*cells).select(
            *(array.alias(f"bundle_{k}") for k, array in enumerate(arrays)),
            *(cells[k] for k in self.loose),
        )

    def open(self, rows: pa.RecordBatch | pa.Table) -> pd.DataFrame:
        columns = {}
        for places, arrays in zip(self.bundles, rows.columns, strict=False):
            values = pc.list_flatten(arrays).to_numpy(zero_copy_only=False)
            columns |= dict(zip(places, values.reshape(-1, len(places)).T.copy(), strict=True))
        for place, column in zip(self.loose, rows.columns[len(self.bundles) :], strict=True):
            columns[place] = column.to_pandas()
        return pd.DataFrame({name: columns[k] for k, name in enumerate(self.names)}, copy=False)


def unpickled(pickles: DataFrame) -> RDD[Any]:
    """The objects in a frame of one binary column. Its own `rdd` would send the bytes as text."""
    context = pickles.sparkSession.sparkContext
    jvm: Any = context._jvm
    plain = getattr(pickles._jdf, "as")(jvm.org.apache.spark.sql.Encoders.BINARY())
    return RDD(plain.toJavaRDD(), context, CPickleSerializer())


def one_by_one(objects: RDD[T]) -> RDD[T]:
    """Pickle each alone, as in `unpickled`. Two such RDDs zip without a further copy."""
    return objects._reserialize(CPickleSerializer())
