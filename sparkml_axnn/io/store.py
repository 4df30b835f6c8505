"""A path: on this machine, on S3, or on any other file system that Spark reaches."""

import os
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sparkml_axnn.errors import InputError

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Location(ABC):
    path: str  # absolute

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.path.rpartition("/")[0] or "/")

    def hidden_sibling(self, suffix: str) -> Self:
        return self.parent / f".{self.name}.{suffix}"

    def holds(self, other: "Location") -> bool:
        ours, theirs = (re.sub("^s3[an]:", "s3:", own.uri) for own in (self, other))
        return f"{theirs}/".startswith(f"{ours.rstrip('/')}/")

    @property
    def uri(self) -> str:
        return self.path

    @property
    def renames_folders(self) -> bool:
        """At once. An object store moves their files one by one."""
        return True

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def entries(self) -> list[str] | None:
        """The names in a folder; None where it is not one."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def writing(self) -> AbstractContextManager[Any]:
        """A stream to write bytes to. It makes the folders above the file too."""

    def write(self, content: bytes) -> None:
        with self.writing() as stream:
            stream.write(content)

    def replace(self, content: bytes) -> None:
        """Write a file so that no reader finds a part of it."""
        if not self.renames_folders:  # An object appears whole.
            self.write(content)
            return
        for name in self.parent.entries() or []:
            if name.startswith(f".{self.name}.unfinished-"):
                (self.parent / name).remove()
        staged = self.hidden_sibling(f"unfinished-{uuid.uuid4().hex}")
        try:
            staged.write(content)
            staged.move_file(self)
        finally:
            staged.remove()

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def rename(self, target: Self) -> None:
        """A folder, to a path that is free."""

    @abstractmethod
    def move_file(self, target: Self) -> None:
        """Over any file that is there."""

    @abstractmethod
    def remove(self) -> None:
        """A file or a folder, if it exists."""


class _Local(Location):
    @property
    def uri(self) -> str:
        return f"file:{self.path}"

    def exists(self) -> bool:
        return Path(self.path).exists()

    def entries(self) -> list[str] | None:
        return os.listdir(self.path) if Path(self.path).is_dir() else None

    def read(self) -> bytes:
        return Path(self.path).read_bytes()

    def writing(self) -> AbstractContextManager[Any]:
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        return Path(self.path).open("wb")

    def make_folder(self) -> None:
        try:
            Path(self.path).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"Cannot write in {self}: {error.strerror}.") from None

    def rename(self, target: Self) -> None:
        Path(self.path).replace(target.path)

    move_file = rename

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)  # A killed run's executors may still be writing in it.
        if Path(self.path).is_file():
            Path(self.path).unlink(missing_ok=True)


def needs_spark(path: PathName) -> bool:
    return is_remote(path) and not os.fspath(path).startswith("s3://")


def is_remote(path: PathName) -> bool:
    return bool(re.match(r"(?!file:)[a-z][a-z0-9+.-]+:/", os.fspath(path)))


def locate(path: PathName, *, by_spark: bool = False) -> Location:
    """`s3://` needs no JVM, unless it is data to be read `by_spark`."""
    text = os.fspath(path)
    if not is_remote(text):
        return _Local(str(Path(re.sub(r"^file:(//)?", "", text)).expanduser().resolve()))
    from sparkml_axnn.io import remote_stores

    return remote_stores.Hadoop.at(text) if by_spark or needs_spark(text) else remote_stores.S3(text.rstrip("/"))
