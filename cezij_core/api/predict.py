"""Dynamic predictions, from a pandas or a Spark panel."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from cezij_core.frames.batches import player_batches
from cezij_core.frames.fitted import Fitted
from cezij_core.frames.rows import require_columns
from cezij_core.frames.scoring import KEYS, columns_predicted, columns_read, predict_batch


def predict(fitted: Fitted, panel: Any, keep: Sequence[str] = ()) -> Any:
    """Predict each row from that player's earlier rows alone.

    The result is a frame of the panel's kind with `player_id`, `day`, any `date`, the panel's
    columns `keep`, and those of `p_active`, `p_engaged`, `p_left`, `hazard`, `expected_activity`
    and `expected_engagement` that the model has parts for. A pandas result has the panel's order
    and index. A Spark result is lazy.
    """
    require_columns(panel.columns)
    fitted.encoding.design(pd.DataFrame(columns=list(panel.columns)))  # names absent predictors
    kept = [name for name in panel.columns if name in (*KEYS, *keep)]
    read = [name for name in panel.columns if name in (*columns_read(fitted), *keep)]
    score = partial(predict_batch, fitted, kept)
    if not isinstance(panel, pd.DataFrame):
        from cezij_core.spark.scoring import with_numbers

        return with_numbers(panel, read, score, kept, columns_predicted(fitted))
    numbered = pd.DataFrame({name: panel[name].array for name in read}, copy=False)
    batches = Parallel(n_jobs=-1, prefer="threads")(map(delayed(score), player_batches(numbered)))
    return pd.concat(batches).sort_index().set_axis(panel.index)
