"""The report, its plots, and notebook display."""

import base64
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

import evoplug as ep
from commands import FLOW, command_runner  # noqa: F401
from evoplug import plots
from evoplug.plots.cell import model_cell
from evoplug_mixture import MixtureDensity
from evoplug_neural_tree import NeuralTreeRegressor

NAMES = ["=1+1", "$x_$", FLOW, "<script>"]


@pytest.fixture
def awkward(evoplug, rng):
    frame = pd.DataFrame(rng.normal(size=(120, 4)), columns=NAMES)
    frame["<script>"] = frame.iloc[:, :3].sum(axis=1).shift(fill_value=0) + rng.normal(0, 0.1, 120)
    frame.insert(0, "<b>when\x07", pd.date_range("2024-01-13", periods=120))
    frame.to_csv("<i>.csv", index=False)
    return frame


def read_page(html):
    """The page, and the text in its pictures. It must run nothing and fetch nothing."""
    page = BeautifulSoup(html, "html.parser")
    assert not page.find_all(["script", "b", "iframe"])
    addresses = [tag[key] for key in ("src", "srcset", "href") for tag in page.select(f"[{key}]")]
    assert all(address.startswith("data:") for address in addresses)
    pictures = [base64.b64decode(image["src"].split(",")[1]) for image in page.find_all("img")]
    return page, {text for svg in pictures for text in ElementTree.fromstring(svg).itertext()}


def test_a_dynamic_trees_page_is_whole_and_names_stay_text(evoplug, awkward):
    printed = evoplug("fit <i>.csv --target <script> --model sapling --lags 1 --report r.html").out
    page, drawn = read_page(Path("r.html").read_text("utf-8"))
    assert [heading.text for heading in page.find_all("h2")] == [
        "One-step predictions", "Free-run predictions", "Error against horizon", "The model",
        "The response", "Poles and time constants", "Free-run residuals", "Residual tests",
        "Size and relevance", "The search",
    ]  # fmt: skip
    assert (page.h1.text, page.dd.text) == ("Model of <script>", "<i>.csv")
    assert page.pre.text in printed
    for name in NAMES[:3]:
        assert f"'{name}[t-1]'" in page.pre.text
        assert f"{name}[t-1]" in drawn
    assert {"<script>", "<b>when\\x07"} <= drawn


def test_a_posterior_that_has_not_converged_says_so_at_the_top(evoplug, awkward):
    evoplug(
        "fit <i>.csv --target <script> --method posterior --max-evaluations 2e4 --report r.html"
    )
    page, drawn = read_page(Path("r.html").read_text("utf-8"))
    assert "has not converged" in page.select_one(".verdict").text
    assert page.find("h2", string="The posterior").find_next("p").text in page.pre.text
    assert {"nodes", "probability of use", "$x_$"} <= drawn


def test_a_densitys_page_replaces_only_an_earlier_report(evoplug, awkward):
    Path("r.html").write_text("precious")
    command = "density <i>.csv --columns $x_$,=1+1 --report r.html"
    assert "--force" in evoplug(command, status=1).err
    evoplug(command, "--force")
    first = Path("r.html").read_text("utf-8")
    assert {"$x_$", "=1+1", "density"} <= read_page(first)[1]
    evoplug(command)
    assert Path("r.html").read_text("utf-8") == first


@pytest.mark.parametrize("options", ["", "--lags 1", "--test-share 0"])
def test_a_page_of_many_rows_stays_small(options, evoplug, rng):
    frame = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["x", "y"])
    frame.to_parquet("big")
    evoplug(f"fit big --target y --model line --report r.html {options}")
    assert 50_000 < Path("r.html").stat().st_size < 1_000_000


def test_plots_draw_the_given_numbers_on_the_given_axes(rng):
    ax = Figure().add_subplot()
    interval = [[0, 2], [-np.inf, np.inf], [1, 3]]
    assert plots.plot_predictions([1, 2, 3], [1, 1, 2], interval, ax=ax) is ax
    assert [list(line.get_ydata()) for line in ax.lines] == [[1, 2, 3], [1, 1, 2]]
    assert np.ptp(ax.collections[0].get_paths()[0].vertices[:, 1]) == np.ptp(ax.get_ylim())

    measured = rng.normal(size=100_000)
    measured[123] = 99
    ax = plots.plot_residuals(measured, np.ones(100_000), ax=Figure().add_subplot())
    assert len(ax.lines[0].get_ydata()) < 1100
    assert ax.lines[0].get_ydata().max() == 98


def test_a_notebook_shows_a_fitted_model_and_leaves_an_unfitted_one_alone(awkward):
    tree = NeuralTreeRegressor(n_members=2, max_evaluations=2000, random_state=0)
    narx, density = ep.Narx(tree, 1, 1), MixtureDensity(n_components=1)
    assert "sk-" in narx._repr_mimebundle_()["text/html"]
    narx.fit(awkward["<script>"], awkward[NAMES[:3]])
    page, drawn = read_page(narx._repr_mimebundle_(include=None, exclude=None)["text/html"])
    assert page.pre.text.startswith("'<script>[t]' = ")
    assert "$x_$[t-1]" in drawn
    page, drawn = read_page(model_cell(density.fit(awkward[["$x_$"]])))
    assert page.pre.text.strip() == density.describe().strip()
    assert "$x_$" in drawn
