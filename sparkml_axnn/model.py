"""The Model that users hold, and the functions that make one."""

import copy
import io
import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from sparkml_axnn.bundle import Bundle, files
from sparkml_axnn.bundle.scorecard import scorecard
from sparkml_axnn.config import Config, ConfigSource, load_config, load_revision
from sparkml_axnn.diagnostics.decomposition import Decomposition
from sparkml_axnn.diagnostics.effect_grid import effect_curve
from sparkml_axnn.diagnostics.effects import effect_values, effects
from sparkml_axnn.diagnostics.loans import gather
from sparkml_axnn.diagnostics.portfolio import open_portfolio
from sparkml_axnn.diagnostics.shap_format import explanation
from sparkml_axnn.engine import rows_of
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.publishing import FolderKind, publishing
from sparkml_axnn.io.store import PathName, locate
from sparkml_axnn.ridges.main_effects import MainEffects
from sparkml_axnn.scoring.frames import score_loan, score_rows, scoring_udf
from sparkml_axnn.scoring.scorer import Scorer
from sparkml_axnn.training.revising import revise_bundle

Frame = TypeVar("Frame")  # a pandas or Spark DataFrame
MODEL_FOLDER = FolderKind("a model folder", files.MANIFEST, "|".join(map(re.escape, files.DATA_FILES)))


class Model:
    """A predictor with its encoder, decision, reason codes and frozen reference. It never changes."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def __repr__(self) -> str:
        return (
            f"Model({self.model_id}, {self.config.data.task}, {len(self.features)} features, {len(self.codes)} codes)"
        )

    @property
    def config(self) -> Config:
        return self.bundle.config

    @property
    def kind(self) -> str:
        return "imported" if "import" in self.bundle.history else self.config.model.kind

    @property
    def model_id(self) -> str:
        """A hash of everything that affects the output."""
        return self.bundle.model_id

    @property
    def predictor_id(self) -> str:
        """A hash of everything that affects the score; `revise` keeps it."""
        return self.bundle.predictor_id

    @property
    def features(self) -> list[str]:
        return self.bundle.encoder.features

    @property
    def inputs(self) -> list[str]:
        """The columns that scoring computes from."""
        return list(self.bundle.inputs)

    @property
    def codes(self) -> list[str]:
        return [wording.code for wording in self.bundle.wordings]

    @property
    def cutoff(self) -> float | None:
        return self.bundle.cutoff

    @property
    def manifest(self) -> dict[str, Any]:
        """What `manifest.json` holds, less the checksums."""
        return copy.deepcopy(files.describe(self.bundle))

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """By part of the split, as in `model.metrics["test"]["auc"]`."""
        return copy.deepcopy(dict(self.bundle.history["metrics"]))

    def score(self, df: Frame, contributions: bool = False, *, with_inputs: bool = False) -> Frame:
        """One row for each row of `df`. Spark in, lazy Spark out; pandas in, pandas out, with the same index."""
        scores: Frame = score_rows(
            rows_of(df), self.bundle, contributions=contributions, with_inputs=with_inputs
        ).frame()
        return scores

    def score_one(self, loan: Mapping[str, Any], contributions: bool = False) -> dict[str, Any]:
        """One loan's output columns, from its values by name. It is `score` without the cost of a frame."""
        return score_loan(loan, self._scorers[contributions])

    @cached_property
    def _scorers(self) -> list[Scorer]:
        return [Scorer(self.bundle, contributions=own) for own in (False, True)]

    def explanation(self, rows: Any) -> Any:
        """The rows' contributions as a `shap.Explanation`, with a column for each code."""
        return explanation(gather(rows_of(rows), self.bundle), self.bundle)

    def udf(self, contributions: bool = False) -> Callable[..., Any]:
        """A pandas UDF from a struct of the inputs, bound by name, to a struct of the output columns."""
        return scoring_udf(self.bundle, contributions=contributions)

    def revise(self, config: ConfigSource, df: Any = None) -> "Model":
        """The same predictor under a new `decision` or `reasons`.

        `df` is needed where the reference or an `adverse_rate` cutoff must be rebuilt. Given it,
        `manifest["revision"]["decisions"]` counts the loans whose decision changes.
        """
        return Model(
            revise_bundle(self.bundle, *load_revision(self.config, config), None if df is None else rows_of(df))
        )

    def effects(self, df: Any) -> pd.DataFrame:
        """A ridge model's main effects and interactions over `df`: `term`, `order` and `importance`, largest first."""
        Decomposition(self.bundle)  # refuses other models before any row is read
        is_regression = self.config.data.task == "regression"
        with open_portfolio(rows_of(df), self.bundle, with_labels=is_regression) as portfolio:
            return effects(portfolio, over_target=is_regression)

    def effect_values(self, df: Frame) -> Frame:
        """Each row's `intercept` and `effect_TERM` columns, which sum to its margin."""
        values: Frame = effect_values(rows_of(df), self.bundle).frame()
        return values

    def effect_curve(self, term: str, grid: int = 20) -> pd.DataFrame:
        """A term's curve or surface: a column for each of its features, over `grid` points each, and `effect`."""
        return effect_curve(self.bundle, term, grid)

    def scorecard(self) -> pd.DataFrame:
        """A binned logistic model's table. The margin is the intercept plus one line's `log_odds` for each feature."""
        if files.SCORECARD not in self.bundle.native_files or not isinstance(self.bundle.predictor, MainEffects):
            raise InputError("Only a logistic model with binned terms has a scorecard.")
        return scorecard(self.bundle.predictor, self.bundle.encoder)

    def rules(self) -> str:
        """A CART model as text, with one rule for each leaf."""
        if files.RULES not in self.bundle.native_files:
            raise InputError("Only a model that was trained as `cart` has rules.")
        return self.bundle.native_files[files.RULES].decode()

    def trials(self) -> pd.DataFrame:
        """A tuned model's search, with a line for each trial."""
        if files.TRIALS not in self.bundle.native_files:
            raise InputError("Only a model that `tune` made has trials.")
        return pd.read_csv(
            io.BytesIO(self.bundle.native_files[files.TRIALS]), encoding="utf-8-sig", float_precision="round_trip"
        )

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        with publishing(locate(path), MODEL_FOLDER, overwrite=overwrite) as staged:
            for name, content in files.to_files(self.bundle).items():
                (staged / name).write(content)


