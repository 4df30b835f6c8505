"""The `tune` job."""

import logging
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from sparkml_axnn import plots
from sparkml_axnn.bundle import Bundle, files
from sparkml_axnn.config import Config, load_config
from sparkml_axnn.config.models import XGBoostSettings
from sparkml_axnn.config.space import Space
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.pools import in_turn
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.encoded import encoded_examples
from sparkml_axnn.examples.split import TEST, TRAIN, VALIDATION
from sparkml_axnn.io.formulas import spreadsheet_csv
from sparkml_axnn.plots.style import image
from sparkml_axnn.predictor import digest
from sparkml_axnn.training.train import Development, new_trainer, prepare
from sparkml_axnn.tuning.journal import Journal
from sparkml_axnn.tuning.judging import Census, FoldSplitter, Judge
from sparkml_axnn.tuning.running import run_search
from sparkml_axnn.tuning.searches import new_search
from sparkml_axnn.tuning.trials import Trial, trials_table, winner

log = logging.getLogger(__name__)

SIDE_BY_SIDE_BYTES = 512 << 20  # of encoded rows, up to which every worker takes a copy


def tune_bundle(rows: Rows, config: Config, journal: Journal) -> Bundle:
    tuning = config.tuning
    try:
        space = tuning.space_for(config.model)
    except ValueError as error:
        raise InputError(f"The config is not valid: {error}") from None
    development = prepare(rows, config.untuned(), is_searched=True)
    if config.model.is_network:  # The winner will need Keras, and validation rows even after folds.
        new_trainer(config, development.encoder, development.survey)
    splitter, encoder, metric = development.splitter, development.encoder, tuning.metric_for(config.data.task)
    if tuning.folds:
        splitter = FoldSplitter.around(splitter, config, development.rows, encoder.features)
    with encoded_examples(development.rows, config, encoder, splitter, development.workers) as examples:
        trials, layout = _search(examples.without("part", TEST), development, config, space, journal)
        best = winner(trials)
        if best.loss is None:
            raise InputError(f"All {len(trials)} trials failed. The first: {best.error}")
        log.info("Trial %d wins, with %s %.6g. Training it.", best.number, metric, best.metrics[metric])
        chosen = _final_config(config, space, best, development)
        bundle = development.train(chosen, None if tuning.folds else examples)
    record = {"settings": config.given().get("tuning", {}), "metric": metric, "layout": layout, "trials": len(trials)}
    record |= {"winner": best.number, "value": best.metrics[metric]}
    made = _files(trials_table(trials, space, metric))
    return replace(bundle, history=bundle.history | {"tuning": record}, native_files=bundle.native_files | made)


def _search(
    examples: Rows, development: Development, config: Config, space: Space, journal: Journal
) -> tuple[list[Trial], str]:
    """`examples` hold no test row."""
    tuning, census = config.tuning, examples.fold(Census.of)
    assert census is not None
    judge = Judge.of(config, development.encoder, development.survey, census)
    if ended := journal.resume(_identity(config, development, census)):
        log.info("Resuming after %d finished trials.", len(ended))
    size = int(development.survey.rows[[TRAIN, VALIDATION]].sum()) * (4 * len(development.encoder.column_names) + 29)
    layout, search = _layout(examples, config, size), new_search(config, space)
    slots = examples.plan_slots(config.compute, search.size)
    with ExitStack() as stack:
        pool = stack.enter_context(examples.side_by_side(slots) if layout == "side_by_side" else in_turn(examples))
        manner = f"{pool.slots} at a time" if layout == "side_by_side" else f"each on {development.workers} workers"
        log.info(
            "Searching by %s on %s MB of rows, with the layout %s: %s.",
            tuning.method,
            f"{size >> 20:,}",
            layout,
            manner,
        )
        started: dict[str, Future[dict[str, float]]] = {}

        def start(trial: Trial) -> "Future[dict[str, float]]":
            """A point that repeats another's settings shares its fit."""
            key = repr((space.settings(trial.point), trial.budget))
            if key not in started:
                started[key] = pool.submit(partial(_judged, judge, config, space, trial))
            shared: Future[dict[str, float]] = Future()
            started[key].add_done_callback(partial(_pass_on, shared))
            return shared

        metric = tuning.metric_for(config.data.task)
        return run_search(search, start, pool.slots, ended, journal, metric, tuning.max_minutes), layout


def _pass_on(target: Future[Any], source: Future[Any]) -> None:
    if error := source.exception():
        target.set_exception(error)
    else:
        target.set_result(source.result())


def _judged(judge: Judge, config: Config, space: Space, trial: Trial, examples: Rows) -> dict[str, float]:
    return judge.metrics(_config_of(config, space, trial), examples)


def _layout(examples: Rows, config: Config, size: int) -> str:
    layout = config.tuning.layout
    if layout == "side_by_side" and not examples.can_copy:
        raise InputError("tuning.layout side_by_side needs Spark's broadcast, which Spark Connect lacks. Use gang.")
    fits = examples.can_copy and size <= SIDE_BY_SIDE_BYTES
    return layout if layout != "auto" else "side_by_side" if fits else "gang"


def _config_of(config: Config, space: Space, trial: Trial) -> Config:
    """As `train` takes it."""
    given = config.untuned().given()
    given["model"] = given.get("model", {}) | {"kind": config.model.kind} | space.settings(trial.point)
    if trial.budget:
        full = load_config(given).model
        given["model"] |= full.on_budget(trial.budget, config.tuning.budgets(config.model)[-1])
    return load_config(given)


def _final_config(config: Config, space: Space, best: Trial, development: Development) -> Config:
    """On the whole budget, however far the search got. With no rows to stop by, it takes its folds' mean rounds."""
    chosen = _config_of(config, space, replace(best, budget=best.budget and config.tuning.budgets(config.model)[-1]))
    has_rounds = "rounds" in best.metrics and not development.survey.rows[VALIDATION]
    if not has_rounds or not isinstance(chosen.model, XGBoostSettings):
        return chosen
    # A short trial took longer steps, so its rounds are scaled to cover the same distance.
    tried, given = _config_of(config, space, best).model, chosen.given()
    assert isinstance(tried, XGBoostSettings)
    rounds = round(best.metrics["rounds"] * tried.learning_rate / chosen.model.learning_rate)
    given["model"] |= {"n_estimators": rounds, "early_stopping_rounds": 0, "eval_metric": None}
    return load_config(given)


def _identity(config: Config, development: Development, census: Census) -> dict[str, str]:
    """The time limit, the layout and the reasons may change between runs."""
    tuning = config.tuning
    search = tuning.model_dump(exclude={"max_minutes", "layout", "space"}) | {
        "metric": tuning.metric_for(config.data.task)
    }
    parts = {
        "data": [census.fingerprint, config.data.task, development.encoder.model_dump()],
        "space": repr(config.tuning.space_for(config.model)),
        "model section": [config.model.model_dump(), config.decision.adverse],
        "tuning section": search,
        "seed": config.seed,
    }
    return {name: digest(part, ()) for name, part in parts.items()}


def _files(table: Any) -> dict[str, bytes]:
    made = {files.TRIALS: spreadsheet_csv(table)}
    for name, draw in ((files.PROGRESS_PLOT, plots.search_progress), (files.SETTINGS_PLOT, plots.search_settings)):
        made[name] = image(draw(table), "png")
    return made
