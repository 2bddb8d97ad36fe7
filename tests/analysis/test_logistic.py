import numpy as np
import pandas as pd
import pytest
from scipy import special

from analysis.fit import load_fit
from analysis.logistic import choice_logistic
from analysis.output import Output
from analysis.settings import Settings

pytestmark = pytest.mark.usefixtures("one_core")
CHOSEN, TOTAL = np.array([[3, 9, 5], [8, 12, 4]]), np.full((2, 3), 20)


def make_table(chosen, total):
    return pd.DataFrame(
        {"participant": f"p{p}", "round": c + 1, "trial": t + 1, "time_condition": name}
        | {"arm": 1 + (t < chosen[c, p]), "reward": 1.0}
        for c, name in enumerate(["limited", "unlimited"])
        for p in range(chosen.shape[1])
        for t in range(total[c, p])
    )


def test_bayes_factor_matches_monte_carlo_average_over_prior():
    def estimate_evidence(effect_sd, draw_count=2_000_000):
        rng, shape = np.random.default_rng(0), (draw_count, 2, 1)
        mu = rng.normal(0, [[1.5], [effect_sd]], shape)
        theta = rng.normal(mu, np.abs(rng.normal(size=shape)), (draw_count, 2, 3)).cumsum(axis=1)
        return np.exp((CHOSEN * theta + TOTAL * special.log_expit(-theta)).sum(axis=(1, 2))).mean()

    (row,) = choice_logistic(make_table(CHOSEN, TOTAL)).to_dict("records")
    assert row["bf10"] == pytest.approx(estimate_evidence(1) / estimate_evidence(0), rel=0.1)
    assert 0 < row["bf10_error"] < 0.03


def test_choice_logistic_recovers_known_effect():
    rng, total = np.random.default_rng(1), np.full((2, 40), 100)
    log_odds = rng.normal([[-0.5], [0.5]], [[0.6], [0.3]], (2, 40)).cumsum(axis=0)
    table = make_table(rng.binomial(total, special.expit(log_odds)), total)
    (row,) = choice_logistic(table).to_dict("records")
    assert row["low"] < 0.5 < row["high"] < row["low"] + 0.35
    assert row["bf10"] > 1000


def test_imprecise_bayes_factor_is_withheld_without_retry_and_estimate_is_kept(
    tmp_path, monkeypatch
):
    for module in ("fit.scheduling", "logistic"):
        monkeypatch.setattr(f"analysis.{module}.MAX_EVIDENCE_ERROR", 1e-5)
    with pytest.warns(UserWarning, match="Bayes factor .* is withheld"):
        rows = choice_logistic(make_table(CHOSEN, TOTAL), Settings(out=Output(tmp_path)))
    assert rows["estimate"].notna().tolist() == [True] and rows["bf10"].isna().all()
    assert load_fit(tmp_path / "fits" / "choice_logistic_1.nc").tree.attrs["attempts"] == 1
