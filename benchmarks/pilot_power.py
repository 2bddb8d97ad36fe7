"""Is the power that `pilot` forecasts the rate at which simulated studies detect an effect?

    python -m benchmarks.pilot_power

The second table compares the approximate estimate of the uncertainty effect with the sampled one.
"""

import numpy as np

from analysis.parallel import derive_seed, map_parallel
from analysis.pilot.effects import MEASURES, compute_power
from analysis.pilot.prediction import predict_behaviour
from analysis.simulation import BUNDLED
from stimuli.design import Design
from tests.support.pilot_studies import NO_EFFECT, compare_uncertainty_fits, measure_detection_rates

STUDY_COUNT, SAMPLE_SIZES = 400, (15, 50)
POPULATIONS = {
    "no effect": NO_EFFECT,
    "only habit changes": NO_EFFECT._replace(
        repeat_weight=BUNDLED.repeat_weight, trace_weight=BUNDLED.trace_weight
    ),
    "bundled": BUNDLED,
}


def main() -> None:
    print("| Population | People |", " | ".join(f"{m}: forecast, found" for m in MEASURES), "|")
    print("|---|---|---|---|---|")
    for name, agents in POPULATIONS.items():
        predicted = predict_behaviour(Design(), np.array([400, np.inf]), agents, seed=0)
        d = predicted.effects[0] / predicted.effect_sds[0]
        tasks = [(Design(), agents, n, STUDY_COUNT) for n in SAMPLE_SIZES]
        for n, rates in zip(
            SAMPLE_SIZES, map_parallel(measure_detection_rates, tasks, name), strict=True
        ):
            cells = (f"{a:.1%}, {b:.1%} |" for a, b in zip(compute_power(d, n), rates, strict=True))
            print(f"| {name} | {n} |", *cells, flush=True)

    print("\n| Population | People | Quick estimate | Full fit |\n|---|---|---|---|")
    for name in ("no effect", "bundled"):
        for seed, n in enumerate((15, 15, 30, 30, 60)):
            fits = compare_uncertainty_fits(POPULATIONS[name], n, derive_seed(seed, name))
            cells = ("{:.3f} [{:.3f}, {:.3f}] |".format(*fit) for fit in fits)
            print(f"| {name} | {n} |", *cells, flush=True)


if __name__ == "__main__":
    main()
