"""Predictions for each row of a batch of whole players, as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cezij_core.frames.fitted import Fitted
from cezij_core.frames.rows import OUTCOMES, read_rows
from cezij_core.model.parts import ACTIVE, ACTIVITY, DROPOUT, ENGAGED, ENGAGEMENT
from cezij_core.model.rows import Rows
from cezij_core.prediction.amounts import limited_mean
from cezij_core.prediction.filtering import RowPredictions, predict_rows

KEYS = ("player_id", "date", "day")
_PART_NEEDED = {
    "p_active": ACTIVE,
    "p_engaged": ENGAGED,
    "p_left": DROPOUT,
    "hazard": DROPOUT,
    "expected_activity": ACTIVITY,
    "expected_engagement": ENGAGEMENT,
}


def columns_read(fitted: Fitted) -> list[str]:
    """Those that predictions use if the panel has them."""
    return list(dict.fromkeys([*KEYS, *OUTCOMES, *fitted.encoding.columns]))


def columns_predicted(fitted: Fitted) -> list[str]:
    return [name for name, part in _PART_NEEDED.items() if fitted.parameters.parts[part]]


def filter_rows(fitted: Fitted, rows: Rows) -> RowPredictions:
    return predict_rows(rows, fitted.parameters, fitted.churn, fitted.conditions_on_first_day)


def predict_batch(fitted: Fitted, kept: Sequence[str], batch: pd.DataFrame) -> pd.DataFrame:
    """Return the columns `kept` and the predictions, in the batch's own order and index.

    Where the model lacks an indicator's part, what follows from it is conditional on the event.
    """
    panel = read_rows(batch, fitted.encoding)
    predicted, parts = filter_rows(fitted, panel.rows), fitted.parameters.parts
    p_active = predicted.p_active if parts[ACTIVE] else np.ones(len(batch))
    p_engaged = p_active * predicted.p_engaged_if_active if parts[ENGAGED] else p_active
    values = {
        "p_active": p_active,
        "p_engaged": p_engaged,
        "p_left": predicted.p_left,
        "hazard": predicted.hazard,
    }
    for name, part, chance, law in (
        ("expected_activity", ACTIVITY, p_active, predicted.log_activity),
        ("expected_engagement", ENGAGEMENT, p_engaged, predicted.log_engagement),
    ):
        if parts[part]:
            values[name] = chance * limited_mean(law, fitted.ceilings[part])
    back = np.argsort(panel.order)
    return batch[list(kept)].assign(
        **{name: values[name][back] for name in columns_predicted(fitted)}
    )
