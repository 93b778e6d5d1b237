"""Saves a model in MLflow's format: its JSON, a few lines of code and a signature. No pickle."""

import warnings
from importlib.metadata import version
from importlib.resources import as_file, files
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from cezij_core.frames.fitted import Fitted
from cezij_core.frames.rows import OUTCOMES
from cezij_core.frames.scoring import columns_predicted


def save_model(model_json: Path, folder: Path) -> None:
    """Requirements are given, because inferring them loads the model in a second process."""
    code = as_file(files("cezij_core.tracking") / "pyfunc_code.py")  # the package may be a zip
    with code as code_file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example")  # it would be a player's data
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(code_file),
            artifacts={"model": str(model_json)},
            signature=_signature(Fitted.from_json(model_json.read_text(encoding="utf-8"))),
            pip_requirements=[f"{name}=={version(name)}" for name in ("cezij", "mlflow")],
            uv_project_path=model_json.parent,  # or the working folder's lock file is copied in
        )


def _signature(fitted: Fitted) -> ModelSignature:
    """Ids and levels may be of any type, as they may in the fit, which reads them as text."""
    encoding = fitted.encoding
    inputs = {"player_id": ColSpec(AnyType(), "player_id"), "day": ColSpec("long", "day")}
    for name in OUTCOMES:
        is_amount = name in ("activity", "engagement")
        inputs[name] = ColSpec("double" if is_amount else AnyType(), name, required=False)
    for name in encoding.columns:
        inputs.setdefault(name, ColSpec(AnyType() if name in encoding.levels else "double", name))
    outputs = [ColSpec("string", "player_id"), ColSpec("long", "day")]
    outputs += [ColSpec("double", name) for name in columns_predicted(fitted)]
    return ModelSignature(Schema([*inputs.values()]), Schema([*outputs]))
