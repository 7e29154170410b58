"""Tournament selection, crossover and mutation, for any kind of individual."""

from collections.abc import Hashable
from random import Random
from typing import Protocol, TypedDict, TypeVar

Individual = TypeVar("Individual", bound=Hashable)
REPEATS = 20  # a loop that has drawn so many times its budget has nothing new to try


class Species(Protocol[Individual]):
    """A kind of individual.

    The settings of each are the best of four on the capability tasks. None was tuned on the
    experiment's cells.
    """

    population: int
    tournament: int
    perfect: int  # the fitness of one that meets every public case

    def fresh(self) -> Individual: ...

    def child(self, mother: Individual, father: Individual) -> Individual: ...

    def fitness(self, individual: Individual) -> float: ...

    def render(self, individual: Individual) -> str: ...


class Bred(TypedDict):
    best: str  # the first individual that meets every case, as Python; empty where none does
    tried: int


def evolve(species: Species[Individual], random: Random, budget: int) -> Bred:
    """Breed until one is perfect. Only an individual that is new counts against the budget."""
    scores: dict[Individual, float] = {}
    parents: list[Individual] = []
    born: list[Individual] = []

    def fittest(individuals: list[Individual]) -> Individual:
        return max(individuals, key=lambda individual: scores[individual])

    def next_individual() -> Individual:
        if not parents:
            return species.fresh()
        mother = fittest(random.choices(parents, k=species.tournament))
        father = fittest(random.choices(parents, k=species.tournament))
        return species.child(mother, father)

    for _ in range(REPEATS * max(budget, species.population)):
        individual = next_individual()
        if individual not in scores:
            scores[individual] = species.fitness(individual)
            if scores[individual] >= species.perfect:
                return Bred(best=species.render(individual), tried=len(scores))
            if len(scores) == budget:
                break
        elif parents:  # copies would crowd the population out
            continue
        born.append(individual)
        if len(born) == species.population:
            parents = born
            born = [fittest(parents)]
    return Bred(best="", tried=len(scores))
