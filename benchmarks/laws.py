"""How many known laws the formula search recovers.

    python benchmarks/laws.py engineering --noise 0.01 --irrelevant 2

The groups are "engineering" and "process", which are listed here, and "feynman" and "strogatz",
which are read from the folder that EVOPLUG_DATA names. A formula recovers a law if it is not much
longer, and if refitting its decimal constants to noise-free values makes it exact with none of them
vanishing. `--method operon` and `--method pysr` need those packages in place of evoplug.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

# An input's range is low:high, or low::high for values that are spread evenly over the decades.
ENGINEERING = {
    "gravitation": ("6.674e-11*m*M/r**2", "m=1e20::1e26 M=1e27::1e31 r=1e9::1e13"),
    "de Broglie": ("6.626e-34/sqrt(2*m*U)", "m=1e-30::1e-26 U=1e-20::1e-16"),
    "radiation": ("5.67e-8*e*A*(T**4 - S**4)", "e=0.1:1 A=0.01::10 T=300:1200 S=250:600"),
    "Arrhenius": ("3.2e11*exp(-U/(8.314*T))", "U=4e4:9e4 T=280:600"),
    "Eyring": ("2.08e10*T*exp(-G/(8.314*T))", "G=5e4:8e4 T=270:400"),
    "Antoine": ("exp(23.2 - 3816/(T - 46.1))", "T=280:440"),
    "van der Waals": ("8.314*T/(V - 4.3e-5) - 0.364/V**2", "T=310:600 V=8e-5::2e-3"),
    "Michaelis-Menten": ("41.5*c*S/(2.3e-4 + S)", "c=1e-9::1e-7 S=1e-5::5e-3"),
    "inhibition": ("0.83*S/(S + 1.7*(1 + J/0.42))", "S=0:12 J=0:3"),
    "Hill": ("L**2.8/(26**2.8 + L**2.8)", "L=0:100"),
    "Langmuir pair": ("2.1*a/(1 + 2.1*a + 0.63*b)", "a=0:4 b=0:6"),
    "Haldane": ("0.9*S/(3.1 + S + S**2/42)", "S=0:120"),
    "Nernst": ("V - 8.617e-5*T*log(Q)/n", "V=-0.8:1.2 T=270:370 Q=1e-4::1e4 n=1:3"),
    "Debye-Hueckel": ("-0.509*z**2*sqrt(J)/(1 + 1.3*sqrt(J))", "z=-3:3 J=0:0.5"),
    "diode": ("2.5e-9*(exp(6500*V/T) - 1)", "V=-0.1:0.4 T=270:380"),
    "Fermi-Dirac": ("1/(exp(11604*(U - m)/T) + 1)", "U=0.4:0.7 m=0.5:0.6 T=250:900"),
    "Planck": ("1.191e-16/(w**5*(exp(0.01439/(w*T)) - 1))", "w=4e-7::1e-5 T=2000:7000"),
    "Lennard-Jones": ("6.6e-21*((3.4e-10/r)**12 - (3.4e-10/r)**6)", "r=3.2e-10:8e-10"),
    "Morse": ("4.7*(1 - exp(-1.9*(r - 0.74)))**2", "r=0.4:3"),
    "Maxwell": ("3.1e7*v**2*(m/T)**1.5*exp(-0.06*m*v**2/T)", "v=0:900 m=0.02:0.05 T=200:700"),
    "RC charging": ("V*(1 - exp(-t/(R*C)))", "V=-12:12 t=0:0.02 R=1e3:1e4 C=5e-7:3e-6"),
    "impedance": ("sqrt(R**2 + (w*L - 1/(w*C))**2)", "R=10:200 w=2e3:2e4 L=5e-3:3e-2 C=5e-7:3e-6"),
    "low-pass gain": ("1/sqrt(1 + (2*pi*f*R*C)**2)", "f=10::1e4 R=1e3:1e4 C=1e-8:1e-7"),
    "parallel resistors": ("1/(1/a + 1/b + 1/c)", "a=100::1e4 b=100::1e4 c=100::1e4"),
    "damped swing": ("A*exp(-0.31*t)*cos(14.2*t + 0.6)", "A=-2:2 t=0:10"),
    "beats": ("1.3*sin(310*t) + 0.7*sin(377*t)", "t=0:0.8"),
    "travelling wave": ("A*sin(3.7*x - 21*t)", "A=0.1:2 x=-2:2 t=0:0.6"),
    "resonance": ("F/sqrt((39.5 - w**2)**2 + 2.3*w**2)", "F=1:10 w=0:14"),
    "Lorentzian": ("A/(1 + ((f - 512)/7.5)**2)", "A=1:20 f=470:560"),
    "projectile": ("v*t*sin(a) - 4.905*t**2 + h", "v=5:50 t=0:4 a=-0.5:1.4 h=0:30"),
    "range": ("v**2*sin(2*a)/g", "v=5:300 a=0:1.5 g=1.6:25"),
    "Snell": ("asin(n*sin(a)/m)", "n=1:1.3 m=1.35:2.4 a=-1.4:1.4"),
    "drag": ("-0.5*r*0.47*A*v*Abs(v)", "r=0.9:1.3 A=0.01:2 v=-40:40"),
    "terminal speed": ("53*tanh(0.185*t)", "t=0:20"),
    "water waves": ("sqrt(9.81*k*tanh(k*h))", "k=0.02:1 h=0.5:12"),
    "Bernoulli": ("p + r*v**2/2 + 9.81*r*h", "p=5e4:3e5 r=700:1300 v=-15:15 h=-10:10"),
    "Dittus-Boelter": ("0.023*R**0.8*P**0.4", "R=1e4::1e6 P=0.7::100"),
    "Ranz-Marshall": ("2 + 0.6*sqrt(R)*P**(1/3)", "R=0:200 P=0.6:10"),
    "Ergun": ("150*m*v*(1 - e)**2/(d**2*e**3)", "m=1e-5::1e-3 v=0.01:1 e=0.3:0.6 d=1e-3:1e-2"),
    "Manning": ("R**(2/3)*sqrt(S)/n", "R=0.1:5 S=1e-4::1e-2 n=0.01:0.06"),
    "pipe loss": ("2*pi*k*(T - S)/log(b/a)", "k=0.03:1 T=280:500 S=260:320 a=0.01:0.04 b=0.05:0.2"),
    "log-mean difference": ("(a - b)/log(a/b)", "a=30:90 b=2:25"),
    "cantilever": ("F*x**2*(3*L - x)/(6*Y*J)", "F=-5e3:5e3 x=0:2 L=2:5 Y=7e10:2e11 J=1e-6::1e-4"),
    "von Mises": ("sqrt(a**2 - a*b + b**2 + 3*t**2)", "a=-2e8:2e8 b=-2e8:2e8 t=-1e8:1e8"),
    "rocket": ("u*log(M/m) - 9.81*t", "u=2e3:4.5e3 M=2e5:6e5 m=2e4:1e5 t=0:200"),
    "vis-viva": ("sqrt(1.327e20*(2/r - 1/a))", "r=5e10:2e11 a=1.2e11:8e11"),
    "isentropic flow": ("p*(1 + 0.2*M**2)**3.5", "p=2e4:1e5 M=0:2.5"),
    "Sutherland": ("1.458e-6*T**1.5/(T + 110.4)", "T=100:1500"),
    "logistic growth": ("K/(1 + 49*exp(-0.8*t))", "K=1e3:1e6 t=0:12"),
    "Compton": ("U/(1 + 1.957e-6*U*(1 - cos(a)))", "U=5e4:2e6 a=0:3.14"),
}  # fmt: skip
PROCESS = {
    "Clausius-Clapeyron": ("101325*exp(-H/8.314*(1/T - 1/373.15))", "H=3e4:4.5e4 T=290:420"),
    "Redlich-Kwong": ("8.314*T/(V - 3e-5) - 6.46/(sqrt(T)*V*(V + 3e-5))",
                      "T=320:600 V=9e-5::2e-3"),
    "BET": ("0.012*85*x/((1 - x)*(1 + 84*x))", "x=0.01:0.7"),
    "Freundlich": ("3.4e-3*m*c**0.37", "m=0.1:5 c=1e-6::1e-1"),
    "Henderson-Hasselbalch": ("4.76 + 0.4343*log(b/a)", "a=1e-4::1 b=1e-4::1"),
    "Butler-Volmer": ("2e-3*(exp(4600*e/T) - exp(-7000*e/T))", "e=-0.12:0.15 T=280:360"),
    "second-order decay": ("c/(1 + 0.034*c*t)", "c=0.05:3 t=0:600"),
    "series reaction": ("1.6*c*(exp(-0.012*t) - exp(-0.047*t))", "c=0.1:2 t=0:300"),
    "van Deemter": ("1.7*d + 2.4e-9/u + 6.1e7*d**2*u", "d=2e-6:1e-5 u=2e-4::1e-2"),
    "Kohlrausch": ("(0.01499 - 2.96e-4*sqrt(c))*c", "c=0:100"),
    "Vogel": ("2.94e-5*exp(507.9/(T - 149.3))", "T=275:450"),
    "Stokes settling": ("0.545*(p - r)*d**2/m", "p=900:8e3 r=700:1300 d=1e-6::2e-4 m=3e-4::1"),
    "orifice": ("0.48*d**2*sqrt(2*p/(r*(1 - (d/D)**4)))",
                "d=0.01:0.07 D=0.1:0.2 p=1e2::1e5 r=1::1e3"),
    "Swamee-Jain": ("1.325/log(e/3.7 + 5.74/R**0.9)**2", "e=1e-6::1e-2 R=5e3::1e8"),
    "fin": ("tanh(L*sqrt(2*h/(k*t)))/(L*sqrt(2*h/(k*t)))",
            "L=0.01:0.1 h=10:300 k=20:400 t=1e-3:4e-3"),
    "wall": ("A*(T - S)/(1/h + L/k + 0.04)",
             "A=1:50 T=285:300 S=250:310 h=3:25 L=0.05:0.4 k=0.1:2"),
    "Hertz": ("4*Y*sqrt(R)*d**1.5/3", "Y=1e9::2e11 R=1e-3::0.1 d=0:1e-5"),
    "Ramberg-Osgood": ("s/2.05e11 + 0.002*(s/y)**7.3", "s=0:4e8 y=2.5e8:4.5e8"),
    "thick cylinder": ("p*(b**2 + a**2)/(b**2 - a**2)", "p=1e5::1e8 a=0.02:0.1 b=0.12:0.3"),
    "thermistor": ("1/(1.13e-3 + 2.34e-4*log(R))", "R=200::3e5"),
    "MOSFET": ("2.3e-4*W*(V - 0.7)**2*(1 + 0.04*U)", "W=1:50 V=0.8:3.3 U=1:10"),
    "Gaussian plume": ("Q/(pi*u*s**2)*exp(-y**2/(2*s**2))", "Q=1::1e3 u=1:12 s=20:90 y=-120:120"),
}  # fmt: skip
LISTED = {"engineering": ENGINEERING, "process": PROCESS}


def drawn(span, rows, rng):
    if "::" in span:
        return np.exp(rng.uniform(*np.log(np.array(span.split("::"), float)), rows))
    return rng.uniform(*np.array(span.split(":"), float), rows)


def cases(group, rows, seed):
    """Each law's name, expression and inputs."""
    if group in LISTED:
        listed = [
            (name, law, dict(s.split("=") for s in spans.split()))
            for name, (law, spans) in LISTED[group].items()
        ]
    else:
        folder = Path(os.environ["EVOPLUG_DATA"])
        table = pd.read_csv(folder / "laws.csv").query("group == @group")
        listed = [
            (
                row.name,
                row.formula,
                dict(zip(row.variables.split(), row.ranges.split(), strict=True)),
            )
            for row in table.itertuples()
        ]
    for name, law, spans in listed:
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({column: drawn(span, rows, rng) for column, span in spans.items()})
        if group == "strogatz":
            X = pd.read_csv(folder / "strogatz.csv").query("name == @name")[list(spans)]
        words = {"arcsin": sympy.asin, "ln": sympy.log} | {c: sympy.Symbol(c) for c in spans}
        yield name, sympy.sympify(law, words), X


