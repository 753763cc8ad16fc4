"""Made-up names with addresses, drawn from a corpus's proper nouns, and careless copies of them."""

import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rove_jax.text.noise import add_noise

_ROADS = {"Street": "St", "Road": "Rd", "Avenue": "Ave", "Lane": "Ln", "Drive": "Dr", "Court": "Ct"}
_HOUSEMATES = 0.2  # These differ from the person before them in the given name alone.


class Person(NamedTuple):
    given: str
    family: str
    number: str
    street: str
    road: str
    town: str
    postcode: str

    def __str__(self) -> str:
        address = f"{self.number} {self.street} {self.road}, {self.town} {self.postcode}"
        return " ".join(f"{self.given} {self.family}, {address}".split())


def invent(count: int, lines: Iterable[str]) -> list[Person]:
    """Different people, in no order. A name is as common among them as it is in `lines`."""
    text, rng = "\n".join(lines), random.Random(0)
    ordinary = set(re.findall(" ([a-z]+) ", text[:5_000_000]))
    pairs = re.findall("[a-z] ([A-Z][a-z]{2,}) ([A-Z][a-z]{2,})", text)
    names = [pair for pair in pairs if ordinary.isdisjoint(map(str.lower, pair))]
    towns = [x for x in re.findall(" in ([A-Z][a-z]{2,})", text) if x.lower() not in ordinary]
    districts = {town: rng.randrange(100, 1000) for town in dict.fromkeys(towns)}
    persons: dict[Person, None] = {}
    person = None
    while len(persons) < count:
        given = rng.choice(names)[0]
        if person and rng.random() < _HOUSEMATES:
            person = person._replace(given=given)
        else:
            family, street, town = rng.choice(names)[1], rng.choice(names)[1], rng.choice(towns)
            number, postcode = int(1000 ** rng.random()), 100 * districts[town] + rng.randrange(100)
            road = rng.choice(list(_ROADS))
            person = Person(given, family, str(number), street, road, town, str(postcode))
        persons[person] = None
    return rng.sample(list(persons), count)


def written_again(persons: Sequence[Person], seed: int = 0) -> list[str]:
    """Each as a second clerk might enter it: shortened, reordered, incomplete and mistyped."""
    rng, copies = random.Random(seed), []
    for person in persons:
        changes = [
            (0.15, {"given": f"{person.given[0]}."}),
            (0.2, {"given": f"{person.family},", "family": person.given}),
            (0.5, {"road": _ROADS[person.road]}),
            (0.1, {"number": str(rng.randrange(1, 200))}),
            (0.15, {"town": ""}),
            (0.3, {"postcode": ""}),
        ]
        for chance, change in changes:
            if rng.random() < chance:
                person = person._replace(**change)
        copies.append(str(person).rstrip(","))
    return add_noise(copies, 0.2, kind="typing", seed=seed)
