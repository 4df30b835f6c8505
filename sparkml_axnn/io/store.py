"""A path, on this machine or, given a scheme such as hdfs://, on any file system that Spark reaches."""

import os
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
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

    def holds(self, other: "Location") -> bool:
        return f"{other.uri}/".startswith(f"{self.uri.rstrip('/')}/")

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def entries(self) -> list[str] | None:
        """The names in a folder; None where it is not one."""

    @abstractmethod
    def read(self) -> bytes: ...

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Makes the folders above it too."""

    @abstractmethod
    def replace(self, content: bytes) -> None:
        """Write a file so that a reader finds the old one or the new, and never a part."""

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def rename(self, target: Self) -> None: ...

    @abstractmethod
    def remove_folder(self) -> None: ...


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

    def write(self, content: bytes) -> None:
        Path(self.path).parent.mkdir(parents=True, exist_ok=True)
        Path(self.path).write_bytes(content)

    def replace(self, content: bytes) -> None:
        staged = Path((self.parent / f".{self.name}.{uuid.uuid4().hex}").path)
        try:
            staged.write_bytes(content)
            staged.replace(self.path)
        finally:
            staged.unlink(missing_ok=True)

    def make_folder(self) -> None:
        try:
            Path(self.path).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"Cannot write in {self}: {error.strerror}.") from None

    def rename(self, target: Self) -> None:
        Path(self.path).rename(target.path)

    def remove_folder(self) -> None:
        shutil.rmtree(self.path)


class _Hadoop(Location):
    @property
    def uri(self) -> str:
        return self.path

    def exists(self) -> bool:
        system, path = _hadoop(self.path)
        return bool(system.exists(path))

    def entries(self) -> list[str] | None:
        system, path = _hadoop(self.path)
        return [status.getPath().getName() for status in system.listStatus(path)] if system.isDirectory(path) else None

    def read(self) -> bytes:
        system, path = _hadoop(self.path)
        stream = system.open(path)
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, content: bytes) -> None:
        system, path = _hadoop(self.path)
        stream = system.create(path)
        try:
            stream.write(content)
        finally:
            stream.close()

    def replace(self, content: bytes) -> None:
        (staged := self.parent / f".{self.name}.{uuid.uuid4().hex}").write(content)
        self.remove_folder()
        staged.rename(self)

    def make_folder(self) -> None:
        system, path = _hadoop(self.path)
        system.mkdirs(path)

    def rename(self, target: Self) -> None:
        system, path = _hadoop(self.path)
        # Hadoop moves a folder into an existing one, and reports failure by its result alone.
        if target.exists() or not system.rename(path, _hadoop(target.path)[1]):
            raise OSError(f"Could not rename {self} to {target}.")

    def remove_folder(self) -> None:
        system, path = _hadoop(self.path)
        system.delete(path, True)


def _hadoop(uri: str) -> tuple[Any, Any]:
    from pyspark.sql import SparkSession

    from sparkml_axnn.engine.failures import readable_failures

    spark: Any = SparkSession.getActiveSession()
    if not hasattr(spark, "_jsparkSession"):
        raise InputError(
            f"{uri} is reached through Spark's file systems, so start a SparkSession (not Spark Connect) first."
        )
    with readable_failures():
        path = spark._jvm.org.apache.hadoop.fs.Path(uri)
        system = path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    return system, system.makeQualified(path)


def is_remote(path: PathName) -> bool:
    return bool(re.match(r"(?!file:)[a-z][a-z0-9+.-]+:/", os.fspath(path)))


def locate(path: PathName) -> Location:
    text = os.fspath(path)
    if is_remote(text):
        return _Hadoop(_hadoop(text)[1].toString())
    return _Local(str(Path(re.sub(r"^file:(//)?", "", text)).expanduser().resolve()))
