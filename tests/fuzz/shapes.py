"""Shapes in terms of a program's three sizes, and the patterns in which the table of ops names them."""

import re
from dataclasses import dataclass

SIZE_NAMES = ("n", "m", "k")


@dataclass(frozen=True)
class Extent:
    """A sum of some of the program's sizes and a constant."""

    sizes: tuple[str, ...] = ()
    offset: int = 0

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(tuple(sorted(self.sizes + other.sizes)), self.offset + other.offset)

    def __str__(self) -> str:
        terms = [*self.sizes, str(self.offset)] if self.offset or not self.sizes else self.sizes
        return " + ".join(terms).replace("+ -", "- ")

    def at(self, sizes: dict[str, int]) -> int:
        return sum(sizes[name] for name in self.sizes) + self.offset


Shape = tuple[Extent, ...]
# What each letter of a pattern stands for. A letter is one extent, and `*` is a whole shape.
Bindings = dict[str, Shape]


def match(pattern: str, shape: Shape, bindings: Bindings) -> Bindings | None:
    """Extends the bindings so that a pattern such as `i j`, `*` or `scalar` describes the shape, if they allow it."""
    letters = [] if pattern == "scalar" else pattern.split()
    parts = [shape] if pattern == "*" else [(extent,) for extent in shape]
    if len(letters) != len(parts):
        return None
    extended = dict(bindings)
    fits = all(extended.setdefault(letter, part) == part for letter, part in zip(letters, parts, strict=True))
    return extended if fits else None


def resolve(pattern: str, bindings: Bindings) -> Shape:
    """The shape of a pattern whose letters are bound. Its extents may be sums, as in `i-1 j+k`."""
    if pattern == "scalar":
        return ()
    if pattern == "*":
        return bindings["*"]

    def term(text: str) -> Extent:
        return bindings[text][0] if text.isalpha() else Extent(offset=int(text))

    return tuple(sum(map(term, re.findall(r"[a-z]|-?\d+", word)), Extent()) for word in pattern.split())
