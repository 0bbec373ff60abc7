"""Chooses the sizes at which a function is tried."""

from math import prod

from body import Function
from shapes import SIZE_NAMES

# On both sides of the 16 elements up to which arrays unroll.
FIXED = (1, 2, 2, 3, 3, 4, 17, 24)
# Nothing, less than a pack, whole packs, odd sizes, and more than a fused loop's block.
SMALL = (0, 1, 2, 3, 5, 7, 8, 16)
LARGE = (4, 8, 33, 64, 131, 520, 1031, 2056)
TRIALS = (SMALL, SMALL + LARGE, (0, 1, 2, 3), LARGE, SMALL, SMALL + LARGE, LARGE, SMALL)


def draw(function: Function, choices: dict[str, tuple[int, ...]], most_cost: int) -> dict[str, int] | None:
    for _ in range(200):
        sizes = {name: function.rng.choice(choices[name]) for name in SIZE_NAMES}
        if all(extent.at(sizes) >= least for extent, least in function.least) and all(
            prod(max(extent.at(sizes), 1) for extent in cost) <= most_cost for cost in function.costs
        ):
            return sizes
    return None


def choose_sizes(function: Function, most_cost: int) -> tuple[dict[str, int], list[dict[str, int]]]:
    """The sizes that are fixed, and all sizes of each trial. They rise and fall, so a workspace is reused both ways."""
    rng = function.rng
    chance = rng.choice((0, 0, 0.5, 1))
    names = [name for name in SIZE_NAMES if rng.random() < chance]
    sample = draw(function, {name: FIXED if name in names else SMALL for name in SIZE_NAMES}, most_cost)
    fixed = {name: sample[name] for name in names} if sample else {}
    trials = [
        draw(function, {name: (fixed[name],) if name in fixed else pool for name in SIZE_NAMES}, most_cost)
        for pool in TRIALS
    ]
    found = [sizes for sizes in (*trials, sample) if sizes]
    return fixed, found[:2] if len(fixed) == len(SIZE_NAMES) else found
