"""Predict a sleeping patient's heart rate five steps ahead, as Kreutz, Busse and Sendhoff did.

Setting 1 uses heart rate, chest volume and blood oxygen now. Setting 2 adds them five steps ago.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evoplug_mixture import MixtureRegressor

HORIZON = 5
WHERE_TO_GET_IT = """\
This needs set B of the Santa Fe competition (Rigney, Goldberger, Ocasio, Ichimaru, Moody and Mark),
which PhysioNet offers as "santa-fe", version 1.0.0. Join b1.txt and b2.txt into santa_fe_b.csv,
with commas and the header heart_rate,chest_volume,blood_oxygen.
Then set EVOPLUG_DATA to the folder that holds it."""


def load() -> np.ndarray:
    path = Path(os.environ.get("EVOPLUG_DATA", ""), "santa_fe_b.csv")
    if not path.is_file():
        sys.exit(WHERE_TO_GET_IT)
    return np.loadtxt(path, delimiter=",", skiprows=1)


def windows(record: np.ndarray, setting: int) -> tuple[np.ndarray, np.ndarray]:
    if setting == 1:
        return record[:-HORIZON], record[HORIZON:, 0]
    now, before = record[HORIZON:-HORIZON], record[: -2 * HORIZON]
    return np.hstack([now, before]), record[2 * HORIZON :, 0]


def halves(record: np.ndarray, setting: int):
    """Training inputs and targets, the same for testing, and which test rows are clean."""
    half = len(record) // 2
    dropout = (record[:, 0] < 50) | (record[:, 2] < 0)
    touched = np.column_stack(windows(dropout[half:, None], setting)).any(axis=1)
    return *windows(record[:half], setting), *windows(record[half:], setting), ~touched


def error(y: np.ndarray, predicted: np.ndarray) -> float:
    """The paper's E: root mean squared error over the standard deviation of the scored targets."""
    return float(np.sqrt(np.mean((y - predicted) ** 2)) / y.std())


class RadialBasis(TransformerMixin, BaseEstimator):
    """Forty Gaussian bumps on k-means centres, as wide as the average distance to them."""

    def fit(self, X, y=None):
        self.centres_ = KMeans(40, random_state=0).fit(X)
        self.width_ = self.centres_.transform(X).mean()
        return self

    def transform(self, X):
        return np.exp(-((self.centres_.transform(X) / self.width_) ** 2))


def draw(row, setting: int, models: dict, X: np.ndarray, y: np.ndarray) -> None:
    forecast, rates = row
    shown, model = slice(600, 900), models["mixture, auto"]
    seconds = np.arange(len(y))[shown] / 2
    band = model.predict_interval(X[shown]).T
    forecast.fill_between(seconds, *band, alpha=0.25, linewidth=0, label="90% interval")
    forecast.plot(seconds, model.predict(X[shown]), label="mixture, auto")
    forecast.plot(seconds, y[shown], color="0.2", linewidth=0.8, label="measured")
    forecast.set(title=f"setting {setting}", xlabel="seconds into the test half", ylabel="bpm")
    chapters = models["mixture, evolve"].logbook_.chapters
    names = [name.removeprefix("mixture.") for name in chapters]
    shares = [chapter.select("rate") for chapter in chapters.values()]
    rates.stackplot(np.arange(len(shares[0])), shares, labels=names)
    rates.set(title="operator rates", xlabel="generation", xmargin=0, ymargin=0)
    if setting == 1:
        forecast.legend(ncols=3, fontsize="small")
        rates.legend(loc="upper left", bbox_to_anchor=(1, 1), reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generations", type=int, default=500)
    parser.add_argument("--plot", type=Path, default=Path("santa_fe_b.png"))
    options = parser.parse_args()

    record, figure = load(), Figure(figsize=(12, 6.5), layout="constrained")
    print(f"{'setting':<9}{'model':<18}{'E train':>9}{'E cleaned':>11}{'E raw':>8}{'size':>6}")
    for setting, row in enumerate(figure.subplots(2, 2), start=1):
        X, y, X_test, y_test, clean = halves(record, setting)
        models = {
            "persistence": None,
            "linear": LinearRegression(),
            "RBF network": make_pipeline(StandardScaler(), RadialBasis(), RidgeCV()),
            "mixture, evolve": MixtureRegressor(
                "evolve", generations=options.generations, random_state=0, progress=True
            ),
            "mixture, auto": MixtureRegressor(random_state=0),
        }
        for name, model in models.items():
            predict = (lambda rows: rows[:, 0]) if model is None else model.fit(X, y).predict
            predicted = predict(X_test)
            print(
                f"{setting:<9}{name:<18}{error(y, predict(X)):9.3f}"
                f"{error(y_test[clean], predicted[clean]):11.3f}{error(y_test, predicted):8.3f}"
                f"{getattr(model, 'n_components_', ''):>6}",
                flush=True,
            )
        draw(row, setting, models, X_test, y_test)
    figure.savefig(options.plot, dpi=90)
    print(f"Cleaned leaves out rows that touch a sensor dropout. Saved {options.plot}")


if __name__ == "__main__":
    main()
