"""Independent runs, their draws and their diagnostics."""

import json
import warnings
from dataclasses import replace

import joblib
import numpy as np
import pytest
from scipy.signal import lfilter

import evoplug as ep
from evoplug.sampling.diagnostics import diagnose
from evoplug_vector import Box, FunctionProblem, tempered_sampler
from words import Resize, SwapTails, Table, distance

STATISTICS = {"size": len, "ends": lambda word: [word[0], word[-1], 7]}


def sampler(size=2, warmup=20):
    step = ep.Step.metropolis([Resize(), SwapTails()], scheduler="igel_kreutz")
    return ep.Algorithm(size, [step], exact=True, warmup=warmup, ladder=ep.Ladder(2))


def quick(size=2, **settings):
    settings = {"draws": 30, "seed": 0, "statistics": STATISTICS, "warn": False} | settings
    return ep.sample_posterior(Table(), sampler(size), **settings)


def test_draws_follow_the_posterior():
    problem = Table()
    with warnings.catch_warnings(action="error"):
        posterior = quick(draws=1500, warn=True)
    assert distance(posterior.genomes, problem.target()) < 0.04
    short = sum(p for word, p in problem.target().items() if len(word) == 1)
    assert posterior.distribution("size") == pytest.approx({1: short, 2: 1 - short}, abs=0.04)
    expected = [[problem.likelihoods[word] for word in run] for run in posterior.runs]
    np.testing.assert_allclose(posterior["log_likelihood"], expected)
    assert posterior["ends"].shape == (4, 1500, 3)
    assert json.loads(json.dumps(posterior.diagnostics)) == posterior.diagnostics
    assert posterior.converged


def test_draws_are_the_thinned_cold_chains_after_warm_up():
    posterior = quick(size=4, draws=10, thin=3, runs=2)
    for run, last in zip(posterior.runs, posterior.state.islands, strict=True):
        states = []
        ep.run(Table(), sampler(4), seed=last.seed, generations=50, hooks=[states.append])
        assert run == [each.genome for state in states[23::3] for each in state.population[:2]]
    alone = quick(runs=1)
    page = ep.run(Table(), sampler(), seed=alone.state.islands[0].seed, generations=50).logbook
    accepted = page.chapters["exchange 0-1"].select("accepted")
    assert alone.acceptance["exchange 0-1"] == sum(accepted[21:]) / 30


def forked(x):
    return np.logaddexp(np.log(0.2) - 50 * (x[0] + 5) ** 2, np.log(0.8) - 50 * (x[0] - 5) ** 2)


def test_separated_modes_get_their_weights_or_a_warning():
    problem = FunctionProblem(forked, Box(-10, 10, 1), goal="max", add_prior=True)
    settings = {"statistics": {"right": lambda x: x[0] > 0}, "seed": 0, "draws": 2500}
    posterior = ep.sample_posterior(problem, tempered_sampler(4, warmup=300), **settings)
    assert posterior["right"].mean() == pytest.approx(0.8, abs=0.04)
    assert posterior.converged
    stuck = ep.Algorithm(1, [ep.Step.metropolis(["vector.gaussian"])], exact=True, warmup=300)
    with pytest.warns(ep.SamplingWarning, match="Not converged: .*right has R-hat"):
        ep.sample_posterior(problem, stuck, runs=6, **settings)


def test_effective_draws_match_theory_for_interacting_chains(rng):
    slow = lfilter([1], [1, -0.8], rng.normal(size=(4, 4000, 5)), axis=1)
    expected = 4 * 4000 * (1 - 0.8) / (1 + 0.8)

    def ess(chains):
        return diagnose({"x": chains.reshape(4, -1)}, chains.shape[2])["statistics"]["x"]["ess"]

    assert ess(slow[..., :1]) == pytest.approx(expected, rel=0.2)
    assert ess(slow) == pytest.approx(5 * expected, rel=0.2)
    assert ess(slow[..., [0] * 5]) == pytest.approx(expected, rel=0.2)


def test_what_cannot_be_judged_is_not_converged(rng):
    noise = rng.normal(size=(4, 500))
    assert diagnose({"x": noise, "fixed": 0 * noise})["converged"]
    for values, reason in [
        (noise[:1], "one run"),
        (0 * noise, "no statistic varies"),
        (np.where(noise > 3, np.inf, noise), "not always finite"),
        (0 * noise + np.arange(4)[:, None], "R-hat"),
        (noise[:, :20], "effective draws"),
    ]:
        verdict = diagnose({"x": values})
        assert not verdict["converged"]
        assert reason in verdict["message"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_export():
    import arviz

    posterior = quick()
    tree = posterior.to_arviz()
    assert float(arviz.rhat(tree, var_names=["size"])["size"]) == pytest.approx(
        posterior.diagnostics["statistics"]["size"]["r_hat"]
    )
    ends = quick(size=6).to_arviz()["posterior"]["ends"]
    assert dict(ends.sizes) == {"chain": 4, "draw": 30, "walker": 3, "ends_dim_0": 3}


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_boolean_statistic_is_exported_as_numbers_that_have_quantiles():
    posterior = quick()
    is_large = posterior["size"] > np.median(posterior["size"]) - 1
    exported = replace(posterior, statistics={"is_large": is_large}).to_arviz()["posterior"]
    draws = exported["is_large"].to_numpy()
    assert np.quantile(draws, 1) == 1
    assert (draws == is_large).all()


def test_workers_and_checkpoints_change_nothing(tmp_path):
    whole, path = quick(), tmp_path / "chains.ckpt"
    quick(draws=11, checkpoint=path)
    with joblib.parallel_config(backend="loky"):
        resumed = quick(seed=None, checkpoint=path, n_jobs=2)
    assert (resumed.runs, resumed.acceptance) == (whole.runs, whole.acceptance)
    assert quick(draws=8, checkpoint=path).runs == [run[:8] for run in whole.runs]
    with pytest.raises(ep.CheckpointError, match="another algorithm"):
        quick(thin=2, checkpoint=path)


def test_an_early_stop_keeps_the_draws_so_far():
    class Interrupted(Table):
        calls = 0

        def score(self, words):
            self.calls += 1
            if self.calls == 2000:
                raise KeyboardInterrupt
            return super().score(words)

    whole = quick(draws=600).runs
    interrupted = ep.sample_posterior(Interrupted(), sampler(), seed=0, warn=False)
    for stopped, reason in [(interrupted, "interrupt"), (quick(seconds=1e-9), "seconds")]:
        assert stopped.stopped_by == reason
        assert stopped.runs == [run[: max(4, stopped.diagnostics["draws"])] for run in whole]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"draws": 3}, "draws must be"),
        ({"draws": 10**9}, "draws must be"),
        ({"thin": 0}, "thin must be"),
        ({"statistics": [len]}, "statistics must map"),
        ({"statistics": {"log_posterior": len}}, "statistics must map"),
        ({"statistics": {"text": str}}, "'text' must give a number"),
        ({"statistics": {"word": list}}, "array of one shape"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings)


def test_an_optimiser_is_refused():
    with pytest.raises(ep.CompositionError, match="exact=True"):
        ep.sample_posterior(Table(), ep.Algorithm(2, sampler().steps))


def test_plain_progress_reaches_the_end(capsys):
    quick(progress=True)
    assert capsys.readouterr().err.splitlines()[-1].startswith("100%")
