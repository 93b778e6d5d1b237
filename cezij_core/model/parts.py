"""Names of the five parts, and the rule that dates churn."""

from dataclasses import dataclass
from typing import Literal

from cezij_core.errors import CezijError

PARTS = ("active", "activity", "engaged", "engagement", "dropout")
ACTIVE, ACTIVITY, ENGAGED, ENGAGEMENT, DROPOUT = range(5)
AMOUNTS = (ACTIVITY, ENGAGEMENT)  # lognormal; the other three are logistic
INTERCEPT = "intercept"


@dataclass(frozen=True)
class Churn:
    """When a player counts as having left.

    `last_active`: the hazard applies on the row after the first and after each active row. A
    final silence of `silent_days` is churn, and a shorter one is unknown.
    `confirmation`: every row is at risk, and churn falls on the last of the first `silent_days`
    silent days in a row, as in the paper.
    `given`: every row is at risk, and the panel's `dropout` column says who left.
    """

    silent_days: int = 30
    dated: Literal["last_active", "confirmation", "given"] = "last_active"

    def __post_init__(self) -> None:
        if self.dated not in ("last_active", "confirmation", "given"):
            raise CezijError(f"churn is dated 'last_active' or 'confirmation', not {self.dated!r}.")
        if self.silent_days < 1:
            raise CezijError(f"silent_days must be 1 or more, not {self.silent_days}.")