def load(path: PathName) -> Model:
    folder = locate(path)

    def read(name: str) -> bytes:
        if not (folder / name).exists():
            raise InputError(f"{folder} is not a whole model folder: it has no {name}.")
        return (folder / name).read()

    return Model(files.from_files(read, str(folder)))


def train(df: Any, config: ConfigSource) -> Model:
    """Train on a Spark or pandas DataFrame, which takes the place of `data.path`."""
    from sparkml_axnn.training.train import train_bundle  # Scoring does without XGBoost.

    return Model(train_bundle(rows_of(df), load_config(config)))


def tune(df: Any, config: ConfigSource, *, journal: PathName | None = None) -> Model:
    """Search as the config's `tuning` section says, and train the winner.

    With a `journal` folder, a search that is killed resumes from there. The folder is removed when the search ends.
    """
    from sparkml_axnn.tuning.job import tune_bundle
    from sparkml_axnn.tuning.journal import Journal

    kept = Journal(None if journal is None else locate(journal))
    model = Model(tune_bundle(rows_of(df), load_config(config), kept))
    kept.remove()
    return model


def import_model(fitted: Any, df: Any, config: ConfigSource) -> Model:
    """Wrap trees from XGBoost, LightGBM, scikit-learn or MLlib, or their file. `df` gives the reference."""
    from sparkml_axnn.training.importing.job import import_bundle

    return Model(import_bundle(fitted, rows_of(df), load_config(config)))
