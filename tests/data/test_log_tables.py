import gzip
import io

import duckdb
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Discrete

from rdf_gym import Trajectories

CLEAN = """\
patient_id,stay_id,hour,map,lactate,treatment,reward_pressure,reward_comfort,terminated
7734,9,0,62.5,1.9,fluids,0.5,-1.25,0
7734,9,1,70,1.8,wait,1.5,0,0
7734,9,2,74,1.1,wait,1200.5,0,1
8845,10,0,58.5,4.25,pressor,0.25,-2.5,0
8845,10,1,65,3.5,café,0.5,-2.5,0
8845,10,2,72.5,2.5,,,,0
7734,11,0,80.5,1,wait,1,0,0
7734,11,1,69.5,1.25,fluids,0.5,-1,0
"""
HEADER, *LINES = CLEAN.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BINS = {"map": [65, 70], "lactate": 1.9}
SECRETS = ("7734", "8845", "62.5", "58.5", "Smith")


def frame():
    return pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture
def read(tmp_path):
    def run(text, saved_as="utf-8", **options):
        (tmp_path / "logs.csv").write_bytes(text.encode(saved_as))
        return Trajectories.from_table(tmp_path / "logs.csv", **{"bins": BINS} | options)

    return run


def assert_clean(logs):
    assert (logs.episode.tolist(), logs.patient.tolist()) == ([0, 0, 0, 1, 1, 2], [0, 0, 0, 1, 1, 0])
    assert logs.observation.tolist() == [1, 4, 4, 1, 3, 4]
    assert logs.next_observation.tolist() == [4, 4, 4, 3, 5, 2]
    assert logs.state_names[3] == "65 ≤ map < 70, lactate ≥ 1.9"
    assert (logs.action.tolist(), logs.action_names) == (
        [1, 3, 3, 2, 0, 3],
        ("café", "fluids", "pressor", "wait"),
    )
    assert logs.reward_bases.T.tolist() == [[0.5, 1.5, 1200.5, 0.25, 0.5, 1], [-1.25, 0, 0, -2.5, -2.5, 0]]
    assert [name.lower() for name in logs.reward_names] == ["pressure", "comfort"]
    assert logs.terminated.tolist() == [False, False, True, False, False, False]


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "other headers": HEADER.upper().replace("_", " ") + "".join(LINES),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,,,,,,\n  \n"),
    "title": "Treatment, by hour, of 2,5 wards\n\n" + CLEAN,
    "title of two lines": '"Ward 3\nhourly"\n"Draft\n' + CLEAN,
    "everything": '\ufeffsep=;\n"Ward 3, 2024";;;\n;;;\n' + EUROPEAN.replace("\n", "\r\n\r\n"),
    "out of order": HEADER + "".join(LINES[index] for index in (7, 2, 4, 0, 6, 5, 1, 3)),
    "padded": CLEAN.replace(",", " , "),
    "words for flags": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",Yes\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("-", "−"),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(read, name):
    assert_clean(read(SAVED[name]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_and_can_be_read(read, refused, encoding):
    with refused("not utf-8", SECRETS):
        read(CLEAN, encoding)
    assert_clean(read(CLEAN, encoding, encoding=encoding))


def test_frames_parquet_and_gzip_read_alike(tmp_path):
    table = frame().astype(
        {"lactate": "float32", "terminated": bool, "treatment": "category", "hour": "Int8"}
    )
    duckdb.from_df(table).write_parquet(str(tmp_path / "logs.parquet"))
    (tmp_path / "logs.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    timed = frame().assign(hour=pd.Timestamp("2024-01-31 22:00") + pd.to_timedelta(4 * frame().hour, "h"))
    sources = [table.set_index(["stay_id", "hour"]), timed[::-1], timed.astype(str), *tmp_path.iterdir()]
    for source in sources:
        assert_clean(Trajectories.from_table(source, bins=BINS))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("".join(LINES), "no header"),
        ("".join(LINES).replace("fluids", "treatment"), "may be a row of data"),
        (HEADER, "no rows"),
        (CLEAN.replace("treatment", "drug"), "no action column .* 'drug'"),
        (CLEAN.replace("lactate", "acid"), "no column 'lactate'"),
        (CLEAN.replace("hour", "when"), "no step column"),
        (CLEAN.replace("reward_comfort", "MAP"), "2 columns named 'map'"),
        (CLEAN.replace("terminated", "done"), "terminated='done'"),
        (CLEAN.replace(LINES[1], ""), "row 3: step 1 of its episode is missing"),
        (CLEAN + LINES[0], "row 10: its episode has this step twice"),
        ("Title\n\n" + CLEAN.replace("58.5", "Smith"), "column 'map', row 7: .* not a number"),
        ("Title\n" + CLEAN.replace("58.5", "58,5"), "row 6 has more cells"),
        (CLEAN.replace("58.5", '"58.5'), "quotation mark"),
        (CLEAN.replace("1200.5", '"1,200"'), "column 'reward_pressure', row 4: .* decimal="),
        (EUROPEAN.replace("1200,5", "1.200"), "column 'reward_pressure', row 4"),
        (CLEAN.replace("pressor", "N/A"), "column 'treatment', row 5: the cell is empty"),
        (CLEAN.replace("pressor", "Wait."), "differ only in case"),
        (CLEAN.replace("8845,10,1", "8845,,1"), "column 'stay_id', row 6"),
        (CLEAN.replace("8845,10,1", "7734,10,1"), "two patients"),
        (CLEAN.replace("-1.25,0", "-1.25,1"), "row 2: the episode has terminated"),
        (CLEAN.replace("-1.25,0", "-1.25,Smith"), "true or false"),
    ],
    ids=lambda value: value[-25:],
)
def test_faults_are_named_without_their_cells(read, refused, text, cause):
    with refused(cause, SECRETS):
        read(text)


def test_measurements_stay_a_box_whose_bounds_say_nothing_of_the_data(read):
    logs = read(CLEAN, bins=None, observation=["map", "lactate"])
    assert (logs.observation[0].tolist(), logs.next_observation[0].tolist()) == ([62.5, 1.9], [70, 1.8])
    assert (logs.observation_names, logs.state_names) == (("map", "lactate"), None)
    assert logs.observation_space.contains(np.array([-1e30, 1e30]))


def test_stays_numbered_within_each_patient_are_told_apart_by_two_columns():
    table = frame().replace({"stay_id": {9: 1, 10: 1, 11: 2}})
    assert_clean(Trajectories.from_table(table, bins=BINS, episode=["stay_id", "patient_id"]))


def test_an_action_never_logged_stays_in_the_space(read, refused):
    logs = read(CLEAN, action_names=["Wait", "surgery", "fluids", "pressor", "café"])
    assert (logs.action.tolist(), logs.action_space) == ([2, 0, 0, 3, 4, 0], Discrete(5))
    with refused("row 5 .* not among action_names", ["pressor"]):
        read(CLEAN, action_names=["wait", "fluids"])


def test_the_next_rows_action_can_answer_a_state(read):
    logs = read(CLEAN.replace(",,,,", ",wait,,,"), action_row="next")
    assert [logs.action_names[action] for action in logs.action] == ["wait", "wait", "café", "wait", "fluids"]
    assert logs.terminated.tolist() == [False, True, False, False, False]


def steps(**changes):
    table = {"episode": [5, 5, 5], "state": [0, 2, 1], "action": [0, 1, 0], "next_state": [2, 1, 3]}
    return pd.DataFrame(table | {"reward_10": 1.0, "reward_2": 2.0} | changes)


def test_a_table_with_successors_keeps_its_last_row():
    logs = Trajectories.from_table(steps(), action_space=Discrete(3))
    assert (logs.next_observation.tolist(), logs.reward_bases[0].tolist()) == ([2, 1, 3], [2, 1])
    assert (logs.observation_space, logs.action_space, logs.terminated.any()) == (
        Discrete(4),
        Discrete(3),
        False,
    )
    assert Trajectories.from_table(steps(), observation_space=Box(0, 9, (1,))).observation.shape == (3, 1)
    with pytest.raises(ValueError, match="missing or out of order"):
        Trajectories.from_table(steps()[::-1])


def test_actions_from_indices_doses_and_several_columns():
    def actions(table, **options):
        logs = Trajectories.from_table(table, **options)
        return [logs.action_names[action] for action in logs.action]

    assert actions(steps(), action_names=["no", "yes", "never"]) == ["no", "yes", "no"]
    assert actions(steps(action=[-1, 2.5, 0]), action_names=[2.5, 0, -1]) == ["-1", "2.5", "0"]
    assert actions(steps(action=[0, 9.5, 3]), bins={"action": 5}) == [
        "action < 5",
        "action ≥ 5",
        "action < 5",
    ]
    two = steps(drug=["a", "b", "b"], fluid=[True, False, True])
    assert actions(two, action=["drug", "fluid"])[:2] == ["drug = a, fluid = 1", "drug = b, fluid = 0"]


def test_uneven_steps_subgroups_and_doubtful_decimals_are_options(read):
    assert len(read(CLEAN.replace(LINES[1], ""), check_steps=False)) == 5
    table = frame().assign(frail=lambda rows: rows.hour + rows.stay_id == 10)
    frail = Trajectories.from_table(table, bins=BINS, subgroups={"frail": 0.2}).subgroup("frail")
    assert (frail.observation.tolist(), frail.preference.tolist()) == ([1, 3], [0.2, 0.8])
    assert Trajectories.from_table(steps(reward_2="1,250"), decimal=",").reward_bases[0, 0] == 1.25


def test_bad_options_are_refused(read):
    with pytest.raises(TypeError, match="no option 'rewards'"):
        read(CLEAN, rewards="x")
    with pytest.raises(ValueError, match="increasing"):
        read(CLEAN, bins={"map": [70, 65]})
    with pytest.raises(ValueError, match="limit is 100,000"):
        read(CLEAN, bins={"map": range(999), "lactate": range(999)})
