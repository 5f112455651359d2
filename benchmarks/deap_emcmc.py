"""The baseline: Zhang and Cho's eMCMC for the laser, in DEAP and vectorised NumPy alone.

It shares no code with evoplug. Each evaluation runs the tree over all rows at once. With
``cached=True`` units also keep their outputs, and a weight change redoes only the path to the root.
"""

import math
import random

import numpy as np
from deap import base, tools

N_INPUTS, BRANCHES, MIN_DEPTH, MAX_DEPTH, MEAN_DEPTH = 3, 3, 3, 7, 5
PARENTS, OFFSPRING, CROSSOVER_RATE, NOISE = 50, 100, 2 / 3, 0.05
UNITS = ("sigma", "pi")


class Node:
    """A unit, whose ``weights[0]`` is its bias, or a leaf, whose label is an input's column."""

    __slots__ = ("children", "label", "output", "weights")

    def __init__(self, label, children=(), weights=()):
        self.label, self.children, self.weights = label, list(children), list(weights)

    def copy(self):
        return Node(self.label, [child.copy() for child in self.children], self.weights)

    def depth(self) -> int:
        return 1 + max(child.depth() for child in self.children) if self.children else 0

    def paths(self, above=()):
        """For each node at or below this one, the nodes from it up to the root."""
        path = (self, *above)
        yield path
        for child in self.children:
            yield from child.paths(path)

    def evaluate(self, columns, recursive=True) -> np.ndarray:
        if not self.children:
            self.output = columns[self.label]
            return self.output
        inputs = [c.evaluate(columns) if recursive else c.output for c in self.children]
        if self.label == "sigma":
            negated = -self.weights[0]
            for weight, values in zip(self.weights[1:], inputs, strict=True):
                negated = negated - weight * values
        else:
            negated = -math.prod(self.weights)
            for values in inputs:
                negated = negated * values
        self.output = 1.0 / (1.0 + np.exp(negated))
        return self.output


class Posterior(base.Fitness):
    weights = (1.0,)


class Individual:
    def __init__(self, root: Node):
        self.root, self.fitness = root, Posterior()

    def clone(self):
        twin = Individual(self.root.copy())  # Much faster than the toolbox's deepcopy.
        twin.fitness.wvalues = self.fitness.wvalues
        return twin


def size_range(depth: int) -> tuple[int, int]:
    return 2 * depth + 1, (BRANCHES ** (depth + 1) + BRANCHES**depth - 2) // (BRANCHES - 1)


def log_structure_prior(depth: int) -> float:
    rate = MEAN_DEPTH - MIN_DEPTH
    masses = [rate**n * math.exp(-rate) / math.factorial(n) for n in range(MAX_DEPTH - MIN_DEPTH)]
    fewest, most = size_range(depth)
    return math.log([*masses, 1 - sum(masses)][depth - MIN_DEPTH] / (most - fewest + 1))


def sample() -> Individual:
    depth = min(MIN_DEPTH + np.random.poisson(MEAN_DEPTH - MIN_DEPTH), MAX_DEPTH)
    left = random.randint(*size_range(depth)) - (2 * depth + 1)
    root, roomy, leaves = Node(0), [], []
    for level in reversed(range(depth)):
        root = Node(0, [root])
        roomy.append((root, level))
    lowest = roomy[0][0]
    while left:
        if left == 1 and not roomy:
            lowest.children.pop()
            left = 2
        pick = random.randrange(len(roomy) + (len(leaves) if left > 1 else 0))
        if pick >= len(roomy):
            roomy.append(leaves.pop(pick - len(roomy)))
            pick, left = len(roomy) - 1, left - 1
        (unit, level), leaf, left = roomy[pick], Node(0), left - 1
        unit.children.append(leaf)
        if level + 1 < depth:
            leaves.append((leaf, level + 1))
        if len(unit.children) == BRANCHES:
            roomy.pop(pick)
    relabel(root)
    for node, *_ in root.paths():
        if node.children:
            node.weights = [random.gauss(0, 1) for _ in range(len(node.children) + 1)]
    return Individual(root)


