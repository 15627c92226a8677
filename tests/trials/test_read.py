import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.errors import InputError
from limen.trials import TrialFormat, join_alternatives, read_trials, split_alternatives

HEADER = "observer,image,response,truth,rt_ms\n"

JSPSYCH = """"success","timeout","rt","stimulus","response","trial_type","trial_index",\
"plugin_version","time_elapsed","task","correct_response","correct"
"true","false","","","","preload","0","2.0.0","40","","",""
"","","1510","<p>Press <b>F</b> for a face, and ""J"" if not.</p>"," ","html-keyboard-response",\
"1","2.0.0","1600","","",""
"","","null","<div>+</div>","null","html-keyboard-response","2","2.0.0","2100","fixation","",""
"","","512.5","img/a.png","f","image-keyboard-response","3","2.0.0","2700","response","f","true"
"","","null","<div>+</div>","null","html-keyboard-response","4","2.0.0","3200","fixation","",""
"","","640","img/b.png","f","image-keyboard-response","5","2.0.0","3900","response","j","false"
"","","null","img/c.png","null","image-keyboard-response","6","2.0.0","5900","response","j","false"
"""

PSYCHOPY = """\ufeffimageFile,corrAns,trials.thisRepN,trials.thisN,ready.keys,ready.rt,\
key_resp.keys,key_resp.corr,key_resp.rt,participant,session,date,expName,psychopyVersion,frameRate,
,,,,space,2.5,,,,007,001,2024-05-01_10h00.00.000,faces,2024.1.4,59.9,
img\\a.png,left,0,0,,,left,1,0.5125,007,001,2024-05-01_10h00.00.000,faces,2024.1.4,59.9,
img\\b.png,right,0,1,,,left,0,0.64,007,001,2024-05-01_10h00.00.000,faces,2024.1.4,59.9,
img\\c.png,right,0,2,,,None,0,,007,001,2024-05-01_10h00.00.000,faces,2024.1.4,59.9,
"""


@pytest.fixture
def read(tmp_path):
    def read(text, conditions=None, **layout):
        (tmp_path / "p1.csv").write_text(text, encoding="utf-8")
        return read_trials(tmp_path / "p1.csv", TrialFormat(**layout), conditions=conditions)

    return read


@pytest.mark.parametrize(
    ("text", "keys", "observer"),
    [(JSPSYCH, ("f", "j"), "p1"), (PSYCHOPY, ("left", "right"), "007")],
)
def test_exports_of_other_tools_are_read_as_saved(read, text, keys, observer):
    trials = read(text)
    table = trials.table
    assert list(table["image"]) == ["img/a.png", "img/b.png", "img/c.png"]
    assert set(table["observer"]) == {observer}
    np.testing.assert_array_equal(table["correct"], [1, 0, np.nan])
    np.testing.assert_allclose(table["rt_ms"], [512.5, 640, np.nan])
    assert trials.conditions == ()
    named = read(text, answers=dict(zip(keys, ("face", "no face"), strict=True))).table
    assert list(named["response"]) == ["face", "face", ""]
    assert list(named["truth"]) == ["face", "no face", "no face"]


def test_jspsych_buttons_are_numbered_answers(read):
    text = JSPSYCH.replace("image-keyboard", "image-button").replace('"f"', '"0"')
    table = read(text.replace('"j"', '"1"'), answers={"0": "face", "1": "no face"}).table
    assert list(table["response"]) == ["face", "face", ""]


def test_a_folder_holds_one_file_an_observer(tmp_path):
    for name in ("ann", "bob"):
        (tmp_path / f"{name}.csv").write_text(JSPSYCH)
    table = read_trials(tmp_path).table
    assert table.groupby("observer")["correct"].sum().to_dict() == {"ann": 1, "bob": 1}
    assert table["rt_ms"].max() == 640


def test_the_truth_is_recovered_from_marks(read):
    table = read("subject,stimulus,response,correct\ns,a,f,TRUE\ns,b,f,FALSE\ns,c,j,1\n").table
    assert list(table["truth"]) == ["f", "j", "j"]


