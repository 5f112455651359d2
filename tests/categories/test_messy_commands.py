"""The commands on files with categories and gaps."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoplug as ep
from commands import command_runner, table  # noqa: F401
from evoplug_mixture import MixtureRegressor


@pytest.fixture
def parts(evoplug, rng):
    """Arranged by alloy, as such files often are."""
    alloy = np.repeat([2, 0, 1], 60)
    frame = pd.DataFrame(
        {
            "serial": [f"P{number}" for number in range(180)],
            "alloy": np.array(["brass", "<b>steel", "Brass"])[alloy],
            "line": rng.choice([7, 12, 30], 180),
            "load": rng.normal(size=180),
        }
    )
    frame["wear"] = frame.load + 4 * alloy + (frame.line == 12) + rng.normal(0, 0.1, 180)
    frame.loc[60:70, "alloy"] = " brass "
    frame.loc[::10, "load"] = np.nan
    frame.loc[5::20, "load"] = -999
    frame.to_csv("parts.csv", index=False)
    return frame


def test_a_messy_file_is_fitted_shown_and_predicted(evoplug, parts):
    outputs = "--out m --json"
    done = evoplug(f"fit parts.csv --target wear --model sapling --categories line {outputs}")
    fitted = json.loads(done.out)
    assert fitted["levels"] == {"alloy": ["<b>steel", "Brass", "brass"], "line": [7, 12, 30]}
    assert (fitted["split"], fitted["train_rows"] + fitted["test_rows"]) == ("random", 180)
    assert fitted["scores"][1]["model"] == "linear"
    assert max(score["rmse"] for score in fitted["scores"][:2]) < 0.8
    assert "'serial' (identifiers" in done.err
    assert "spelt almost alike: 'Brass', 'brass'" in done.err
    assert "alloy == " in evoplug("show m").out

    Path("new.csv").write_text("load,line,alloy\n0,12,<B>STEEL\n,7,brass\n0,7,tin\n9999,7,brass\n")
    done = evoplug("predict m new.csv")
    found = table(done)
    assert found["prediction"][[0, 1, 3]].tolist() == pytest.approx([5, 0, 0], abs=0.6)
    assert found["unseen_level"].tolist() == [0, 0, 1, 0]
    widths = found["upper"] - found["lower"]
    assert (widths[1:] > 3 * widths[0]).all()
    assert "'alloy' is 'tin' on line 4" in done.err


@pytest.mark.slow
def test_a_report_shows_levels_as_text(evoplug, parts):
    evoplug("fit parts.csv --target wear --model sapling --report r.html")
    page = Path("r.html").read_text()
    assert "&lt;b&gt;steel" in page
    assert "<b>steel" not in page


def test_inspect_says_what_each_column_of_text_is(evoplug, parts):
    notes = evoplug("inspect parts.csv").err
    assert "'alloy' ('<b>steel', 'Brass', 'brass')" in notes
    assert "'serial' is no category: identifiers" in notes


def test_a_level_may_be_a_number_but_a_lone_word_is_a_mistake(evoplug, parts):
    command = "fit drives.csv --target wear --inputs line --model small --json"
    parts.assign(line=parts.line.astype(str).replace("7", "f")).to_csv("drives.csv", index=False)
    assert json.loads(evoplug(command).out)["levels"] == {"line": ["12", "30", "f"]}
    parts.assign(line=["f", *parts.line[1:]]).to_csv("drives.csv", index=False)
    assert "holds numbers" in evoplug(command, status=1).err


def test_a_model_from_python_reads_its_levels_and_truths_from_a_file(evoplug, parts):
    inputs = parts[["alloy"]].assign(alloy=parts.alloy.str.strip(), hot=parts.line == 12)
    model = MixtureRegressor(max_components=3, random_state=0).fit(inputs, parts.wear)
    ep.save(model, "m")
    inputs.to_csv("new.csv", index=False)
    assert table(evoplug("predict m new.csv"))["prediction"].tolist() == pytest.approx(
        model.predict(inputs)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--inputs serial,load", "'serial' holds identifiers"),
        ("--inputs load --categories line", "'line' is no input"),
        ("--model ridge --categories line", "takes no categories"),
    ],
)
def test_a_mistaken_category_is_refused(evoplug, parts, options, message):
    assert message in evoplug(f"fit parts.csv --target wear {options}", status=1).err
