"""The `explain` command."""

import logging
from typing import Annotated

from typer import Option

from sparkml_axnn.cli.context import Context
from sparkml_axnn.cli.options import Conf, Data, Master, ModelPath, Overwrite, Scale, Where
from sparkml_axnn.config.diagnostics import MAX_GRID, MAX_REPEATS, MAX_SAMPLE, MAX_SEED
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.publishing import check_destination
from sparkml_axnn.reporting.settings import Settings

log = logging.getLogger(__name__)


def explain(
    model: ModelPath,
    data: Data,
    out: Annotated[str, Option(metavar="DIR", help="The folder of tables and plots to write.")],
    against: Annotated[
        list[str] | None, Option(metavar="MODEL", help="Another model to draw beside it; may be repeated.")
    ] = None,
    loan_id: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="Explain one loan instead. Repeat it for an id of several columns."),
    ] = None,
    scale: Annotated[Scale, Option(help="The scale of the curves and interactions.")] = Scale[Settings.scale],
    grid: Annotated[int, Option(min=2, max=MAX_GRID, help="Points on each feature's curve.")] = Settings.grid,
    top: Annotated[int, Option(min=1, max=60, help="How many features' curves to draw.")] = Settings.top,
    repeats: Annotated[
        int, Option(min=1, max=MAX_REPEATS, help="Shuffles for permutation importance.")
    ] = Settings.repeats,
    sample: Annotated[int | None, Option(min=1, max=MAX_SAMPLE, help="Use so many rows in place of all.")] = None,
    slow_sample: Annotated[
        int, Option(min=1, max=MAX_SAMPLE, help="Rows for H and contributions where they have no shortcut.")
    ] = Settings.slow_sample,
    seed: Annotated[int, Option(min=0, max=MAX_SEED, help="For shuffles and samples.")] = 0,
    where: Where = None,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Write a model's importance, curves and interactions over a portfolio, as tables and plots."""
    from sparkml_axnn.reporting import explain as job

    settings = Settings(scale.value, grid, top, repeats, sample, slow_sample, seed)
    if loan_id and (against or settings != Settings(seed=seed)):
        raise InputError("With --id, only --seed and --where apply: the other options are about a whole portfolio.")
    context, paths = Context(master, conf), [model, *(against or [])]
    folders, destination = [context.locate(path) for path in paths], context.locate(out)
    bundles = context.load_named(paths)
    check_destination(destination, job.EXPLANATION_FOLDER, overwrite=overwrite, inputs=folders)
    bundle, (rows, read) = next(iter(bundles.values())), context.portfolio(data, where, bundles.values())
    check_destination(destination, job.EXPLANATION_FOLDER, overwrite=overwrite, inputs=read)
    outputs = (
        job.explain_loan(rows, bundle, loan_id, settings) if loan_id else job.explain_portfolio(rows, bundles, settings)
    )
    job.write_explanations(outputs, job.run_record(bundles, data, where, settings), destination, overwrite=overwrite)
    log.info("Wrote the tables and plots to %s.", out)