def evaluated(expression, X, unknowns=()):
    function = sympy.lambdify([list(unknowns), *map(sympy.Symbol, X)], expression, dummify=True)
    return lambda values=(): np.broadcast_to(function(values, *X.to_numpy().T), len(X))


def is_recovered(formula, law, X):
    lengths = [len(list(sympy.preorder_traversal(e))) for e in (formula, law)]
    if lengths[0] > 6 + 1.5 * lengths[1]:
        return False
    multiples = {number: sympy.Dummy() for number in formula.atoms(sympy.Float)}
    loosened = formula.xreplace({number: number * m for number, m in multiples.items()})
    predict = evaluated(loosened, X, multiples.values())
    truth = evaluated(law, X)()
    scale = np.abs(truth) + np.abs(truth).mean()

    def misses(values):
        with np.errstate(all="ignore"):
            return np.clip(np.nan_to_num((predict(values) - truth) / scale, nan=1e3), -1e3, 1e3)

    values = np.ones(len(multiples))
    if multiples:
        values = least_squares(misses, values, method="lm", xtol=1e-15, ftol=1e-15).x
    return np.abs(misses(values)).max() < 1e-8 and np.all(np.abs(values) > 1e-3)


def by_evoplug(X, y, options):
    """The one formula that it shows, and the CPU seconds."""
    from evoplug_neural_tree import NeuralTreeRegressor

    model = NeuralTreeRegressor(
        options.method, max_evaluations=options.evaluations, random_state=options.seed
    )
    began = time.process_time()
    model.fit(X, y)
    seconds = time.process_time() - began
    return [model.to_sympy()], seconds


