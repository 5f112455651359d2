"""Algorithms as files: read an experiment, repeat it over seeds and variants, and compare them."""

from evoplug.experiments.algorithms import load_algorithm
from evoplug.experiments.comparison import Comparison, run_experiment
from evoplug.experiments.reading import Experiment, load_experiment
from evoplug.experiments.values import ExperimentError

__all__ = [
    "Comparison",
    "Experiment",
    "ExperimentError",
    "load_algorithm",
    "load_experiment",
    "run_experiment",
]
