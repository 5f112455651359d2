"""A regression whose answer forks, so that the mean predicts a value that never occurs."""

import numpy as np
from matplotlib.figure import Figure

from evoplug_mixture import MixtureRegressor


def buckling(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A made-up strut that bends to one side or the other once its load passes 1."""
    load = rng.uniform(0, 3, n)
    bend = rng.choice([-1, 1], n) * np.sqrt(np.maximum(load - 1, 0))
    return load[:, None], bend + rng.normal(0, 0.08, n)


def main() -> None:
    rng = np.random.default_rng(0)
    (X, y), (X_test, y_test) = buckling(1500, rng), buckling(5000, rng)
    model = MixtureRegressor(random_state=0).fit(X, y)
    low, high = model.predict_interval(X_test, 0.9).T
    print(f"90% intervals cover {np.mean((low < y_test) & (y_test < high)):.1%} of fresh rows")
    print(f"Mean log density of fresh rows: {model.log_density(X_test, y_test).mean():.3f}")

    figure = Figure(figsize=(10, 4), layout="constrained")
    whole, sliced = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    loads, bends = np.linspace(0, 3, 200), np.linspace(-1.8, 1.8, 200)
    grid_load, grid_bend = np.meshgrid(loads, bends)
    density = np.exp(model.log_density(grid_load.reshape(-1, 1), grid_bend.ravel())).reshape(
        200, 200
    )
    whole.pcolormesh(loads, bends, density, cmap="Blues")
    whole.plot(X, y, ".", color="0.2", markersize=1)
    whole.plot(loads, model.predict(loads[:, None]), "C1", label="mean")
    interval = model.predict_interval(loads[:, None])
    whole.plot(loads, interval, "C3--", linewidth=1, label=["90% interval", None])
    whole.set(title="conditional density", xlabel="load", ylabel="bend")
    whole.legend(loc="upper left")
    for column in (33, 166):
        sliced.plot(density[:, column], bends, label=f"load {loads[column]:.1f}")
    sliced.set(xlabel="density")
    sliced.legend(loc=(0.3, 0.62))
    figure.savefig("two_modes.png", dpi=90)
    print("Saved two_modes.png")


if __name__ == "__main__":
    main()
