"""A hierarchical model that is ready to sample, with the labels and units of its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import joblib
import numpy as np
import pandas as pd

from analysis.fit.cache import compute_cache_key
from models.inference.hierarchical_model import Cells, HierarchicalModel
from models.likelihoods.learner import Link


@dataclass(frozen=True)
class ModelSpec:
    """A model to fit. Its weights are reported as `weight / scale + offset`, term by term,
    and then through the term's link if it has one."""

    name: str
    model: HierarchicalModel
    conditions: Sequence[str]
    participants: Sequence[str]
    scale: Sequence[float] | float = 1.0
    offset: Sequence[float] | float = 0.0
    needs_evidence: bool = False  # also estimate the marginal likelihood
    data_digest: str = ""  # of the trial table, for `remove_stale_fits`
    links: Mapping[str, Link] = field(default_factory=dict)
    saved_draws_per_chain: int = 100  # of each participant's weights; all group draws are saved

    def compute_cache_key(self, seed: int) -> str:
        model = self.model
        # As text, because equal objects need not pickle to equal bytes.
        settings = (model.likelihood.__module__, model.terms, model.priors, model.half_cauchy)
        learning = (model.code_digest, self.links, self.saved_draws_per_chain)
        labels = (self.name, list(self.conditions), list(self.participants), self.needs_evidence)
        units = np.concatenate([np.ravel(self.scale), np.ravel(self.offset), model.coding.ravel()])
        data_hashes = [joblib.hash(array) for array in model.data]
        return compute_cache_key(repr((int(seed), settings, learning, labels, data_hashes)), units)


def index_cells(table: pd.DataFrame) -> tuple[Cells, list[str], list[str]]:
    """Return each row's cell, with the names of the time conditions and participants."""
    condition = table["time_condition"].cat.remove_unused_categories().cat
    participant_codes, participants = pd.factorize(table["participant"])
    counts = len(participants), len(condition.categories)
    cells = Cells(participant_codes, condition.codes.to_numpy(), *counts)
    return cells, list(condition.categories), list(participants)
