"""Calls that are written in place, where numba would compile a function for each set of types."""

import operator
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.types.containers import BaseTuple
from numba.core.types.misc import unliteral
from numba.cpython.builtins import do_minmax
from numba.np import arrayobj


def signature_of(typing_context: Any, function: Any, arguments: Any) -> Any:
    """None if the call is left to numba."""
    function = getattr(function, "typing_key", None)
    if function not in (int, min, max, np.empty, np.zeros):
        return None
    kinds = tuple(map(unliteral, arguments))
    are_real = all(isinstance(kind, types.Integer | types.Float) for kind in kinds)
    if function is int:
        if len(kinds) != 1 or not are_real:
            return None
        return (kinds[0] if isinstance(kinds[0], types.Integer) else types.intp)(*kinds)
    if function in (min, max):
        return typing_context.unify_types(*kinds)(*kinds) if are_real and len(kinds) > 1 else None
    if len(kinds) == 1:
        dtype = types.float64
    elif len(kinds) == 2 and isinstance(kinds[1], types.NumberClass):
        dtype = kinds[1].dtype
    else:
        return None
    lengths = tuple(kinds[0]) if isinstance(kinds[0], BaseTuple) else kinds[:1]
    if not all(isinstance(length, types.Integer) for length in lengths):
        return None
    return types.Array(dtype, len(lengths), "C")(*kinds)


def write(context: Any, builder: Any, function: Any, signature: Any, arguments: Any) -> Any:
    """The code of a call that has a `signature_of`."""
    if function is int:
        return context.cast(builder, arguments[0], signature.args[0], signature.return_type)
    if function in (min, max):
        comparison = operator.lt if function is min else operator.gt
        return do_minmax(context, builder, signature.args, arguments, comparison)
    layout = arrayobj._parse_empty_args(context, builder, signature, arguments)
    array = arrayobj._empty_nd_impl(context, builder, *layout)
    if function is np.zeros:
        cgutils.memset(builder, array.data, builder.mul(array.itemsize, array.nitems), 0)
    return array._getvalue()
