"""Simulated participants, who play through the same schedule, scoring and log code as people."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from analysis.parallel import derive_seed, map_parallel
from experiment.record import create_record, write_record
from experiment.schedule import Round, Schedule, make_schedule
from experiment.storage.trial_log import COLUMNS, TrialRow, compute_log_payout, make_row, write_log
from models.bmt import Bmt
from models.population import Agents, Population, RoundBatch, draw_waits_s
from stimuli.design import Design
from stimuli.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

BUNDLED = Population()
MAX_TRIALS = 20_000_000
_LOGS_PER_TASK = 200  # writing these takes about as long as starting a worker


def get_population(name: str) -> Agents:
    """Return the bundled population of `softmax` or `go-signal` agents."""
    if name == "go-signal":
        from models.agents.go_signal import GoSignalAgents

        return GoSignalAgents()
    if name != "softmax":
        raise InputError(f"There is no agent called {name}. Choose softmax or go-signal.")
    return BUNDLED


def make_round_batch(design: Design, rewards: np.ndarray, traits: np.ndarray) -> RoundBatch:
    scale = compute_reward_scale(design)
    return RoundBatch(rewards, traits, make_design_bmt(design), scale, design.feedback_ms)


def make_design_bmt(design: Design) -> Bmt:
    # Noiseless payoffs have a variance of 0, and a BMT with that prior would never learn.
    fallback_variance = Bmt().prior_variance * compute_reward_scale(design) ** 2
    return Bmt(design.mean, design.variance or fallback_variance)


def compute_reward_scale(design: Design) -> float:
    """Return the SD of the design's rewards, relative to the published design's."""
    return _compute_reward_sd(design) / _compute_reward_sd(Design()) or 1.0


def _compute_reward_sd(design: Design) -> float:
    between_arms = np.mean([np.var(payoff.means) for payoff in design.payoffs.values()])
    return float(np.sqrt(design.variance + between_arms))


def simulate_responses(
    schedule: Schedule, seed: int, population: Agents = BUNDLED
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return one new agent's arms (from 0) and RTs in ms, for each of `schedule.rounds`."""
    design, rng = schedule.design, np.random.default_rng(seed)
    traits, conditions = (
        population.draw_traits(1, design.deadlines_ms, rng)[0],
        [*design.deadlines_ms],
    )

    def simulate_phase(rounds: Sequence[Round]) -> list[tuple[np.ndarray, np.ndarray]]:
        if not rounds:
            return []
        rewards = np.array([round_.rewards for round_ in rounds])
        indices = [conditions.index(round_.time_condition) for round_ in rounds]
        batch = make_round_batch(design, rewards, traits[indices])
        return list(zip(*population.simulate_responses(batch, rng), strict=True))

    return simulate_phase(schedule.practice) + simulate_phase(schedule.main)


def simulate_trials(
    design: Design, n: int, seed: int = 0, population: Agents = BUNDLED
) -> "pd.DataFrame":
    """Simulate a study in memory.

    Parameters
    ----------
    design
        The design, as from `load_design`.
    n
        The number of participants, who are named `sim001` onwards.
    seed
        Determines each participant, independently of `n`.
    population
        The agents: by default the bundled population; `KnownWeights` for a recovery test.

    Returns
    -------
    The trial table of the logs that `timed-bandit simulate` would write.
    """
    import pandas as pd  # deferred: writing logs needs neither import

    from analysis.reading import as_trials

    def generate_frames() -> Iterator[pd.DataFrame]:
        for start in range(0, n, 50):
            numbers = range(1, n + 1)[start : start + 50]
            rows = [row for k in numbers for row in _simulate_run(design, k, seed, population)[1]]
            yield pd.DataFrame(rows, columns=COLUMNS)

    _check_size(design, n)
    return as_trials(pd.concat(generate_frames(), ignore_index=True))


def write_logs(
    design: Design, n: int, directory: str | Path, seed: int = 0, population: Agents = BUNDLED
) -> list[Path]:
    """Write a log and a record for each of `n` participants. No file is ever overwritten."""
    _check_size(design, n)
    directory, numbers = Path(directory), range(1, n + 1)
    paths = [directory / f"{_format_id(number)}.csv" for number in numbers]
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file. Choose a directory for the logs.")
    for path in (file for csv in paths for file in (csv, csv.with_suffix(".json"))):
        if path.exists():
            raise InputError(f"{path} exists, and is never overwritten. Choose a new directory.")
    directory.mkdir(parents=True, exist_ok=True)
    batches = (numbers[start : start + _LOGS_PER_TASK] for start in range(0, n, _LOGS_PER_TASK))
    tasks = [(design, batch, directory.resolve(), seed, population) for batch in batches]
    list(map_parallel(_write_runs, tasks, "Simulating"))
    return paths


def _format_id(number: int) -> str:
    return f"sim{number:03d}"


def _check_size(design: Design, n: int) -> None:
    limit = MAX_TRIALS // (design.n_rounds * design.trials_per_round)
    if not 1 <= n <= limit:
        raise InputError(f"Cannot simulate {n:,} participants of this design. Give 1 to {limit:,}.")


def _simulate_run(
    design: Design, number: int, seed: int, agents: Agents
) -> tuple[Schedule, list[TrialRow]]:
    schedule = make_schedule(design, derive_seed(seed, "schedule", number))
    responses = simulate_responses(schedule, derive_seed(seed, "agent", number), agents)
    intro_s, pause_s = draw_waits_s(1, np.random.default_rng(derive_seed(seed, "waits", number)))
    name, rows, onset_ms = _format_id(number), [], 1000 * float(intro_s[0])
    for round_, (arms, rts_ms) in zip(schedule.rounds, responses, strict=True):
        for trial, (arm, rt_ms) in enumerate(zip(arms.tolist(), rts_ms.tolist(), strict=True)):
            key = round_.get_key_index(arm)
            rows.append(make_row(name, "simulated", design, round_, trial, key, onset_ms, rt_ms))
            onset_ms += rt_ms + design.feedback_ms
        onset_ms += 1000 * float(pause_s[0])
    return schedule, rows


def _write_runs(design: Design, numbers: range, directory: Path, seed: int, agents: Agents) -> None:
    for number in numbers:
        schedule, rows = _simulate_run(design, number, seed, agents)
        path = directory / f"{_format_id(number)}.csv"
        write_log(path, rows)
        record = create_record(path.stem, "simulated", schedule)
        record.status, record.intro_done = "completed", True
        record.payment = asdict(compute_log_payout(schedule, rows))
        record.simulation = {"agent": type(agents).__name__, "seed": seed, "number": number}
        write_record(path.with_suffix(".json"), record, sync=False)
