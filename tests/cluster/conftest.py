"""The long checks run what `make dist` built, never the checkout."""

import pytest
import yaml

from tests.cluster.harness import DIST, Installation


@pytest.fixture(scope="session")
def wheel():
    return next(DIST.glob("cezij-*.whl"))


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("from-wheel"), wheel)


@pytest.fixture(scope="session")
def game(installed, tmp_path_factory):
    """A small simulated game, with the results of an undisturbed local run in `out`."""
    folder = tmp_path_factory.mktemp("game")
    installed.start(["cezij", "simulate", ".", "--players", "1200"], folder).finish()
    config = yaml.safe_load((folder / "config.yaml").read_text())
    predictors = ["weekend", "timesince", "variant"]
    config["model"] = {"predictors": predictors, "composite": ["weekend"], "splits": 6}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    installed.start(["cezij", "run", "config.yaml"], folder).finish()
    return folder
