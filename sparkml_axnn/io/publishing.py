"""Write a folder beside its destination, and move it there only when it is whole."""

import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.io.store import Location

GENERATOR = "sparkml-axnn"  # A single file of ours names this as its generator, near its start.


@dataclass(frozen=True)
class FolderKind:
    """How to know a folder of ours: `marker` is in it, and every other name fits `others`."""

    description: str
    marker: str
    others: str

    def strangers(self, entries: Iterable[str]) -> list[str]:
        ours = re.compile(rf"{re.escape(self.marker)}|{self.others}|\..+\.crc|\.DS_Store")
        return sorted(name for name in entries if not ours.fullmatch(name))


def _set_aside(destination: Location) -> Location:
    return destination.parent / f".{destination.name}.previous"


def _check_apart(destination: Location, inputs: Iterable[Location]) -> None:
    for source in inputs:
        if destination.holds(source) or source.holds(destination):
            raise InputError(f"The output {destination} overlaps {source}, which this run reads. Choose another path.")


def _already_exists(destination: Location) -> InputError:
    return InputError(f"{destination} already exists. Pass --overwrite (in Python, overwrite=True) to replace it.")


def check_file(destination: Location, *, overwrite: bool, inputs: Iterable[Location] = ()) -> None:
    _check_apart(destination, inputs)
    if not destination.exists():
        return
    if destination.entries() is not None or not re.search(
        rf'"generator"(: | content=)"{GENERATOR}"'.encode(), destination.read()[:300]
    ):
        raise InputError(
            f"{destination} exists and was not written by {GENERATOR}, so it is never replaced. Choose another path."
        )
    if not overwrite:
        raise _already_exists(destination)


def publish_file(destination: Location, content: bytes) -> None:
    destination.parent.make_folder()
    destination.replace(content)


def check_destination(
    destination: Location, kind: FolderKind, *, overwrite: bool, inputs: Iterable[Location] = ()
) -> None:
    """Refuse a destination that publishing would harm. Call it before the work too, to fail early."""
    _check_apart(destination, inputs)
    previous = _set_aside(destination)
    if previous.exists() and not destination.exists():  # A run was killed between its two renames.
        previous.rename(destination)
    entries = destination.entries()
    if not destination.exists() or entries == []:
        return
    if entries is None or kind.marker not in entries:
        raise InputError(
            f"{destination} exists and is not {kind.description}, so it is never replaced. Choose another path."
        )
    if not overwrite:
        raise _already_exists(destination)
    if strangers := kind.strangers(entries):
        raise InputError(
            f"{destination} also holds {listing(strangers)}, which replacing it would delete. "
            "Move that away, or choose another path."
        )


@contextmanager
def publishing(destination: Location, kind: FolderKind, *, overwrite: bool) -> Iterator[Location]:
    """Yield a folder to fill. If the block fails, the destination stays as it was."""
    check_destination(destination, kind, overwrite=overwrite)
    staged, previous = destination.parent / f".{destination.name}.staged-{uuid.uuid4().hex}", _set_aside(destination)
    staged.parent.make_folder()
    try:
        yield staged
        check_destination(destination, kind, overwrite=overwrite)
        if previous.exists():
            previous.remove_folder()
        if destination.exists():
            destination.rename(previous)
        staged.rename(destination)
    finally:
        if previous.exists():
            if destination.exists():
                previous.remove_folder()
            else:
                previous.rename(destination)
        if staged.exists():
            staged.remove_folder()
