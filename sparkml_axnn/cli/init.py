"""The `init` command."""

from typing import Annotated, Any

from typer import Argument, Option

from sparkml_axnn.cli.context import Context
from sparkml_axnn.cli.options import DATA_HELP, Conf, Master, Where
from sparkml_axnn.config import load_config

_CSV = "CSV"


def init(
    data: Annotated[str, Argument(metavar="DATA", help=DATA_HELP)],
    target: Annotated[str, Option(metavar="COL", help="The outcome. With no header, its position, or `last`.")],
    bad: Annotated[list[str] | None, Option(metavar="VALUE", help="A bad outcome; may be repeated.")] = None,
    good: Annotated[list[str] | None, Option(metavar="VALUE", help="A good one. Any others are then left out.")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="COL", help="The id; may be repeated.")] = None,
    delimiter: Annotated[str | None, Option(help="In place of the one that is found.", rich_help_panel=_CSV)] = None,
    decimal: Annotated[str | None, Option(help="A point or a comma.", rich_help_panel=_CSV)] = None,
    encoding: Annotated[str | None, Option(help="Such as windows-1252 or UTF-16.", rich_help_panel=_CSV)] = None,
    where: Where = None,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Print a commented config for a file, with its likely ids, leaks, special values and protected columns."""
    options = load_config(
        {"data": {"target": target, "csv": {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}}}
    ).data.csv
    from sparkml_axnn.drafting.job import draft_config
    from sparkml_axnn.drafting.opening import open_data
    from sparkml_axnn.drafting.text import as_yaml

    rows, target = open_data(Context(master, conf).launcher, data, target, ids or [], options)
    csv = rows.csv and rows.csv.model_dump(exclude_defaults=True)
    given: dict[str, Any] = {"path": data, "csv": csv, "where": where, "target": target, "bad": bad, "good": good}
    print(as_yaml(draft_config(rows, {key: value for key, value in given.items() if value}, ids or [])))
