"""Segments across a cluster: one task clusters a bounded sample, and all assign and add up."""

from pyspark.sql import DataFrame

from cezij_core.frames.batches import joined
from cezij_core.frames.segments import (
    NOBODY,
    SAMPLED_PLAYERS,
    ProfileSums,
    Segments,
    assign,
    cluster,
    describe,
    sample_seed,
)
from cezij_core.frames.traits import Traits
from cezij_core.spark.keys import player_key
from cezij_core.spark.players import map_players, only, sum_partitions
from cezij_core.spark.transfer import map_pieces


def segment_frame(
    panel: DataFrame, players: DataFrame, traits: Traits, count: int | None, seed: int
) -> Segments:
    curves = players.select("player_id", "p_alive", "churn_curve")
    sample = (
        curves.where("p_alive > 0").orderBy(player_key(sample_seed(seed))).limit(SAMPLED_PLAYERS)
    )
    found = sum_partitions(
        sample.coalesce(1), lambda pieces: (cluster(whole, seed, count) for whole in joined(pieces))
    )
    centres, candidates = found or NOBODY

    facts = map_players(
        only(panel, traits.columns), traits, "player_id string, traits array<double>"
    )
    both = curves.join(facts, "player_id")
    sums = sum_partitions(both, lambda pieces: (ProfileSums.of(centres, piece) for piece in pieces))
    assert sums is not None
    assigned = map_pieces(
        curves,
        lambda pieces: (assign(centres, piece) for piece in pieces),
        "player_id string, segment int",
    )
    return describe(assigned, sums, traits.names, candidates)
