"""Do the intervals for the late rate at a deadline that a pilot left out cover the truth?

    python -m benchmarks.pilot_coverage

Each simulated pilot has 10 people and 80 trials under each deadline of `deadline-sweep`. The truth
is the late rate of 20,000 more people. `pilot` assumes none of these generators' RT distributions;
the bundled agents alone adapt along a curve of the family that it draws from.
"""

from analysis.parallel import map_parallel
from tests.support.pilot_studies import RT_GENERATORS, measure_coverage

PILOT_COUNT = 200


def main() -> None:
    print(
        "| Generator | Deadline (ms) | True late rate | Typical estimate | Cutting unlimited RTs "
        "| Covered | Covered, slowest tenth |\n|---|---|---|---|---|---|---|"
    )
    tasks = [(name, PILOT_COUNT) for name in RT_GENERATORS]
    for name, rows in zip(
        RT_GENERATORS, map_parallel(measure_coverage, tasks, "Piloting"), strict=True
    ):
        for row in rows:
            print(
                "| {} | {deadline_ms} | {truth:.1%} | {estimate:.1%} [{low:.1%}, {high:.1%}] "
                "| {truncated:.1%} | {coverage:.0%} | {slowest_coverage:.0%} |".format(name, **row)
            )


if __name__ == "__main__":
    main()
