"""The integers that stand for the kinds of node, and the layout of the arrays that kernels take.

A formula's nodes are in preorder, as rows of (code, parent), and each has one value. A `TERM` is
its value times the product of its children. Any other node is a factor, whose value is its
exponent: an input if its code is 0 or more, and otherwise a function of the sum of its children.

Rows of data come as blocks x lines x rows. The lines are the inputs, the base-2 logarithms of their
sizes, the target on the scale of each kind of noise, and the square roots of the weights.
"""

CODE, PARENT = range(2)

# Saved formulas hold these codes, so new ones go at the end.
TERM, GROUP, EXP, LOG, SIN, COS, TANH, ABS, ASIN, ATAN, COSH = range(-1, -12, -1)

ABSOLUTE, MIXED, RELATIVE = NOISE_KINDS = range(3)
TARGETS = -4  # The line of the first kind of noise.
WEIGHTS = -1

# The planes of a work array. Each has a line for each node. A factor's base is its value without
# its exponent, so the root's is the predictions. The root's derivative holds the residuals.
BASE, OUTPUT, ARGUMENT, LOG_BASE, ADJOINT, DERIVATIVE = range(6)
PLANES = 6
