"""How a formula's constants are written."""

import pytest

from evoplug_neural_tree.model.expressions import Text


@pytest.mark.parametrize("text", ["5.91e+11", "-2e+06", "6.674e-11", "1200.0", "1700000123.5"])
def test_large_and_small_constants_have_an_exponent_and_lose_no_digit(text):
    assert Text([], None).number(float(text)) == text
