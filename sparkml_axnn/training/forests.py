"""Fit a CART tree or a random forest in a gang."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparkml_axnn.bundle.files import RULES
from sparkml_axnn.bundle.rules import rules_text
from sparkml_axnn.config import Config
from sparkml_axnn.config.forests import CartSettings, GrownSettings
from sparkml_axnn.engine import Rows
from sparkml_axnn.engine.allreduce import ALONE, Team, joined
from sparkml_axnn.engine.batches import Batches
from sparkml_axnn.engine.rows import Worker
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.sampling import with_lots
from sparkml_axnn.examples.split import TRAIN
from sparkml_axnn.features.bins import bin_edges
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.forests.growing import Grower, Plan
from sparkml_axnn.forests.sample import LabelScale, Sample, binned, whole_amounts
from sparkml_axnn.forests.splitting import Columns
from sparkml_axnn.predictor import Reference, digest
from sparkml_axnn.training.fitting import Fitted, monotone_signs, training_sample, warn_of_stumps
from sparkml_axnn.training.survey import Survey
from sparkml_axnn.trees.ensemble import TreeEnsemble, check_size
from sparkml_axnn.trees.preorder import LinkedTrees, join_trees, to_preorder

log = logging.getLogger(__name__)

COPIED_BYTES = 512 << 20  # Up to here, each worker takes a copy of all the binned rows and grows trees of its own.
_ROW_BYTES = 88  # beside its bins: a lot, two amounts, and a line in the bag and in its spare


class ForestTrainer:
    def __init__(self, config: Config, encoder: Encoder, survey: Survey) -> None:
        assert isinstance(config.model, GrownSettings)
        self._config, self._encoder, self._signs = config, encoder, monotone_signs(config, encoder)
        self._settings = config.model.effective(config.data.task, len(encoder.features))
        if self._settings["max_features"] > len(encoder.features):
            raise InputError(
                f"model.max_features is {self._settings['max_features']}, "
                f"but there are only {len(encoder.features)} features."
            )
        if (self._settings["max_samples"] or 1) * survey.rows[TRAIN] < 1:
            raise InputError(f"model.max_samples leaves less than one of the {survey.rows[TRAIN]:,} training rows.")

    def fit(self, examples: Rows) -> Fitted:
        config, is_binary = self._config, self._config.data.task == "binary"
        plan = self._plan(examples)
        shares = examples.gang_results(partial(_fit, plan, is_binary, COPIED_BYTES))
        trees = {number: tree for share in shares for number, tree in share.items()}
        nodes = to_preorder(join_trees([trees[number] for number in range(plan.n_estimators)]))
        ensemble = TreeEnsemble(nodes, len(plan.edges), 0.0, is_probability=is_binary)
        n_leaves = (len(nodes.column) + len(trees)) // 2
        log.info("Grew %s leaves, to a depth of %d.", f"{n_leaves:,}", ensemble.max_depth)
        warn_of_stumps(ensemble)
        files = {RULES: rules_text(ensemble, self._encoder).encode()} if isinstance(config.model, CartSettings) else {}
        return Fitted(ensemble, {"leaves": n_leaves, "depth": ensemble.max_depth, "settings": self._settings}, files)

    def _plan(self, examples: Rows) -> Plan:
        settings, seed = dict(self._settings), self._config.seed
        max_bins, sample = settings.pop("max_bins"), training_sample(examples, seed)
        edges, is_category = examples.once("edges", (seed, max_bins), partial(self._edges, sample, max_bins))
        columns = Columns(np.array([len(own) + 2 for own in edges]), is_category, np.array(self._signs))
        return Plan(edges, columns, self._encoder.feature_of.astype(np.int64), seed, **settings)

    def _edges(self, sample: Reference, max_bins: int) -> tuple[list[NDArray[np.float32]], NDArray[np.bool_]]:
        """Also which columns are categories."""
        size = len(self._encoder.column_names)
        edges = [np.ones(1, np.float32)] * size  # as a flag needs
        is_category = np.zeros(size, np.bool_)
        for source in self._encoder.inputs:
            column = source.columns[0]
            if source.kind == "categorical":
                edges[column], is_category[column] = np.arange(1, len(source.levels), dtype=np.float32), True
            else:
                known = ~np.isnan(sample.matrix[:, column])
                edges[column] = bin_edges(sample.matrix[known, column], sample.weights[known], max_bins)
        return edges, is_category


def _fit(plan: Plan, is_binary: bool, copied_bytes: int, batches: Batches, worker: Worker) -> dict[int, LinkedTrees]:
    """This worker's share of the trees, by number. They are the same however the work is shared."""
    bins, lot, label, weight = worker.once(
        "binned for forests", digest(plan.seed, plan.edges), partial(_read, plan, batches)
    )
    with joined(worker, "builtin") as team:
        amounts, scale = whole_amounts(label, weight, team.total, is_binary=is_binary)
        sample, numbers = Sample(bins, lot, amounts), range(plan.n_estimators)
        size = team.total(np.array([bins.nbytes + len(bins) * _ROW_BYTES], np.float64))[0]
        if team.size > 1 and (size > copied_bytes or plan.n_estimators == 1):
            trees = _grow(plan, sample, scale, team, numbers, 1)
            return trees if team.rank == 0 else {}
        sample = Sample._make(map(team.stacked, sample))
    return _grow(plan, sample, scale, ALONE, numbers[team.rank :: team.size], worker.threads)


def _read(plan: Plan, batches: Batches) -> list[NDArray[Any]]:
    nothing = np.empty((0, len(plan.edges)), np.float32)
    pieces = [(binned(nothing, plan.edges), np.empty(0, np.uint64), np.empty(0), np.empty(0))]
    for examples, lot in with_lots(batches, plan.seed):
        rows = examples.part == TRAIN
        pieces.append(
            (binned(examples.matrix[rows], plan.edges), lot[rows], examples.label[rows], examples.weight[rows])
        )
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


def _grow(
    plan: Plan, sample: Sample, scale: LabelScale, team: Team, numbers: range, threads: int
) -> dict[int, LinkedTrees]:
    def grow(number: int) -> LinkedTrees:
        tree = Grower(plan, sample, team, number).grow(scale)
        if number == 0:
            check_size(plan.n_estimators * (2 * int(np.sum(tree.left >= 0)) + 1))
        return tree

    if threads == 1:  # An all-reduce belongs to the thread that joined it.
        return {number: grow(number) for number in numbers}
    with ThreadPoolExecutor(threads) as pool:
        return dict(zip(numbers, pool.map(grow, numbers), strict=True))
