"""`cezij compile`: fill the kernels' cache, by analysing a tiny game."""

from cezij_core.api.model import Model
from cezij_core.frames.fit.local import fit_panel
from cezij_core.frames.fit.recipe import Recipe
from cezij_core.simulation.game import Game
from cezij_core.simulation.players import simulate_panel


def run() -> None:
    panel = simulate_panel(Game(players=200, days=35))
    model = Model(fit_panel(panel, Recipe(predictors=["weekend", "timesince"]), cores=1))
    model.predict(panel)
    model.forecast(panel, days=2)
