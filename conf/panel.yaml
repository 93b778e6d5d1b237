# A ready-made panel in place of logs: one row per player and day, with player_id, day, activity
# and the predictors. `cezij fit conf/panel.yaml` reads it where it lies.
output: ../out/panel
panel: {path: ../logs/panel.parquet}
model: {composite: [x1, x2], splits: 5}
holdout: 0