def relabel(top: Node) -> None:
    for node, *_ in top.paths():
        node.label = random.choice(UNITS) if node.children else random.randrange(N_INPUTS)


def mutate(individual: Individual) -> None:
    relabel(random.choice(list(individual.root.paths()))[0])


def crossover(host: Individual, donor: Individual) -> None:
    cut, socket = random.choice(list(host.root.paths())[1:])[:2]
    graft, stem = random.choice(list(donor.root.paths())[1:])[:2]
    place = socket.children.index(cut)
    socket.children[place] = graft.copy()
    socket.weights[place + 1] = stem.weights[stem.children.index(graft) + 1]


def log_likelihood(root: Node, y: np.ndarray) -> float:
    residuals = root.output - y
    return -(len(y) * math.log(2 * math.pi * NOISE**2) + (residuals @ residuals) / NOISE**2) / 2


def evaluate(individual: Individual, columns, y) -> tuple[float]:
    root = individual.root
    root.evaluate(columns)
    weights = [weight for node, *_ in root.paths() for weight in node.weights]
    log_weights = -(sum(w * w for w in weights) + len(weights) * math.log(2 * math.pi)) / 2
    return (log_likelihood(root, y) + log_weights + log_structure_prior(root.depth()),)


def accept(delta: float) -> bool:
    return delta >= 0 or random.random() < math.exp(delta)


def sweep(individual: Individual, columns, y, cached: bool) -> int:
    root, (score,) = individual.root, individual.fitness.values
    edges = [(path, i) for path in root.paths() for i in range(len(path[0].weights))]
    random.shuffle(edges)
    root.evaluate(columns)
    likelihood = log_likelihood(root, y)
    for path, i in edges:
        weights, outputs = path[0].weights, [unit.output for unit in path]
        old = weights[i]
        weights[i] += random.gauss(0, 1)
        if cached:
            for unit in path:
                unit.evaluate(columns, recursive=False)
        else:
            root.evaluate(columns)
        trial = log_likelihood(root, y)
        delta = trial - likelihood + (old**2 - weights[i] ** 2) / 2
        if accept(delta):
            score, likelihood = score + delta, trial
        else:
            weights[i] = old
            for unit, output in zip(path, outputs, strict=True):
                unit.output = output
    individual.fitness.values = (score,)
    return len(edges)


@np.errstate(over="ignore")
def run(X, y, evaluations: int, seed: int, cached: bool = False) -> tuple[Node, int]:
    """The best tree ever seen, and the evaluations spent."""
    random.seed(seed)
    np.random.seed(seed)
    columns = list(np.ascontiguousarray(X.T))
    toolbox = base.Toolbox()
    toolbox.register("clone", Individual.clone)
    toolbox.register("evaluate", evaluate, columns=columns, y=y)
    toolbox.register("mate", crossover)
    toolbox.register("mutate", mutate)
    toolbox.register("sweep", sweep, columns=columns, y=y, cached=cached)
    toolbox.register("select", tools.selBest)

    population = tools.initRepeat(list, sample, PARENTS)
    for individual in population:
        individual.fitness.values = toolbox.evaluate(individual)
    best, spent = toolbox.select(population, 1)[0], PARENTS
    while spent < evaluations:
        offspring = []
        for index in range(OFFSPRING):
            parent = population[index % PARENTS]
            child = toolbox.clone(parent)
            if random.random() < CROSSOVER_RATE:
                toolbox.mate(child, population[(index + random.randrange(1, PARENTS)) % PARENTS])
            else:
                toolbox.mutate(child)
            if legal := MIN_DEPTH <= child.root.depth() <= MAX_DEPTH:
                child.fitness.values = toolbox.evaluate(child)
                spent += 1
            if not (legal and accept(child.fitness.values[0] - parent.fitness.values[0])):
                child = toolbox.clone(parent)
            spent += toolbox.sweep(child)
            offspring.append(child)
        population = toolbox.select(offspring, PARENTS)
        best = toolbox.select([best, population[0]], 1)[0]
    return best.root, spent
