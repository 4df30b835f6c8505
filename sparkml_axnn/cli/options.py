"""Arguments that several commands take."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from sparkml_axnn.config.diagnostics import SCALES
from sparkml_axnn.io.formats import FORMATS

Format = StrEnum("Format", list(FORMATS))  # type: ignore[misc]


Scale = StrEnum("Scale", SCALES)  # type: ignore[misc]
_SPARK = "Spark"
ConfigPath = Annotated[str, Argument(metavar="CONFIG", help="A YAML config.")]
ModelPath = Annotated[str, Argument(metavar="MODEL", help="A model folder.")]
ModelOut = Annotated[str, Option(metavar="MODEL", help="The model folder to write.")]
DevelopmentData = Annotated[str | None, Option(metavar="PATH", help="The development data, in place of data.path.")]
DATA_HELP = f"A file, folder or glob ({', '.join(FORMATS)}), a Delta table, or table:NAME."
Data = Annotated[str, Option(metavar="PATH", help=DATA_HELP)]
Where = Annotated[str | None, Option(metavar="SQL", help="Use only the rows that meet this Spark SQL condition.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier output, once the new one is whole.")]
Master = Annotated[
    str | None,
    Option(metavar="URL", help="The cluster. By default Spark runs on all local cores.", rich_help_panel=_SPARK),
]
Conf = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="A Spark setting; may be repeated.", rich_help_panel=_SPARK)
]
Experiment = Annotated[
    str | None,
    Option("--mlflow", metavar="EXPERIMENT", help="Log the settings and metrics there.", rich_help_panel="MLflow"),
]
LogsModel = Annotated[
    bool,
    Option(
        "--mlflow-model", help="Log the model too, with its reference rows: customers' data.", rich_help_panel="MLflow"
    ),
]
