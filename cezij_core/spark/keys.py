"""The players' pseudo-random keys of `frames.keys`, as Spark computes them."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from cezij_core.frames.keys import KEY_DIGITS


def player_key(seed: int | str) -> Column:
    digest = F.md5(F.concat(F.lit(f"{seed}:"), F.col("player_id").cast("string")))
    return F.conv(F.substring(digest, 1, KEY_DIGITS), 16, 10).cast("long")


def is_held_out(share: float, seed: int) -> Column:
    """A player's side depends on nobody else, so it stays the same as the logs grow."""
    return F.coalesce(player_key(f"holdout:{seed}") < int(share * 16**KEY_DIGITS), F.lit(False))
