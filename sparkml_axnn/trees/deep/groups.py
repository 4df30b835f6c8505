"""Group rows that went the same ways at every split above a node.

A group's *pattern* has a bit for each slot whose conditions its rows miss, in words of 16.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.jit import inlined
from sparkml_axnn.trees.nodes import aligned_zeros
from sparkml_axnn.trees.simd import TILE

WORD = 16


class Groups(NamedTuple):
    """A stack of groupings. Level 0 is one group of all rows, and level d + 1 follows the split at depth d."""

    size: NDArray[np.int64]  # by level: how many groups
    number: NDArray[np.uint32]  # (level, row): twice the row's group, which leaves a bit for the next split
    before: NDArray[np.uint16]  # (level, word, group): its pattern above the level's split
    went_right: NDArray[np.uint16]  # (level, group)
    missed: NDArray[np.uint16]  # (word, group): the patterns at the node last entered
    occurs: NDArray[np.uint8]
    renumbered: NDArray[np.uint32]


def new_groups(n_rows: int, n_levels: int, n_words: int) -> Groups:
    room = (n_rows // TILE + 1) * TILE
    return Groups(
        np.ones(n_levels, np.int64),
        aligned_zeros((n_levels, room), np.uint32),
        aligned_zeros((n_levels, n_words, room), np.uint16),
        aligned_zeros((n_levels, room), np.uint16),
        aligned_zeros((n_words, room), np.uint16),
        np.zeros(2 * room, np.uint8),
        np.zeros(2 * room, np.uint32),
    )


@inlined
def enter(groups: Groups, level: int, slot: int, is_right: bool) -> None:
    """Set `missed` for one child of the level's split. The root, at level 0, counts as a left child."""
    went_right, side = groups.went_right[level], np.uint16(is_right)
    for word in range(len(groups.missed)):
        before, missed = groups.before[level, word], groups.missed[word]
        bit = np.uint16(1 << slot % WORD if slot // WORD == word else 0)
        for group in range(groups.size[level]):
            missed[group] = before[group] | (bit if went_right[group] != side else np.uint16(0))


@inlined
def refine(groups: Groups, level: int, n_rows: int) -> None:
    """Split the entered node's groups. `number[level]` comes with each row's old number, plus 1 where it goes right.

    Groups keep their order, so neighbours have like patterns, and sums over them do not depend on the batch.
    """
    number, occurs, renumbered = groups.number[level], groups.occurs, groups.renumbered
    n_keys, went_right = 2 * groups.size[level - 1], groups.went_right[level]
    for row in range(n_rows):
        occurs[number[row]] = 1
    count = np.uint64(0)
    for key in range(n_keys):
        renumbered[key], went_right[count] = count + count, key & 1
        count += np.uint64(occurs[key])
        occurs[key] = 0
    groups.size[level] = count
    for word in range(len(groups.missed)):
        before, missed = groups.before[level, word], groups.missed[word]
        for key in range(n_keys):  # A key that does not occur is overwritten by the next that does.
            before[renumbered[key] >> np.uint32(1)] = missed[np.uint64(key >> 1)]
    for row in range(n_rows):
        number[row] = renumbered[number[row]]
