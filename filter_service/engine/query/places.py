"""What reading a query needs to know of places: their adjectives, and the commas of addresses."""

import tomllib
from importlib.resources import files

_TABLE = tomllib.loads(files(__package__).joinpath("places.toml").read_text("utf-8"))
_ADJECTIVES: dict[str, list[str]] = {
    country.strip().lower(): adjectives.split("/")
    for country, adjectives in (entry.split(": ") for entry in _TABLE["countries"].split(","))
}
_REGIONS = {*_ADJECTIVES, *(state.strip().lower() for state in _TABLE["states"].split(","))}
_CODES = set(_TABLE["codes"].split())
_LONGEST_NAME = 3


def adjectives(words: list[str]) -> list[str]:
    """Such as "Brazilian" for "Brazil", which no stemmer relates. None for other words."""
    return _ADJECTIVES.get(" ".join(words).lower(), [])


def is_address(before: list[str], after: list[str]) -> bool:
    """Whether a comma between these words leads from a town to its region: "Paris, Texas"."""
    town, sizes = before[-1], range(1, _LONGEST_NAME + 1)
    if after[0] in _CODES:
        return town.istitle()
    return (
        (town.istitle() or (town.islower() and after[0].islower()))
        and any(" ".join(after[:size]).lower() in _REGIONS for size in sizes)
        and not any(" ".join(before[-size:]).lower() in _REGIONS for size in sizes)
    )
