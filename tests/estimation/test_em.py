from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import cezij_core as cz
from benchmarks.panels import draw, setting_one
from cezij_core.estimation.groups import LocalGroups


@pytest.mark.parametrize("first_shifted", [1, 3])
def test_a_fit_ends_though_new_proposals_shift_its_log_likelihood(monkeypatch, first_shifted):
    truth = setting_one()
    panel = draw(truth, 2)
    plain = cz.fit(panel, **truth.given).summary()
    run_pass, passes = LocalGroups.run_pass, count()

    def shifted(groups, request):
        sums = run_pass(groups, request)
        shift = 1e4 * (next(passes) >= first_shifted)
        return replace(sums, log_likelihood=sums.log_likelihood - shift)

    monkeypatch.setattr(LocalGroups, "run_pass", shifted)
    model = cz.fit(panel, **truth.given)
    assert model.fitted.account.converged
    assert next(passes) < 30
    gaps = (model.summary()["estimate"] - plain["estimate"]) / plain["std_error"]
    assert np.abs(gaps).max() < 0.05
