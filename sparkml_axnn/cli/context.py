"""What commands do around their job: start Spark, open the data, guard the output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sparkml_axnn.config import Config, load_config
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.formats import Request
from sparkml_axnn.io.publishing import check_destination
from sparkml_axnn.io.store import Location, locate, needs_spark

if TYPE_CHECKING:
    from sparkml_axnn.bundle import Bundle
    from sparkml_axnn.engine import Rows
    from sparkml_axnn.engine.launcher import Launcher
    from sparkml_axnn.model import Model


@dataclass
class Context:
    master: str | None
    conf: Sequence[str] | None

    @cached_property
    def launcher(self) -> "Launcher":
        from sparkml_axnn.engine.launcher import Launcher

        if (self.master or "").startswith("sc:"):
            raise InputError(
                "Commands need Spark's own file systems, which Spark Connect hides. Use the Python API there."
            )
        if malformed := [setting for setting in self.conf or () if "=" not in setting]:
            raise InputError(f"--conf takes KEY=VALUE, but got '{malformed[0]}'.")
        return Launcher(self.master, dict(setting.split("=", 1) for setting in self.conf or ()))

    def locate(self, path: str) -> Location:
        if needs_spark(path):
            _ = self.launcher.spark
        return locate(path)

    def load(self, path: str) -> "Model":
        from sparkml_axnn.model import load

        return load(self.locate(path).path)

    def load_named(self, paths: Sequence[str]) -> dict[str, "Bundle"]:
        """By their folders' names, or their paths where those repeat."""
        names = [self.locate(path).name for path in paths]
        return {
            name if names.count(name) == 1 else path: self.load(path).bundle
            for name, path in zip(names, paths, strict=True)
        }

    def portfolio(self, data: str, where: str | None, bundles: Iterable["Bundle"]) -> tuple["Rows", list[Location]]:
        """Its rows, read as the first model's config says, and the places that no output may overlap."""
        from sparkml_axnn.io.reading import open_rows

        first, *others = bundles
        config, inputs = first.config, [name for own in (first, *others) for name in own.inputs]
        rows, places = open_rows(self.launcher, data, Request(config.data.csv, inputs, config.code_columns(inputs)))
        return rows.where(where) if where else rows, places

    def check_model_output(self, out: str, overwrite: bool, reads: Sequence[str] = ()) -> None:
        from sparkml_axnn.model import MODEL_FOLDER

        check_destination(
            self.locate(out), MODEL_FOLDER, overwrite=overwrite, inputs=[self.locate(path) for path in reads]
        )

    def development(self, config: Config, out: str, *, fits: bool = False) -> tuple["Rows", Config]:
        """The rows, and the config with any decimal mark that they showed, so that scoring does not guess again."""
        from sparkml_axnn.engine.preflight import check_cluster
        from sparkml_axnn.features.roles import known_columns
        from sparkml_axnn.io.reading import open_rows
        from sparkml_axnn.model import MODEL_FOLDER

        data, compute = config.data, config.compute
        if data.path is None:
            raise InputError("There is no data to read: pass --data, or set data.path in the config.")
        needs_tasks = fits and (compute.workers not in ("auto", 1) or compute.device != "cpu" or not self.launcher.host)
        if needs_tasks:
            check_cluster(self.launcher.spark, config)
        request = Request(data.csv, known_columns(config), config.code_columns(data.features or []))
        rows, places = open_rows(self.launcher, data.path, request)
        check_destination(self.locate(out), MODEL_FOLDER, overwrite=True, inputs=places)
        if rows.csv and rows.csv != data.csv:
            config = config.settled(csv=rows.csv.model_dump(exclude_unset=True))
        return rows.in_spark() if needs_tasks else rows, config


def with_data(config: Config, path: str | None, where: str | None) -> Config:
    """`--data` replaces data.path. `--where` applies as well as data.where."""
    settings, own = config.given(), config.data.where
    changes = {"path": path, "where": f"({own}) AND ({where})" if own and where else where}
    settings["data"] |= {key: value for key, value in changes.items() if value}
    return load_config(settings)
