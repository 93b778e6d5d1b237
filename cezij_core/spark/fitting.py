"""Fits a Spark panel. The driver sees counts, ballots and sums, and never a player's rows."""

from pyspark.sql import Column, DataFrame, Window, types
from pyspark.sql import functions as F

from cezij_core.errors import CezijError
from cezij_core.frames.encoding import MISSING, MOST_LEVELS, OTHER
from cezij_core.frames.fit.conquer import Checkpoints, conquer
from cezij_core.frames.fit.recipe import Recipe
from cezij_core.frames.fit.splitting import Census, Packing
from cezij_core.frames.fitted import Fitted
from cezij_core.frames.rows import NO_PLAYER_ID, OUTCOMES, require_columns
from cezij_core.model.blas import one_blas_thread
from cezij_core.spark.groups import SparkGroups
from cezij_core.spark.keys import player_key
from cezij_core.spark.players import only, plain_errors

_SPLIT = "__split"


def fit_spark_panel(panel: DataFrame, recipe: Recipe, checkpoints: Checkpoints | None) -> Fitted:
    require_columns(panel.columns)
    kinds = {field.name: field.dataType for field in panel.schema}
    usable = (types.NumericType, types.BooleanType, types.StringType)
    columns = recipe.columns([name for name, kind in kinds.items() if isinstance(kind, usable)])
    texts = [name for name in columns if isinstance(kinds[name], types.StringType)]
    panel = only(panel, ["player_id", "day", *OUTCOMES, *columns])
    encoding = recipe.encoding(columns, lambda: _count_levels(panel, texts))
    players = _describe_players(panel).persist()
    try:
        with plain_errors(), one_blas_thread():
            packing = Packing.choose(recipe, encoding, _census(players), "dropout" in kinds)
            groups = SparkGroups(_deal(panel, players, packing), packing)
            try:
                return conquer(groups, packing, recipe, checkpoints)
            finally:
                groups.close()
    finally:
        players.unpersist()


def _count_levels(panel: DataFrame, texts: list[str]) -> dict[str, dict[str, int]]:
    """The rows at each column's commonest levels, and at all the others together."""
    counts: dict[str, dict[str, int]] = {name: {} for name in texts}
    if not texts:
        return counts
    pairs = only(panel, texts).select(F.posexplode(F.array("*")).alias("place", "level"))
    names = only(panel, texts).columns
    rows = pairs.groupBy("place", F.coalesce("level", F.lit(MISSING)).alias("level")).count()
    rank = F.row_number().over(Window.partitionBy("place").orderBy(F.desc("count"), "level"))
    pooled = rows.withColumn(
        "level", F.when(rank <= MOST_LEVELS + 1, F.col("level")).otherwise(OTHER)
    )
    for place, level, count in pooled.groupBy("place", "level").sum("count").collect():
        counts[names[place]][level] = count
    return counts


def _positive(name: str) -> Column:
    return F.coalesce(F.nanvl(F.col(name).try_cast("double"), F.lit(0.0)) > 0, F.lit(False))


def _describe_players(panel: DataFrame) -> DataFrame:
    engaged = _positive("engagement") if "engagement" in panel.columns else F.lit(False)
    active = _positive("active" if "active" in panel.columns else "activity")
    return panel.groupBy("player_id").agg(
        F.max(engaged).alias("engaged"),
        F.count("*").alias("rows"),
        F.min_by(active, F.col("day").try_cast("double")).alias("starts_active"),
    )


def _census(players: DataFrame) -> Census:
    totals = players.agg(
        F.count("*"),
        F.count_if("engaged"),
        F.sum("rows"),
        F.bool_and("starts_active"),
        F.count_if(F.col("player_id").isNull()),
    )
    count, engagers, rows, all_start_active, nameless = totals.collect()[0]
    if nameless:
        raise CezijError(NO_PLAYER_ID)
    return Census(count, engagers, rows or 0, bool(all_start_active))


def _deal(panel: DataFrame, players: DataFrame, packing: Packing) -> DataFrame:
    if packing.splits == 1:
        return panel.repartition(1)
    rank = F.row_number().over(Window.orderBy(F.desc("engaged"), player_key(packing.seed)))
    splits = players.select("player_id", ((rank - 1) % packing.splits).alias(_SPLIT))
    return panel.join(splits, "player_id").repartitionById(packing.splits, _SPLIT)
