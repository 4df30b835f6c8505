"""The `report` and `monitor` commands."""

import logging
from typing import Annotated

from typer import Argument, Option

from sparkml_axnn.cli import display
from sparkml_axnn.cli.context import Context
from sparkml_axnn.cli.options import Conf, Data, Master, ModelPath, Overwrite, Where
from sparkml_axnn.config.diagnostics import MAX_SEED
from sparkml_axnn.errors import QualityError
from sparkml_axnn.io.publishing import check_destination
from sparkml_axnn.validation.settings import MOST_LOANS, ReportSettings

log = logging.getLogger(__name__)


def report(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="The champion's folder, then any challengers'.")],
    data: Data,
    out: Annotated[str, Option(metavar="FILE.html", help="The page to write. Its figures go in FILE.json.")],
    period: Annotated[
        str | None, Option(metavar="COLUMN", help="Dates or numbers to compare by, in place of split.time.")
    ] = None,
    holdout: Annotated[
        bool, Option("--holdout", help="No model has seen any of these rows, so judge on them all.")
    ] = False,
    loans: Annotated[
        int, Option(min=0, max=MOST_LOANS, help="Show so many worked loans. They are customers' data.")
    ] = 0,
    seed: Annotated[int, Option(min=0, max=MAX_SEED, help="For shuffles and samples.")] = 0,
    where: Where = None,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Write the validation report of a model, or of a champion and its challengers."""
    from sparkml_axnn.reporting.document import report_files
    from sparkml_axnn.reporting.report import make_report

    context = Context(master, conf)
    bundles, page = context.load_named(models), context.locate(out)
    report_files(page, overwrite=overwrite, inputs=list(map(context.locate, models)))
    rows, read = context.portfolio(data, where, bundles.values())
    report_files(page, overwrite=overwrite, inputs=read)
    document = make_report(rows, bundles, ReportSettings(period, holdout, loans, seed), {"path": data, "where": where})
    document.save(page.path, overwrite=overwrite)
    display.show_findings(document)
    log.info("Wrote %s.", out)


def monitor(
    model: ModelPath,
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The folder for monitor.html and monitor.json.")],
    where: Where = None,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Measure the drift of inputs, scores and reasons since training, and exit with 3 past the model's limits."""
    from sparkml_axnn.reporting.document import MONITOR_FOLDER
    from sparkml_axnn.reporting.monitor import make_monitoring

    context = Context(master, conf)
    ((name, bundle),), folder = context.load_named([model]).items(), context.locate(out)
    check_destination(folder, MONITOR_FOLDER, overwrite=overwrite, inputs=[context.locate(model)])
    rows, read = context.portfolio(data, where, [bundle])
    check_destination(folder, MONITOR_FOLDER, overwrite=overwrite, inputs=read)
    document = make_monitoring(rows, name, bundle, {"path": data, "where": where})
    document.save(folder.path, overwrite=overwrite)
    display.show_findings(document)
    if not document.passed:
        raise QualityError(f"{document.verdict} The results are in {out}.")
