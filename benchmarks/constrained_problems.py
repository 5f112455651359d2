"""Standard problems with constraints: function, bounds, constraints (each <= 0) and least value."""

import numpy as np


def g06():
    def constraints(x):
        return [100 - (x[0] - 5) ** 2 - (x[1] - 5) ** 2, (x[0] - 6) ** 2 + (x[1] - 5) ** 2 - 82.81]

    def function(x):
        return (x[0] - 10) ** 3 + (x[1] - 20) ** 3

    return function, [(13, 100), (0, 100)], constraints, -6961.81388


def g08():
    def function(x):
        waves = np.sin(2 * np.pi * x[0]) ** 3 * np.sin(2 * np.pi * x[1])
        return -waves / (x[0] ** 3 * (x[0] + x[1]))

    def constraints(x):
        return [x[0] ** 2 - x[1] + 1, 1 - x[0] + (x[1] - 4) ** 2]

    return function, [(1e-5, 10), (1e-5, 10)], constraints, -0.095825


def g24():
    def constraints(x):
        first = np.polyval([-2, 8, -8, 0, -2], x[0])
        second = np.polyval([-4, 32, -88, 96, -36], x[0])
        return [first + x[1], second + x[1]]

    return lambda x: -x[0] - x[1], [(0, 3), (0, 4)], constraints, -5.508013


def welded_beam():
    def cost(x):
        weld, length, height, width = x
        return 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)

    def constraints(x):
        weld, length, height, width = x
        radius = np.hypot(length, weld + height) / 2
        inertia = 2 * np.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
        direct = 6000 / (np.sqrt(2) * weld * length)
        twisting = 6000 * (14 + length / 2) * radius / inertia
        shear = np.sqrt(direct**2 + direct * twisting * length / radius + twisting**2)
        buckling = 4.013 * 30e6 * height * width**3 / 6 / 14**2 * (1 - height / 28 * np.sqrt(0.625))
        return [
            shear - 13600,
            504000 / (width * height**2) - 30000,
            weld - width,
            0.125 - weld,
            2.1952 / (height**3 * width) - 0.25,
            6000 - buckling,
        ]

    return cost, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], constraints, 1.724852


PROBLEMS = [g06, g08, g24, welded_beam]
