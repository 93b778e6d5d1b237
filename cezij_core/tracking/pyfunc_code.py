"""The code that MLflow stores with a model, and runs to load it."""

from pathlib import Path

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from cezij_core.api.predict import predict
from cezij_core.frames.fitted import Fitted


class CezijModel(PythonModel):
    """Scores a panel of whole players: each row from that player's earlier rows."""

    def load_context(self, context: PythonModelContext) -> None:
        self.fitted = Fitted.from_json(Path(context.artifacts["model"]).read_text(encoding="utf-8"))

    # MLflow would read type hints as a second signature, and warn that it cannot check them.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        return predict(self.fitted, model_input).astype({"player_id": str})


set_model(CezijModel())