def test_a_spreadsheets_habits_change_nothing(read):
    clean = read(HEADER + "007,a.png,face,face,512.5\nNA,b.png,face,none of it,640\n").table
    messy = read(
        "\ufeffMy study\n\nObserver; Image ;Response;Truth;RT ms\r\n"
        "007;a.png; Face;face;512,5\r\n;;;;\r\nNA;b.png;face;none of it;640\r\n"
    ).table
    pd.testing.assert_frame_equal(messy, clean)
    assert list(clean["observer"]) == ["007", "NA"]


def test_options_name_columns_units_and_rows(read):
    text = "who,pic,key,right,secs,part\nx,a,y,y,0.5,real\nx,b,y,n,0.7,real\nx,b,n,n,9,demo\n"
    columns = {"observer": "who", "image": "pic", "response": "key", "truth": "right", "rt": "secs"}
    table = read(text, **columns, rt_unit="s", where={"part": "Real"}).table
    assert list(table["rt_ms"]) == [500, 700]
    assert list(table["correct"]) == [1, 0]


def test_pairs_are_answered_by_image_or_by_side(read):
    table = read("observer,left,right,response\no,a,b,b\no,b,c,LEFT\n").table
    assert list(table["response"]) == ["b", "b"]
    assert list(table["alternatives"]) == ["a|b", "b|c"]


def test_what_was_varied_is_a_condition_and_what_was_recorded_is_not(read):
    rows = [
        f"o{n % 2},i{n},a,{'ab'[n // 2 % 2]},500,{n % 3},{n // 20},{20 + n % 2}" for n in range(60)
    ]
    text = HEADER.strip() + ",blur,block,age\n" + "\n".join(rows)
    assert read(text).conditions == ("blur",)
    assert read(text, conditions=["Block"]).conditions == ("block",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "o,a,x,x,500\no,b,y,y,500\no,a,z,x,500\n", "line 4: the response 'z' is outside"),
        (HEADER + "o,a,x,x,0.5\n", "looks like seconds"),
        (HEADER + "o,a,x,x,fast\n", "line 2: 'fast'"),
        (HEADER + ",a,x,x,500\n", "the observer is missing"),
        ("observer,image\no,a\n", "no column named 'response'"),
        ("observer,image,response,phase\no,a,x,warm-up\n", "phase is 'warm-up'"),
        (HEADER, "no rows"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@given(st.lists(st.text(min_size=1), max_size=5))
def test_alternatives_survive_any_names(names):
    assert split_alternatives(join_alternatives(names)) == tuple(names)


CELLS = st.sampled_from(["", "a", "B", "b", "0", "1.0", "a|b", "NA", "main", "500", "null", "-1"])
EXTRAS = ["truth", "rt_ms", "alternatives", "correct", "level", "phase", "left", "right"]


@given(st.lists(st.sampled_from(EXTRAS), unique=True, max_size=3), st.data())
def test_any_table_is_read_or_refused(tmp_path_factory, extras, data):
    columns = ["observer", "image", "response", *extras]
    row = st.lists(CELLS, min_size=len(columns), max_size=len(columns))
    path = tmp_path_factory.getbasetemp() / "any-trials.csv"
    pd.DataFrame(data.draw(st.lists(row, min_size=1, max_size=4)), columns=columns).to_csv(
        path, index=False
    )
    try:
        table = read_trials(path).table
    except InputError:
        return
    scored = table.dropna(subset="correct")
    assert list(scored["correct"] == 1) == list(scored["response"] == scored["truth"])
    assert table["chance"].between(0, 0.5).all()


def test_column_names_may_be_written_as_words(read):
    header = "Observer,Image,Response,Duration Ms,Observer Kind\n"
    trials = read(header + "p,a,yes,33,simulated\np,b,no,100,simulated\n")
    assert trials.conditions == ("duration_ms",)
    assert set(trials.table["observer_kind"]) == {"simulated"}
