"""Bind the columns that a config or model names to those that the data has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sparkml_axnn.errors import InputError, listing, suggestion


def folded_name(name: str) -> str:
    return name.strip().lower()


def bind(available: Sequence[str], wanted: Iterable[str]) -> dict[str, int]:
    """Each wanted column's position: by its exact name, else ignoring letter case and outer spaces."""
    alike = defaultdict(list)
    for position, name in enumerate(available):
        alike[folded_name(name)].append(position)
    positions, absent = {}, []
    for name in wanted:
        candidates = alike.get(folded_name(name), [])
        candidates = [position for position in candidates if available[position] == name] or candidates
        if len(candidates) > 1:
            raise InputError(f"The data has {len(candidates)} columns named '{name}'. Rename or drop all but one.")
        if candidates:
            positions[name] = candidates[0]
        else:
            absent.append(name)
    if absent:
        unclaimed = [name for position, name in enumerate(available) if position not in positions.values()]
        raise InputError(
            f"The data has no column {listing(dict.fromkeys(absent))}.{suggestion(absent[0], unclaimed)} "
            f"Its columns are {listing(available, 12)}."
        )
    return positions
