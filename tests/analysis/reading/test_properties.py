from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from analysis.reading import (
    ROUND_KEYS,
    get_round_starts,
    read_study,
    read_trials,
)
from stimuli.errors import InputError
from tests.support.trial_frames import (
    KEYS,
    OUTCOMES,
    assert_same_trials,
    make_frame,
    set_cells,
)

SEEDS = st.integers(0, 1000)
CORRUPTIONS = ["", "x", "None", "-99", "-1", "0", "1", "2", "3", "7", "44", "999", "9999", "1.5"]
CORRUPTIONS += ['"', '"a', "a,b", "#REF!", "S02", "SO1", "limited", "limted"]


@given(seed=SEEDS, data=st.data())
def test_any_way_of_saving_gives_the_same_trial_table(tmp_path_factory, seed, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    frame = make_frame(seed)
    missed_rows = frame.sample(5, random_state=seed).index
    expected = read_trials(set_cells(frame, missed_rows, arm=None))
    code = draw(None, "None", "null", "NA", -99)
    frame = set_cells(frame, missed_rows, arm=code, reward=draw(code, 0), rt_ms=code)
    if draw(False, True):
        frame = frame.assign(session=(frame["round"] + 1) // 2, round=(frame["round"] - 1) % 2 + 1)
    frame["trial"] = draw(frame["trial"], frame["trial"] - 1, frame.index % 24 + 1)
    frame = draw(frame, frame.sample(frac=1, random_state=seed), frame.drop(columns="trial"))
    columns = draw({}, {"arm": "Choice", "round": "block", "participant": "subject id"})
    directory = tmp_path_factory.mktemp("study")
    is_split, is_uppercase = draw(False, True), draw(False, True)
    delimiter, decimal = draw((",", "."), (";", ","), ("\t", "."), ("xlsx", ""))
    encoding, title = draw("utf-8", "utf-8-sig", "utf-16"), draw("", "Study 2, May\n\n")
    for name, rows in frame.groupby("participant") if is_split else [("all", frame)]:
        rows = rows.rename(columns=columns).rename(columns=str.upper if is_uppercase else str)
        if delimiter == "xlsx":
            rows.to_excel(directory / f"{name}.xlsx", index=False)
        else:
            text = rows.map(lambda x: str(x).replace(".", decimal), na_action="ignore")
            text = title + text.to_csv(sep=delimiter, index=draw(False, True))
            (directory / f"{name}.csv").write_text(text, encoding)
    assert_same_trials(read_trials(directory, columns, missing=-99), expected)


@settings(max_examples=150, phases=[Phase.generate])  # the examples are minimal already
@given(
    seed=SEEDS,
    row=st.integers(0, 95),
    column=st.integers(0, 6),
    cell=st.sampled_from(CORRUPTIONS),
    has_trial=st.booleans(),
)
def test_one_corrupted_cell_changes_only_its_trial_or_is_refused(
    tmp_path_factory, seed, row, column, cell, has_trial
):
    frame = make_frame(seed).drop(columns=[] if has_trial else "trial").rename_axis("row_id")
    clean = read_trials(frame.reset_index()).set_index("row_id")
    lines = [line.split(",") for line in frame.to_csv(lineterminator="\n").splitlines()]
    lines[row + 1][1 + column % frame.shape[1]] = cell
    path = tmp_path_factory.getbasetemp() / "corrupted.csv"
    path.write_text("".join(",".join(line) + "\n" for line in lines))
    try:
        study = read_study(path)
    except InputError as error:
        assert "corrupted.csv, line" in str(error)
        return
    trials = study.trials.set_index("row_id").sort_index()
    assert study.account["rows"].sum() == len(frame)
    assert set(trials["participant"]) == set(clean["participant"])
    assert trials["time_condition"].dtype == clean["time_condition"].dtype
    assert trials["arm"].dtype == clean["arm"].dtype
    assert get_round_starts(study.trials).sum() == 16
    # Without trial numbers, a row that moves to the adjacent round renumbers that round.
    names = [*(KEYS if has_trial else ROUND_KEYS), *OUTCOMES]
    others = [x[names].drop(row, errors="ignore").to_numpy().tolist() for x in (trials, clean)]
    assert others[0] == others[1]
