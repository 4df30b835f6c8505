"""The commands. Those with options of their own have their own modules."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from sparkml_axnn.cli import display
from sparkml_axnn.cli.context import Context, with_data
from sparkml_axnn.cli.explain import explain
from sparkml_axnn.cli.init import init
from sparkml_axnn.cli.options import (
    Conf,
    ConfigPath,
    Data,
    DevelopmentData,
    Experiment,
    Format,
    LogsModel,
    Master,
    ModelOut,
    ModelPath,
    Overwrite,
    Where,
)
from sparkml_axnn.cli.validate import monitor, report
from sparkml_axnn.config import load_config, load_revision
from sparkml_axnn.errors import InputError
from sparkml_axnn.version import __version__

if TYPE_CHECKING:
    from sparkml_axnn.bundle import Bundle

log = logging.getLogger(__name__)
app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Credit models on Spark, scored with exact Shapley reason codes."""


def _save(bundle: "Bundle", out: str, overwrite: bool) -> None:
    from sparkml_axnn.model import Model

    Model(bundle).save(out, overwrite=overwrite)
    log.info(
        "Saved model %s to %s.%s",
        bundle.model_id,
        out,
        "" if bundle.cutoff is None else f" Its cutoff is {bundle.cutoff:.6g}.",
    )


def _tracker(experiment: str | None, logs_model: bool) -> Callable[["Bundle"], object]:
    if experiment is None:
        if logs_model:
            raise InputError("--mlflow-model needs --mlflow EXPERIMENT.")
        return lambda bundle: None
    from sparkml_axnn.model import Model
    from sparkml_axnn.tracking import log_run, use_experiment

    use_experiment(experiment)
    return lambda bundle: log_run(Model(bundle), with_model=logs_model, with_reference=logs_model)


