"""Kernels compiled by the shortened pipeline, against the same functions run by Python."""

import math
import sys
from copy import deepcopy

import numba
import numpy as np
import pytest

from evoplug.jit import helper, kernel

TABLE = np.arange(24.0).reshape(2, 3, 4) - 7.5


def ranges(start, stop, step):
    total = last = 0
    for last in range(start, stop):
        total += 3 * last
    for i in range(stop, start, -1):
        if i == 2:
            continue
        for j in range(start, i, 3):
            if j > 5:
                break
            total += i * j
        else:
            total += 1000
    for i in range(start, stop, step):
        total -= i
    for place, i in enumerate(range(stop)):
        total += place * i
    return total, last, len(range(start, stop))


def reused_range(first, last):
    lanes = range(np.uint64(first), np.uint64(last))
    total = 0
    for a in lanes:
        for b in lanes:
            total += int(a) * int(b)
    return total


def items(table, place):
    total = table[-1, 0, -2] + table[place, place, place] + table[np.uint8(1), np.int32(-1), 0]
    for i in range(-2, 2):
        total += table[i, i, i] * table[0][i][-i]
    for i in range(1, -3, -1):
        table[i, -1, i] += total
    return total, len(table), table.shape[-1]


def stores(table, value):
    whole = np.zeros((2, np.int32(3)), np.int32)
    flags = np.zeros(3, np.bool_)
    whole[-1, 1] = value
    flags[1] = value
    flags[2] = not flags[0]
    table[0, 0, 0] = flags[1]
    return whole, flags, np.empty((0, 2)).shape


def arithmetic(x, n):
    return x**2, x**3, n**2, n**3, x**-2, n // 2, n % 3, n / 2, n << 2, int(n), n < x


def extremes(a, b):
    return min(a, b), max(a, b), min(b, a, 1), max(2, a, b), min((a, b))


def set_on_one_path(n):
    total = 0
    for i in range(n):
        if i % 3 == 0:
            kept = i
        total += kept
    return total


def catches(n):
    size = -1
    try:
        line = np.zeros(n)
        size = len(line)
    except Exception:
        size -= 1
    return size


def nested(table):
    def doubled(x):
        return 2 * x

    squares = np.array([doubled(x) ** 2 for x in table[0, 0]])
    return -squares * table[1, 1] + np.sqrt(squares)


def stepped_comprehensions(n):
    return np.array([i * i for i in range(0, n, 2)]), np.array([i + 1 for i in range(n, 0, -1)])


def optional_length(table, is_given):
    given = table if is_given else None
    return -1 if given is None else len(given)


def fields(records):
    records[0]["size"] += records[-1]["size"]
    return records["size"].sum()


CASES = [
    *((ranges, bounds) for bounds in [(0, 9, 2), (-4, 7, 3), (5, 5, 1), (6, -3, -2)]),
    (ranges, tuple(np.int32([-4, 7, 3]))),
    (reused_range, (2, 6)),
    (reused_range, (6, 2)),
    (items, (TABLE, 1)),
    (items, (TABLE, -2)),
    (items, (np.asfortranarray(TABLE), -2)),
    (stores, (TABLE, -2.75)),
    (arithmetic, (-1.5, -7)),
    (extremes, (0.5, 3.0)),
    (extremes, (math.nan, 3.0)),
    (set_on_one_path, (8,)),
    (catches, (3,)),
    (catches, (-3,)),
    (nested, (TABLE,)),
    (stepped_comprehensions, (7,)),
    (optional_length, (TABLE, True)),
    (optional_length, (TABLE, False)),
    (fields, (np.array([(1.0,), (2.5,)], [("size", float)]),)),
]


@pytest.mark.parametrize(("function", "arguments"), CASES)
def test_a_kernel_does_what_python_does(function, arguments):
    ours, theirs = deepcopy(arguments), deepcopy(arguments)
    np.testing.assert_equal(helper(function)(*ours), function(*theirs))
    np.testing.assert_equal(ours, theirs)


def test_errors_are_still_raised():
    with pytest.raises(ValueError, match="must not be zero"):
        helper(ranges)(0, 3, 0)
    with pytest.raises(ValueError, match="negative dimensions"):
        helper(lambda n: np.empty((2, n)))(-1)
    with pytest.raises(numba.TypingError):
        helper(lambda table: table[0, 0, 0, 0])(TABLE)


def test_bounds_are_checked_on_request(python):
    code = """
        import numpy as np, pytest
        from evoplug.jit import helper
        with pytest.raises(IndexError):
            helper(lambda line: line[3])(np.zeros(3))
    """
    python(code, NUMBA_BOUNDSCHECK="1")


def test_a_generator_keeps_its_variables():
    @helper
    def rows(table):
        for i in range(len(table)):
            yield table[i, 0, 0]

    assert list(rows(TABLE)) == [-7.5, 4.5]


def test_a_view_keeps_its_memory_alive_and_no_longer():
    @helper
    def either(table, is_new):
        line = table[0, 0]
        for _ in range(3):
            source = table.copy() if is_new else table
            pair = source[1], line
            line = pair[0][2]
        return line

    table = TABLE.copy()
    before = sys.getrefcount(table)
    lines = [either(table, is_new) for is_new in (False, True)]
    assert sys.getrefcount(table) == before + 1
    np.testing.assert_equal(lines, [TABLE[1, 2]] * 2)
    del lines
    assert sys.getrefcount(table) == before


def test_a_shared_kernel_is_cached_with_each_caller(python, tmp_path):
    """Callers that were compiled together or apart are loaded in any order."""
    (tmp_path / "shared.py").write_text(
        "import numpy as np\nfrom evoplug.jit import kernel\n"
        "@kernel\ndef inner(n):\n    print(n)\n    return np.ones(n).sum()\n"
        + "".join(f"@kernel\ndef times{k}(n):\n    return {k} * inner(n)\n" for k in (2, 3, 4))
    )

    def hits(*factors):
        calls = "".join(f"assert times{k}(5) == {5 * k}\n" for k in factors)
        counts = ", ".join(f"len(times{k}.stats.cache_hits)" for k in factors)
        code = f"from shared import *\n{calls}print({counts})"
        return python(code, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout.splitlines()[-1]

    assert [hits(2, 3), hits(3, 4), hits(4, 3, 2)] == ["0 0", "1 0", "1 1 1"]


def test_a_kernel_has_one_copy_of_machine_code(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    inner = kernel(lambda x: math.sin(x))
    callers = [helper(lambda x: inner(x) + 1), kernel(lambda x: inner(x) + 2)]
    assert [caller(0.0) for caller in callers] == [1, 2]
    first, second = (set(c.overloads[c.signatures[0]].library.kernels) for c in callers)
    assert len(first & second) == 1


def test_numbas_own_functions_call_kernels_that_call_kernels(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    inner = kernel(lambda x: x + 1)
    middle = kernel(lambda x: 2 * inner(x))
    outer = helper(lambda x: middle(x) + 3)
    assert numba.njit(lambda x: outer(x))(1) == 7
    assert outer(1) == 7
    assert numba.njit(lambda x: middle(x) + outer(x))(1) == 11


def test_numba_does_not_call_a_kernels_own_copy_of_a_helper(python):
    """Recursion keeps the copy from being inlined. Calling it by its name crashes the process."""
    code = """
        import numba
        from evoplug.jit import helper

        @helper
        def fibonacci(n):
            return 1 if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        print(helper(lambda n: fibonacci(n))(6), numba.njit(lambda n: fibonacci(n))(6))
    """
    assert python(code).stdout.split() == ["13", "13"]