def by_operon(X, y, options):
    """Any formula of its front may count, also without the intercept that it always adds."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,asin,constant,variable",
        objectives=["r2", "length"], optimizer_iterations=5, population_size=200, max_length=30,
        max_evaluations=int(options.evaluations or 100_000), random_state=options.seed,
    )  # fmt: skip
    began = time.process_time()
    model.fit(X.to_numpy(), y)
    seconds = time.process_time() - began
    symbols = {f"v{place}": sympy.Symbol(name) for place, name in enumerate(X)}
    # Judging is slow, and a formula that fits clearly worse than the best is not the law.
    least = min(member["mean_squared_error"] for member in model.pareto_front_)
    close = [
        m for m in model.pareto_front_ if m["mean_squared_error"] <= 1.2 * least + 1e-4 * y.var()
    ]
    texts = [model.get_model_string(member["tree"], 10, list(symbols)) for member in close]
    formulas = [
        sympy.sympify(text.replace("^", "**"), symbols) for text in sorted(texts, key=len)[:3]
    ]
    formulas += [formula.as_coeff_Add()[1] for formula in formulas]
    return formulas, seconds


def by_pysr(X, y, options):
    """Three seconds on one core, after a first fit that Julia spends compiling."""
    from pysr import PySRRegressor

    model = PySRRegressor(
        binary_operators=["+", "-", "*", "/"],
        unary_operators=["square", "sqrt", "exp", "log", "sin", "cos", "tanh"],
        niterations=10_000, timeout_in_seconds=3, maxsize=30, procs=0, multithreading=False,
        update=False, progress=False, verbosity=0, temp_equation_file=True,
    )  # fmt: skip
    if not hasattr(options, "is_compiled"):
        options.is_compiled = model.fit(X.to_numpy(), y)
    began = time.process_time()
    front = model.fit(X.to_numpy(), y).equations_
    seconds = time.process_time() - began
    close = front[front["loss"] <= 1.2 * front["loss"].min() + 1e-4 * y.var()]
    symbols = {sympy.Symbol(f"x{place}"): sympy.Symbol(name) for place, name in enumerate(X)}
    return [formula.xreplace(symbols) for formula in close["sympy_format"][:3]], seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=[*LISTED, "feynman", "strogatz"])
    parser.add_argument("--noise", type=float, default=0.0, help="a share of the target's RMS")
    parser.add_argument("--relative", action="store_true", help="or else of each value")
    parser.add_argument("--irrelevant", type=int, default=0, help="inputs to add")
    parser.add_argument("--outliers", type=float, default=0.0, help="a share of the rows")
    parser.add_argument("--every", type=int, default=1, help="take every n-th law")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--only", help="names, with commas between")
    parser.add_argument("--method", default="formula")
    parser.add_argument("--evaluations", type=float)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    outcomes = []
    for name, law, X in list(cases(options.group, options.rows, options.seed))[:: options.every]:
        if options.only and name not in options.only.split(","):
            continue
        rng = np.random.default_rng([options.seed, 1])
        X = X.assign(
            **{f"z{n}": 10.0**n * rng.uniform(-n, 3, len(X)) for n in range(options.irrelevant)}
        )
        y = evaluated(law, X)()
        size = np.abs(y) if options.relative else np.sqrt(np.mean(y**2))
        y = y + options.noise * size * rng.normal(size=len(y))
        is_outlier = rng.random(len(y)) < options.outliers
        y = y + is_outlier * 3 * y.std() * rng.normal(size=len(y))
        fitted = {"operon": by_operon, "pysr": by_pysr}.get(options.method, by_evoplug)
        formulas, seconds = fitted(X, y, options)
        hit = next((formula for formula in formulas if is_recovered(formula, law, X)), None)
        outcomes.append((hit is not None, seconds))
        shown = (formulas[0] if hit is None else hit).evalf(4)
        print(f"{'MISS' if hit is None else 'ok  '} {seconds:4.1f} s {name}: {shown}", flush=True)
    recovered, seconds = np.transpose(outcomes)
    print(f"{recovered.sum():.0f} of {len(outcomes)}, in {seconds.mean():.2f} s of CPU time each")


if __name__ == "__main__":
    main()
