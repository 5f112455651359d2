"""Estimate the density of two noisy arcs, from rows of which a tenth of the values are missing."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from evoplug_mixture import MixtureDensity


def main() -> None:
    X, _ = make_moons(1500, noise=0.1, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    model = MixtureDensity(random_state=0).fit(X)
    fresh, _ = make_moons(1500, noise=0.1, random_state=1)
    print(model.describe())
    print(f"Mean log density of fresh rows: {model.score(fresh):.3f}")

    figure = Figure(figsize=(12, 3.6), layout="constrained")
    fitted, drawn, sliced = figure.subplots(1, 3)
    across, up = np.linspace(-1.5, 2.5, 200), np.linspace(-1, 1.5, 200)
    grid = np.stack(np.meshgrid(across, up), axis=-1)
    density = np.exp(model.score_samples(grid.reshape(-1, 2))).reshape(200, 200)
    fitted.contourf(across, up, density, 12, cmap="Blues")
    fitted.plot(*X.T, ".", color="0.2", markersize=1)
    fitted.set(
        title=f"data and density, {model.n_components_} components", xlabel="x0", ylabel="x1"
    )
    drawn.plot(*model.sample(1500).T, ".", markersize=2)
    drawn.set(title="samples", xlabel="x0", xlim=fitted.get_xlim(), ylim=fitted.get_ylim())
    for label, mixture in (
        ("marginal", model.marginal([1])),
        ("given x0 = 0.5", model.conditional({0: 0.5})),
    ):
        sliced.plot(up, np.exp(mixture.log_density(up[:, None])), label=label)
    sliced.set(title="density of x1", xlabel="x1")
    sliced.legend(loc="upper center", fontsize="small")
    figure.savefig("density_2d.png", dpi=90)
    print("Saved density_2d.png")


if __name__ == "__main__":
    main()