@app.command()
def train(
    config: ConfigPath,
    out: ModelOut,
    data: DevelopmentData = None,
    where: Where = None,
    overwrite: Overwrite = False,
    experiment: Experiment = None,
    logs_model: LogsModel = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Train and evaluate a model, freeze its reason reference, and save it."""
    settings, context = with_data(load_config(config), data, where), Context(master, conf)
    context.check_model_output(out, overwrite)
    track = _tracker(experiment, logs_model)
    from sparkml_axnn.bundle.files import RULES
    from sparkml_axnn.training.train import train_bundle

    bundle = train_bundle(*context.development(settings, out, fits=True))
    _save(bundle, out, overwrite)
    if RULES in bundle.native_files:
        print(bundle.native_files[RULES].decode())
    display.show_metrics(bundle.history["metrics"])
    track(bundle)


@app.command()
def tune(
    config: ConfigPath,
    out: ModelOut,
    data: DevelopmentData = None,
    where: Where = None,
    overwrite: Overwrite = False,
    experiment: Experiment = None,
    logs_model: LogsModel = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Search the model's settings, and save the best as `train` would. Run it again to resume a killed search."""
    settings, context = with_data(load_config(config), data, where), Context(master, conf)
    context.check_model_output(out, overwrite)
    track = _tracker(experiment, logs_model)
    from sparkml_axnn.tuning.job import tune_bundle
    from sparkml_axnn.tuning.journal import Journal, journal_beside

    journal = Journal(journal_beside(context.locate(out)))
    bundle = tune_bundle(*context.development(settings, out, fits=True), journal)
    _save(bundle, out, overwrite)
    journal.remove()
    display.show_settings("Winner", bundle.config.given()["model"])
    display.show_metrics(bundle.history["metrics"])
    track(bundle)


@app.command("import")
def import_(
    config: ConfigPath,
    source: Annotated[
        str, Option("--from", metavar="FILE", help="XGBoost's .json or .ubj, LightGBM's .txt, or an MLlib folder.")
    ],
    out: ModelOut,
    data: DevelopmentData = None,
    where: Where = None,
    overwrite: Overwrite = False,
    experiment: Experiment = None,
    logs_model: LogsModel = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Wrap a model that was trained elsewhere."""
    settings, context = with_data(load_config(config), data, where), Context(master, conf)
    context.check_model_output(out, overwrite, [source])
    track = _tracker(experiment, logs_model)
    from sparkml_axnn.training.importing.job import import_bundle

    bundle = import_bundle(source, *context.development(settings, out))
    _save(bundle, out, overwrite)
    display.show_metrics(bundle.history["metrics"])
    track(bundle)


@app.command()
def revise(
    model: ModelPath,
    config: ConfigPath,
    out: ModelOut,
    data: DevelopmentData = None,
    where: Where = None,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Change the cutoff, codes or wording, and leave the predictor as it is."""
    from sparkml_axnn.training.revising import Impact, revise_bundle

    context = Context(master, conf)
    old = context.load(model).bundle
    revision = load_revision(old.config, config)
    settings = with_data(revision.config, data, where)
    context.check_model_output(out, overwrite)
    impact = Impact.of(old.config, settings)
    reads = data or where or (settings.data.path and (impact.needs_data or impact.decisions))
    rows = context.development(settings, out)[0] if reads else None
    if not impact.needs_data:  # The rows are only counted, so the model keeps its own data.path.
        settings = revision.config
    bundle = revise_bundle(old, settings, revision.names_reference, rows)
    _save(bundle, out, overwrite)
    if decisions := bundle.history["revision"]["decisions"]:
        display.show_counts("Decisions", decisions)
    else:
        log.info("Pass --data to count the decisions that change." if impact.decisions else "No decision changes.")


@app.command()
def score(
    model: ModelPath,
    data: Data,
    out: Annotated[str, Option(metavar="PATH", help="The folder of scores to write, or table:NAME.")],
    contributions: Annotated[
        bool, Option("--contributions", help="Write every code's contribution, for every row.")
    ] = False,
    with_inputs: Annotated[
        bool, Option("--with-inputs", help="Keep the model's inputs, so that `verify` can recompute.")
    ] = False,
    file_format: Annotated[Format, Option("--format", help="The format of the scores.")] = Format["parquet"],
    where: Where = None,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Write each loan's score, decision and reasons."""
    from sparkml_axnn.scoring.nightly import score_and_publish

    context = Context(master, conf)
    bundle = context.load(model).bundle
    record = score_and_publish(
        context.launcher, bundle, data, out, where=where, file_format=file_format.value,
        contributions=contributions, with_inputs=with_inputs, overwrite=overwrite, protected=[context.locate(model)],
    )  # fmt: skip
    display.show_counts(f"Scores in {out}", record["rows"])


@app.command()
def verify(
    model: ModelPath,
    scores: Annotated[str, Option(metavar="PATH", help="A folder or table that `score --with-inputs` wrote.")],
    loan_id: Annotated[
        list[str] | None,
        Option("--id", metavar="ID", help="Check and show one loan. Repeat it for an id of several columns."),
    ] = None,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Recompute kept scores and reasons, and exit with 3 if any differs."""
    from sparkml_axnn.scoring.verification import verify_scores

    context = Context(master, conf)
    bundle = context.load(model).bundle
    findings = verify_scores(context.launcher, bundle, scores, loan_id or [])
    for loan in findings.loans:
        display.show_loan(loan, bundle.config.data.id)
    print(f"Verified against model {bundle.model_id}: {findings.rows:,} of {findings.rows:,} rows match.")


for command in (init, explain, report, monitor):
    app.command()(command)


@app.command()
def demo(
    out: Annotated[str, Option(metavar="DIR", help="The folder for the loans, config, models, scores and report.")],
    rows: Annotated[int, Option(min=1000, help="How many loans to make.")] = 200_000,
    overwrite: Overwrite = False,
    master: Master = None,
    conf: Conf = None,
) -> None:
    """Make a synthetic loan book, train four kinds of model on it, score it, and write their report."""
    from sparkml_axnn.demo.run import REPORT, run_demo

    context = Context(master, conf)
    model, loans, document = run_demo(context.launcher, rows, context.locate(out), overwrite=overwrite)
    display.show_metrics(model.metrics)
    for loan in loans:
        display.show_loan(loan, model.config.data.id)
    display.show_findings(document)
    log.info("The report is %s.", context.locate(out) / REPORT)
