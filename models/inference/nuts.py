"""Run nutpie's NUTS and return the raw draws."""

from typing import Any

import numpy as np
import nutpie
import pyarrow

from models.inference.retry_policy import SamplerConfig


class InitialisationError(RuntimeError):
    """The sampler found no initial point with a finite log density and gradient."""


def sample_nuts(
    compiled: Any, config: SamplerConfig, seed: int, chain_count: int = 1
) -> dict[str, np.ndarray]:
    """Return each variable as (chains, draws, size), with `diverging` and `n_steps`."""
    # On Ctrl-C a blocking call returns a truncated trace with no error, whereas `wait` raises.
    sampler = nutpie.sample(
        compiled,
        tune=config.tune,
        draws=config.draws,
        chains=chain_count,
        cores=1,
        seed=seed,
        target_accept=config.target_accept,
        maxdepth=config.max_depth,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,
    )
    try:
        draws, statistics = sampler.wait().get_arrow_trace()
    except BaseException as error:
        sampler.cancel()
        if "initialization points failed" in str(error):  # nutpie raises a plain RuntimeError
            raise InitialisationError(str(error)) from error
        raise
    return {name: _read_column(draws, name, config) for name in draws[0].column_names} | {
        name: _read_column(statistics, name, config)[..., 0] for name in ("diverging", "n_steps")
    }


def _read_column(chains: list, name: str, config: SamplerConfig) -> np.ndarray:
    columns = [pyarrow.array(chain.column(name)).slice(config.tune) for chain in chains]
    flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
    return np.stack([column.to_numpy(False).reshape(config.draws, -1) for column in flat])
