"""The settings that every model-based analysis takes, and the BMT's defaults."""

from dataclasses import dataclass
from numbers import Integral

import pandas as pd

from analysis.output import Output
from analysis.reading import ROUND_KEYS
from models.bmt import Bmt
from stimuli.errors import InputError

BMT_PARAMETERS = ("prior_mean", "prior_variance", "error_variance")


@dataclass(frozen=True)
class Settings:
    """Settings for a model-based analysis.

    Parameters
    ----------
    bmt
        The Bayesian mean tracker. By default its prior comes from the design, or from the rewards
        if the table has no design.
    seed
        The sampler's seed. The same seed gives the same rows on any number of cores.
    out
        Where finished fits are saved, and reused from. By default nothing is saved.
    """

    bmt: Bmt | None = None
    seed: int = 0
    out: Output | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.bmt, Bmt | None):
            raise InputError(f"`bmt` is {self.bmt!r}; expected a Bmt, such as Bmt(0, 100, 16).")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"`seed` is {self.seed!r}; expected an integer of at least 0.")
        if not isinstance(self.out, Output | None):
            raise InputError(f"`out` is {self.out!r}; expected Output({str(self.out)!r}).")

    def get_bmt(self, trials: pd.DataFrame) -> Bmt:
        return self.bmt or choose_bmt(trials)[0]


def ensure_settings(settings: Settings | None) -> Settings:
    if not isinstance(settings, Settings | None):
        raise InputError(f"`settings` is {settings!r:.60}; expected Settings(...) or None.")
    return settings or Settings()


def choose_bmt(
    trials: pd.DataFrame,
    prior_mean: float | None = None,
    prior_variance: float | None = None,
    error_variance: float | None = None,
) -> tuple[Bmt, dict[str, str]]:
    """Return the BMT, and each parameter's source: "argument", "design", "paper" or "rewards".

    Defaults come from the design, with the paper's error variance. A table with no design takes
    all three from its rewards, so that rescaling them changes no conclusion.
    """
    design = trials.reindex(columns=["design_mean", "design_variance"]).mean()
    if design.notna().all() and design["design_variance"] > 0:
        default_bmt, default_sources = Bmt(*design), ("design", "design", "paper")
    else:
        default_bmt, default_sources = estimate_bmt(trials), ("rewards",) * 3
    values, sources = {}, {}
    arguments = prior_mean, prior_variance, error_variance
    for name, argument, source in zip(BMT_PARAMETERS, arguments, default_sources, strict=True):
        values[name] = float(getattr(default_bmt, name) if argument is None else argument)
        sources[name] = source if argument is None else "argument"
    return Bmt(**values), sources


def estimate_bmt(trials: pd.DataFrame) -> Bmt:
    """Estimate the BMT from the rewards' mean, variance, and pooled variance within an arm."""
    reward = trials["reward"].dropna()
    variance = float(reward.var()) if reward.nunique() > 1 else 1.0
    arms = trials.loc[reward.index].groupby([*ROUND_KEYS, "arm"], observed=True)
    residual_df = len(reward) - arms.ngroups
    residual_squares = ((reward - arms["reward"].transform("mean")) ** 2).sum()
    # The floor keeps the BMT learning where an arm always pays the same.
    within = max(residual_squares / residual_df, variance * 1e-6) if residual_df else variance
    return Bmt(float(reward.mean()) if len(reward) else 0.0, variance, float(within))
