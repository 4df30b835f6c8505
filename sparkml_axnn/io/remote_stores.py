"""Paths on Hadoop's file systems, through Spark, and on S3, through Arrow."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import cache
from typing import Any, Self

from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import Location

_NOT_ALLOWED = r"ACCESS_DENIED|NO_SUCH_BUCKET|SIGNATURE|ACCESS_KEY|HTTP status (301|40[03])|region"
_OBJECT_STORES = {"s3", "s3a", "s3n", "gs", "wasb", "wasbs", "abfs", "abfss", "oss", "cos", "cosn", "swift"}


class Hadoop(Location):
    @classmethod
    def at(cls, uri: str) -> "Hadoop":
        """A path with no scheme is on the default file system."""
        return cls(_hadoop(uri)[1].toString())

    @property
    def renames_folders(self) -> bool:
        return self.path.partition(":")[0] not in _OBJECT_STORES

    def exists(self) -> bool:
        system, path = _hadoop(self.path)
        return bool(system.exists(path))

    def entries(self) -> list[str] | None:
        system, path = _hadoop(self.path)
        return [status.getPath().getName() for status in system.listStatus(path)] if system.isDirectory(path) else None

    def read(self) -> bytes:
        system, path = _hadoop(self.path)
        with closing(system.open(path)) as stream:
            return bytes(stream.readAllBytes())

    def writing(self) -> AbstractContextManager[Any]:
        system, path = _hadoop(self.path)
        return closing(system.create(path))

    def make_folder(self) -> None:
        system, path = _hadoop(self.path)
        system.mkdirs(path)

    def rename(self, target: Self) -> None:
        system, path = _hadoop(self.path)
        # Hadoop moves a folder into an existing one, and reports failure by its result alone.
        if target.exists() or not system.rename(path, _hadoop(target.path)[1]):
            raise OSError(f"Could not rename {self} to {target}.")

    def move_file(self, target: Self) -> None:
        target.parent.make_folder()
        if not target.exists():
            self.rename(target)
            return
        # Hadoop does not rename over a file, so the old one waits aside until the new one is there.
        (aside := target.hidden_sibling("replaced")).remove()
        target.rename(aside)
        try:
            self.rename(target)
        finally:
            if not target.exists():
                aside.rename(target)
            aside.remove()

    def remove(self) -> None:
        system, path = _hadoop(self.path)
        system.delete(path, True)


def _hadoop(uri: str) -> tuple[Any, Any]:
    from pyspark.sql import SparkSession

    from sparkml_axnn.engine.cluster import is_connect
    from sparkml_axnn.engine.failures import readable_failures

    spark: Any = SparkSession.getActiveSession()
    if is_connect(spark):
        raise InputError(
            f"{uri} is reached through Spark's file systems, so start a SparkSession (not Spark Connect) first."
        )
    with readable_failures():
        path = spark._jvm.org.apache.hadoop.fs.Path(uri)
        system = path.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
    return system, system.makeQualified(path)


@cache
def _s3(endpoint: str | None) -> Any:
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(endpoint_override=endpoint)


class S3(Location):
    """Credentials, the region and any other endpoint come from the usual AWS variables."""

    @property
    def key(self) -> str:
        return self.path.removeprefix("s3://")

    @property
    def renames_folders(self) -> bool:
        return False

    @contextmanager
    def system(self) -> Iterator[Any]:
        try:
            yield _s3(os.environ.get("AWS_ENDPOINT_URL"))
        except OSError as error:
            if not re.search(_NOT_ALLOWED, str(error)):  # A retry may mend the others.
                raise
            raise InputError(f"Cannot use {self}. Check the bucket, AWS_REGION and the credentials. {error}") from None

    def _kind(self) -> str:
        with self.system() as system:
            return str(system.get_file_info(self.key).type.name)

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def entries(self) -> list[str] | None:
        from pyarrow.fs import FileSelector

        with self.system() as system:
            names = [info.base_name for info in system.get_file_info(FileSelector(self.key, allow_not_found=True))]
        return names if names or self._kind() == "Directory" else None

    def read(self) -> bytes:
        with self.system() as system, system.open_input_file(self.key) as stream:
            return bytes(stream.read())

    @contextmanager
    def writing(self) -> Iterator[Any]:
        with self.system() as system, system.open_output_stream(self.key, compression=None) as stream:
            yield stream

    def make_folder(self) -> None:
        """A folder is only a prefix."""

    def rename(self, target: Self) -> None:
        with self.system() as system:
            system.move(self.key, target.key)

    move_file = rename

    def remove(self) -> None:
        with self.system() as system, suppress(FileNotFoundError):  # A store may drop an emptied prefix at any time.
            if (kind := self._kind()) != "NotFound":
                (system.delete_dir if kind == "Directory" else system.delete_file)(self.key)
