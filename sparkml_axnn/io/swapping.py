"""Swap a whole folder into place, so that a crash at any step loses nothing and two runs never mix.

A folder is whole while it holds its marker file. Beside the destination lie, for a time:

    .NAME.run-ID/claim   that run may still publish; a later run takes the claim away
    .NAME.run-ID/busy-T  it was swapping at the time T; other runs wait for it
    .NAME.run-ID/new     its output
    .NAME.previous       the old output
    .NAME.moving         on an object store, the move that is under way
"""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import Location

PATIENCE = {True: 15, False: 300}  # seconds of silence after which a run is dead, by whether folders rename at once
_IN_TRANSIT = "_in_transit"


class Run:
    def __init__(self, destination: Location, marker: str) -> None:
        self._destination, self._marker = destination, marker
        self._previous, self._note = map(destination.hidden_sibling, ("previous", "moving"))
        self._home = destination.hidden_sibling(f"run-{uuid.uuid4().hex}")
        self.staged, self._sign = self._home / "new", self._home / "busy-0"

    @property
    def was_interrupted(self) -> bool:
        return self._previous.exists() or self._note.exists()

    @contextmanager
    def started(self) -> Iterator[Self]:
        """Take over from any other run, and put right what a killed one left."""
        self._destination.parent.make_folder()
        try:
            self._free_space()
            self._claim()
            try:
                with self._alone() as others:
                    self._repair()
                    for home in others:
                        home.remove()
                yield self
            except Exception:
                self._check_claim()  # Its files may have been taken from under it.
                raise
        finally:
            if not self._note.exists():  # Otherwise the next run may need these files.
                self._home.remove()

    def _free_space(self) -> None:
        """A dead run's output may be what fills the disk."""
        for home in self._others():
            (home / "claim").remove()
            if not self._is_busy(home) and not self._note.exists():
                (home / "new").remove()

    def _claim(self) -> None:
        with suppress(FileNotFoundError):  # A later run has already taken over.
            (self._home / "claim").write(b"")

    def _check_claim(self) -> None:
        if not (self._home / "claim").exists():
            raise InputError(f"A later run has taken over {self._destination}, so this one publishes nothing.")

    @contextmanager
    def committing(self) -> Iterator[None]:
        """The block may still refuse."""
        with self._alone():
            yield
            try:
                if self._is_whole(self._destination):
                    self._move(self._destination, self._previous)
                self._move(self.staged, self._destination)
            finally:
                self._repair()

    def _others(self) -> list[Location]:
        parent, prefix = self._destination.parent, f".{self._destination.name}.run-"
        names = [
            name for name in parent.entries() or [] if name.startswith(prefix) and len(name) == len(self._home.name)
        ]
        return [parent / name for name in names if name != self._home.name]

    @contextmanager
    def _alone(self) -> Iterator[list[Location]]:
        """A run says that it is busy and then checks its claim. Another takes the claim and then checks for that."""
        self._beat()
        try:
            self._check_claim()
            for home in (others := self._others()):
                (home / "claim").remove()
            while any(map(self._is_busy, others)):
                time.sleep(0.2)
                self._beat()
                self._check_claim()
            yield others
        finally:
            self._sign.remove()

    def _beat(self) -> None:
        """The time is in the name, and the new file comes before the old one goes, so there is no gap on any store."""
        earlier, self._sign = self._sign, self._home / f"busy-{time.time():.6f}"
        self._sign.write(b"")
        if earlier != self._sign:
            earlier.remove()

    def _is_busy(self, home: Location) -> bool:
        for _ in range(2):  # A listing can miss a file that is being replaced.
            with suppress(FileNotFoundError):
                times = [float(name[5:]) for name in home.entries() or [] if name.startswith("busy-")]
                if time.time() - max(times, default=0) < PATIENCE[home.renames_folders]:
                    return True
        return False

    def _is_whole(self, folder: Location) -> bool:
        return (folder / self._marker).exists()

    def _repair(self) -> None:
        if self._note.exists():
            self._move(*(self._destination.parent / name for name in json.loads(self._note.read())))
        if self._is_whole(self._previous) and not self._destination.entries():
            self._move(self._previous, self._destination)
        if self._is_whole(self._destination) or not self._is_whole(self._previous):
            (self._previous / self._marker).remove()
            self._previous.remove()

    def _move(self, source: Location, target: Location) -> None:
        """On an object store the marker leaves first and arrives last, and a move cut short can be run again."""
        if source.renames_folders:
            if target.entries() == []:
                target.remove()
            source.rename(target)
            return
        self._note.write(
            json.dumps([own.path.removeprefix(f"{self._destination.parent}/") for own in (source, target)]).encode()
        )
        for name in sorted(source.entries() or [], key=self._marker.__ne__):
            (source / name).move_file(target / (_IN_TRANSIT if name == self._marker else name))
            self._beat()
        source.remove()
        if (target / _IN_TRANSIT).exists():
            (target / _IN_TRANSIT).move_file(target / self._marker)
        self._note.remove()
