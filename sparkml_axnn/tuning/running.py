"""Keep the workers busy with trials, until the search or its time is spent."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from sparkml_axnn.config.tuning import HIGHER_IS_BETTER
from sparkml_axnn.tuning.journal import Journal
from sparkml_axnn.tuning.searches import Search
from sparkml_axnn.tuning.trials import Trial, winner

log = logging.getLogger(__name__)


def run_search(
    search: Search,
    start: Callable[[Trial], "Future[dict[str, float]]"],
    slots: int,
    ended: dict[int, Trial],
    journal: Journal,
    metric: str,
    max_minutes: float | None,
) -> list[Trial]:
    """`ended` has the trials of an earlier run, whose time counts too. A trial that has started may finish."""
    began = time.monotonic() - max((trial.finished_at for trial in ended.values()), default=0)
    running: dict[Future[dict[str, float]], tuple[Trial, float]] = {}

    def next_trial() -> Trial | None:
        is_late = max_minutes and time.monotonic() - began > 60 * max_minutes and (ended or running)
        is_busy = len(running) >= slots or any(future.done() for future in running)
        return None if is_late or is_busy else search.propose(ended, {own.number: own for own, _ in running.values()})

    with _progress(search.size, metric, ended) as show:
        while True:
            while trial := next_trial():
                started = time.monotonic()
                running[start(trial)] = trial, started
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                (trial, started), now = running.pop(future), time.monotonic()
                ended[trial.number] = trial = _outcome(
                    replace(trial, seconds=now - started, finished_at=now - began), future, metric
                )
                journal.record(trial)
                show(trial)
    if len(ended) < search.size:
        log.info("The time ran out after %d of %d trials.", len(ended), search.size)
    return list(ended.values())


def _outcome(trial: Trial, future: "Future[dict[str, float]]", metric: str) -> Trial:
    if error := future.exception():
        return replace(trial, error=f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
    metrics = future.result()
    if not np.isfinite(metrics[metric]):
        return replace(trial, error=f"The {metric} is not finite: the fit diverged.")
    return replace(trial, metrics=metrics, loss=metrics[metric] * (-1 if metric in HIGHER_IS_BETTER else 1))


@contextmanager
def _progress(size: int, metric: str, ended: dict[int, Trial]) -> Iterator[Callable[[Trial], None]]:
    """A bar on a terminal, and otherwise a line for each trial. The trainers' own lines would bury either."""
    columns = "Trials", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    trainers, is_terminal = logging.getLogger("sparkml_axnn.training"), sys.stderr.isatty()
    with Progress(*columns, console=Console(stderr=True), disable=not is_terminal) as bar:
        task, level = bar.add_task("", total=size, completed=len(ended)), trainers.level

        def show(trial: Trial) -> None:
            best = winner(ended.values()).metrics.get(metric, np.nan)
            bar.update(task, completed=len(ended), description=f"best {metric} {best:.6g}")
            if trial.error:
                log.warning("Trial %d failed. %s", trial.number, trial.error)
            elif not is_terminal:
                figures = trial.number, metric, trial.metrics[metric], best, len(ended), size
                log.info("Trial %d: %s %.6g; best %.6g; %d of %d done.", *figures)

        trainers.setLevel(logging.ERROR)
        try:
            yield show
        finally:
            trainers.setLevel(level)
