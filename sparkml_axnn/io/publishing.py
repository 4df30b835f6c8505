"""Write a folder beside its destination, and move it there only when it is whole."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.io.store import Location
from sparkml_axnn.io.swapping import Run

_SIGNATURE = b'"sparkml_axnn":'  # Every marker file records our version.
GENERATOR = "sparkml-axnn"  # A single file of ours names this as its generator, near its start.


@dataclass(frozen=True)
class FolderKind:
    """How to know a folder of ours: our `marker` is in it, and every other name fits `others`."""

    description: str
    marker: str
    others: str

    def strangers(self, entries: Iterable[str]) -> list[str]:
        ours = re.compile(rf"{re.escape(self.marker)}|{self.others}|\..+\.crc|\.DS_Store")
        return sorted(name for name in entries if not ours.fullmatch(name))


def _check_apart(destination: Location, inputs: Iterable[Location]) -> None:
    for source in inputs:
        if destination.holds(source) or source.holds(destination):
            raise InputError(f"The output {destination} overlaps {source}, which this run reads. Choose another path.")


def already_exists(destination: object) -> InputError:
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
        raise already_exists(destination)


def publish_file(destination: Location, content: bytes) -> None:
    destination.parent.make_folder()
    destination.replace(content)


def check_destination(
    destination: Location, kind: FolderKind, *, overwrite: bool, inputs: Iterable[Location] = ()
) -> None:
    """Refuse a destination that publishing would harm. Call it before the work too, to fail early."""
    _check_apart(destination, inputs)
    try:
        if Run(destination, kind.marker).was_interrupted:
            with Run(destination, kind.marker).started():
                pass
        _check_replaceable(destination, kind, overwrite=overwrite)
    except FileNotFoundError:  # Another run is swapping it. This is checked again before publishing.
        pass


def _check_replaceable(destination: Location, kind: FolderKind, *, overwrite: bool) -> None:
    entries = destination.entries()
    if not destination.exists() or entries == []:
        return
    if entries is None or kind.marker not in entries or _SIGNATURE not in (destination / kind.marker).read():
        raise InputError(
            f"{destination} exists and is not {kind.description}, so it is never replaced. Choose another path."
        )
    if not overwrite:
        raise already_exists(destination)
    if strangers := kind.strangers(entries):
        raise InputError(
            f"{destination} also holds {listing(strangers)}, which replacing it would delete. "
            "Move that away, or choose another path."
        )


@contextmanager
def publishing(destination: Location, kind: FolderKind, *, overwrite: bool) -> Iterator[Location]:
    """Yield a folder to fill. If the block fails, the destination stays as it was."""
    check_destination(destination, kind, overwrite=overwrite)
    with Run(destination, kind.marker).started() as run:
        yield run.staged
        with run.committing():
            _check_replaceable(destination, kind, overwrite=overwrite)
