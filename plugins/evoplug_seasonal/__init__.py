"""Trends and seasons: a combination of exponential smoothing and its kin."""

import evoplug as ep


@ep.hookimpl
def evoplug_dynamic_models() -> ep.Factories:
    return {}
