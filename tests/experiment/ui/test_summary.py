from experiment.storage.run_state import load_run
from experiment.ui.summary import summarise_run


def test_summary_counts_late_trials_and_key_streaks(save_run):
    summary = summarise_run(load_run(save_run(row_count=75, rt_ms=500)))
    assert (summary.status, summary.trial_count, summary.late_rate) == ("unfinished", 75, 1)
    assert (summary.longest_streak, summary.one_key_round_count) == (75, 7)
    assert summary.list_warnings() == [
        "Late on most timed trials.",
        "Most rounds were played on one key.",
    ]
