"""`timed-bandit go-signal`: redraw the paper's figures, or fit the model to two-choice data."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from stimuli.errors import InputError
from timed_bandit import options

MAX_LIST_LENGTH = 20
_parse_delay_s = options.make_float_parser(0, 120)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    summary = "draw the four figures of Masís et al., with their numbers as CSV"
    figures = actions.add_parser("figures", help=summary, description=summary)
    snr = options.make_float_parser(1e-6, 1000)
    add = figures.add_argument
    add("--snr", type=snr, metavar="X", help="drift²/variance a second in Figs. 1-2 (default: 1)")
    add(
        "--snrs",
        type=_make_list_parser(snr),
        metavar="X,...",
        help="in Fig. 3 (default: 0.0001 to 30)",
    )
    add(
        "--start-snr",
        type=options.make_float_parser(1e-6, 10),
        metavar="X",
        help="in Fig. 4 (default: 0.01)",
    )
    add(
        "--lambdas",
        type=_make_list_parser(options.make_float_parser(0, 1e9)),
        metavar="X,...",
        help="reward priorities (default: 0,0.01,0.03,0.1,0.3,1,10)",
    )
    add(
        "--t0-s",
        type=options.make_float_parser(0.01, 10),
        metavar="X",
        help="non-decision time (default: 0.2)",
    )
    add(
        "--rsi-s", type=_parse_delay_s, metavar="X", help="response to next stimulus (default: 4.8)"
    )

    summary = "fit the model and its rivals to each participant and condition"
    fit = actions.add_parser("fit", help=summary, description=summary)
    add = fit.add_argument
    add("file", type=Path, help="a table of participant, correct, rt_s and condition")
    add(
        "--rsi-s", type=_parse_delay_s, required=True, metavar="X", help="response to next stimulus"
    )
    add(
        "--min-rt-s",
        type=_parse_delay_s,
        default=0.0,
        metavar="X",
        help="faster trials were removed",
    )
    add(
        "--max-rt-s",
        type=_parse_delay_s,
        default=math.inf,
        metavar="X",
        help="slower ones were removed",
    )
    add("--deadline-s", type=_parse_delay_s, metavar="X", help="the response deadline, if any")
    options.add_table_arguments(fit)

    for action in (figures, fit):
        action.add_argument(
            "--error-rsi-s",
            type=_parse_delay_s,
            metavar="X",
            help="the RSI after an error, if it differs",
        )
        options.add_output_argument(action)
        options.add_seed_argument(action)
        options.add_jobs_arguments(action)


def _make_list_parser(parse_item: Callable[[str], float]) -> Callable[[str], tuple[float, ...]]:
    def parse_list(text: str) -> tuple[float, ...]:
        values = tuple(sorted({parse_item(part) for part in text.split(",")}))
        if len(values) > MAX_LIST_LENGTH:
            raise argparse.ArgumentTypeError(f"give at most {MAX_LIST_LENGTH} values")
        return values

    return parse_list


def run(args: argparse.Namespace) -> None:
    (_run_figures if args.action == "figures" else _run_fit)(args)
    print(f"Wrote {args.out / 'report.html'}")


def _drop_none(**values: object) -> dict:
    return {name: value for name, value in values.items() if value is not None}


def _run_figures(args: argparse.Namespace) -> None:
    from analysis.go_signal.paper_simulations import PaperConfig
    from analysis.go_signal.report.paper import CSV_NAMES, build_sections
    from analysis.output import Output
    from analysis.parallel import workers
    from analysis.report.html import write_page
    from models.go_signal.learning import LearningRule
    from models.go_signal.update import Delays

    config = PaperConfig(
        delays=Delays(**_drop_none(t0_s=args.t0_s, rsi_s=args.rsi_s, error_rsi_s=args.error_rsi_s)),
        learning_rule=LearningRule(**_drop_none(start_snr=args.start_snr)),
        seed=args.seed,
        **_drop_none(snr=args.snr, snrs=args.snrs, priorities=args.lambdas),
    )
    subtitle = (
        f"Simulated, after Masís, Melnikoff, Barrett and Cohen, with seed {args.seed}. Delays: "
        f"{config.delays.after_correct_s:g} s after a correct choice and "
        f"{config.delays.after_error_s:g} s after an error, non-decision time included."
    )
    names = ("report.html", "figures", *CSV_NAMES)
    with Output(args.out, "go-signal-figures", names) as output, workers(args.jobs, args.scheduler):
        output.clear()
        write_page(output, "When to choose", build_sections(config), subtitle=subtitle)


def _run_fit(args: argparse.Namespace) -> None:
    from analysis.go_signal import fitting
    from analysis.go_signal.report.fits import build_sections
    from analysis.go_signal.two_choice import read_two_choice
    from analysis.output import Output
    from analysis.parallel import workers
    from analysis.reading import ReadOptions
    from analysis.report.html import write_page
    from models.go_signal.decision_models import RtWindow
    from models.go_signal.likelihood import Grid

    # Trials removed above a --max-rt-s below the deadline include every timeout.
    is_censored = args.deadline_s is not None and args.deadline_s <= args.max_rt_s
    window = RtWindow(args.min_rt_s, args.deadline_s if is_censored else args.max_rt_s, is_censored)
    if window.min_s >= window.max_s:
        name = "--deadline-s" if is_censored else "--max-rt-s"
        raise InputError(f"--min-rt-s ({window.min_s:g}) must be below {name} ({window.max_s:g}).")
    grid = Grid(args.rsi_s, args.rsi_s if args.error_rsi_s is None else args.error_rsi_s)
    names = ("report.html", "fits.csv", "figures", "tables", "fits")
    with Output(args.out, "go-signal-fit", names) as output, workers(args.jobs, args.scheduler):
        data = read_two_choice(args.file, ReadOptions(**options.get_read_options(args)), window)
        cells, withheld = fitting.split_cells(data.trials, window)
        output.clear()
        table = fitting.get_likelihood_table(grid, args.seed, output)
        sections = build_sections(data, fitting.fit_cells(cells, table, args.seed), withheld, table)
        comparison, estimates, _, performance, data_section = sections
        findings = [(x.title, text) for x in (comparison, data_section) for text in x.findings]
        write_page(
            output,
            "Go-signal fits",
            sections,
            subtitle=f"{args.file.name}, seed {args.seed}",
            banners=["These data are simulated."] if data.is_simulated else [],
            findings=findings + [(x.title, x.findings[0]) for x in (estimates, performance)],
        )
    print(*(text for _, text in findings), sep="\n")
