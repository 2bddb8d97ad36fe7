"""Measure the error and interval coverage of the go-signal fit on simulated participants."""

import argparse
import functools

import pandas as pd

from analysis.go_signal import fitting
from analysis.parallel import workers
from models.go_signal.likelihood import Grid
from tests.support.go_signal import recover_parameters

LONG_RSI, SHORT_RSI = Grid(4.8, 4.8), Grid(1.0, 2.0)
# Each case: the RSIs, the ranges of SNR and λ, the contaminant rate, and further arguments.
CASES: dict[str, tuple] = {
    "Near chance": (LONG_RSI, (0.001, 0.01), (0.01, 0.05), 0.0, {}),
    "Low SNR": (SHORT_RSI, (0.02, 0.3), (0.01, 3), 0.0, {}),
    "Middle SNR": (LONG_RSI, (0.05, 1), (0.01, 1), 0.0, {}),
    "Middle SNR, 2% contaminants": (LONG_RSI, (0.05, 1), (0.01, 1), 0.02, {}),
    "High SNR": (SHORT_RSI, (0.5, 10), (0.1, 10), 0.0, {}),
    "Deadline of 1.5 s": (SHORT_RSI, (0.5, 3), (0.1, 10), 0.0, {"deadline_s": 1.5}),
    "Near chance, 200 trials": (LONG_RSI, (0.001, 0.01), (0.01, 0.05), 0.0, {"trial_count": 200}),
}


def format_recovery(fits: pd.DataFrame, name: str) -> str:
    """Format the median error in `name`, and the coverage of its intervals with its SE."""
    truth = fits[f"true_{name}"]
    is_covered = truth.between(fits[f"{name}_low"], fits[f"{name}_high"])
    is_covered = is_covered[fits[f"{name}_low"].notna()].astype(float)
    error = (fits[name] / truth - 1).abs().median()
    if len(is_covered) < 2:
        return f"{error:.0%} (withheld)"
    return f"{error:.0%} ({100 * is_covered.mean():.0f} ± {100 * is_covered.sem():.0f}%)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), metavar="INDEX")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    print("Median error, and in brackets the coverage of 95% intervals with its standard error.\n")
    print("| Case | SNR | λ | t0 | Intervals withheld | λ identified |\n|-|-|-|-|-|-|")
    get_table = functools.cache(fitting.get_likelihood_table)
    with workers(args.jobs):
        for seed in args.cases:
            case, (grid, snrs, priorities, rate, arguments) = list(CASES.items())[seed]
            fits = recover_parameters(
                get_table(grid),
                snrs,
                priorities,
                rate,
                args.people,
                seed,
                names=["go_signal"],
                **arguments,
            )
            cells = [format_recovery(fits, name) for name in ("snr", "lambda", "t0_s")]
            shares = fits["snr_low"].isna().mean(), fits["lambda_identified"].mean()
            print(f"| {' | '.join([case, *cells, *(f'{x:.0%}' for x in shares)])} |", flush=True)


if __name__ == "__main__":
    main()
