"""pyspark.ml stages, for Pipeline and CrossValidator. They read columns by name, so they need no VectorAssembler."""

import re
from typing import Any, Self

from pyspark import ml
from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsReader, DefaultParamsWritable, DefaultParamsWriter
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sparkml_axnn.config import ConfigSource, load_config
from sparkml_axnn.config.kinds import KINDS, settings_class
from sparkml_axnn.engine import rows_of
from sparkml_axnn.errors import InputError, suggestion
from sparkml_axnn.examples.carrying import carried_names, check_inputs
from sparkml_axnn.io.remote_stores import Hadoop
from sparkml_axnn.model import Model, load, train
from sparkml_axnn.scoring.scorer import Scorer

_SETTINGS = list(dict.fromkeys(name for kind in KINDS for name in settings_class(kind).model_fields))
_LOTS = re.compile(r"(CrossValidator|TrainValidationSplit)_\w+_rand")
_FOR_EVALUATORS = ("prediction", "probability", "rawPrediction")


class _Stage(Params):
    contributions: Param[bool] = Param(Params._dummy(), "contributions", "add every code's contribution")
    keepUnscored: Param[bool] = Param(
        Params._dummy(), "keepUnscored", "keep no_score rows, whose null scores break Spark's evaluators"
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(contributions=False, keepUnscored=True)

    def setParams(self, **values: Any) -> Self:
        names = [param.name for param in self.params]
        if unknown := [name for name in values if name not in names]:
            raise InputError(f"{type(self).__name__} has no parameter '{unknown[0]}'.{suggestion(unknown[0], names)}")
        if "config" in values:
            values["config"] = load_config(values["config"]).given()
        return self._set(**values)


class CreditEstimator(
    _Stage, ml.Estimator["CreditModel"], DefaultParamsReadable["CreditEstimator"], DefaultParamsWritable
):
    """Each key of the config's `model` section is also a Param, which takes that key's place."""

    config: Param[Any] = Param(Params._dummy(), "config", "the whole config, as plain data")

    def __init__(self, config: ConfigSource | None = None, **params: Any) -> None:
        super().__init__()
        self.setParams(**params, **({} if config is None else {"config": config}))

    def _fit(self, dataset: DataFrame) -> "CreditModel":
        if not self.isSet(self.config):
            raise InputError("CreditEstimator needs a config.")
        settings = load_config(self.getOrDefault(self.config)).given()
        changes = {name: self.getOrDefault(name) for name in _SETTINGS if self.isSet(name)}
        settings["model"] = settings.get("model", {}) | changes
        outputs = {name: self.getOrDefault(name) for name in ("contributions", "keepUnscored")}
        # A search's own column of lots would otherwise become a feature.
        dataset = dataset.drop(*filter(_LOTS.fullmatch, dataset.columns))
        return CreditModel(train(dataset, settings), **outputs)


for _name in _SETTINGS:
    setattr(CreditEstimator, _name, Param(Params._dummy(), _name, f"model.{_name}"))


class CreditModel(_Stage, ml.Model, DefaultParamsReadable["CreditModel"], DefaultParamsWritable):
    """Keeps every input column, and adds those of `score`, and those that Spark's evaluators read."""

    def __init__(self, model: Model, **params: Any) -> None:
        super().__init__()
        self.model = model
        self.setParams(**params)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        rows, bundle = rows_of(dataset), self.model.bundle
        check_inputs(rows, bundle)
        scorer = Scorer(bundle, contributions=self.getOrDefault(self.contributions))
        names = carried_names(rows.columns, [*scorer.schema.names, *_FOR_EVALUATORS])
        scores: DataFrame = rows.map(
            scorer.score, scorer.schema, bundle.inputs, {name: place for place, name in enumerate(names)}
        ).frame()
        score = F.col("score")
        if not self.getOrDefault(self.keepUnscored):
            scores = scores.where(score.isNotNull())
        if bundle.config.data.task == "regression":
            return scores.withColumn("prediction", score)
        is_bad = score > 0.5 if bundle.cutoff is None else F.col("adverse") == (bundle.config.decision.sign > 0)
        both = F.when(
            score.isNotNull(),
            array_to_vector(F.array(1 - F.coalesce(score, F.lit(0.0)), F.coalesce(score, F.lit(0.0)))),
        )
        return scores.withColumns(dict(zip(_FOR_EVALUATORS, (is_bad.cast("double"), both, both), strict=True)))

    def write(self) -> "_Writer":
        return _Writer(self)

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader(cls)


def _folder(path: str) -> str:
    """Beside Spark's metadata, so on Hadoop's default file system where the path names none."""
    return (Hadoop.at(path) / "model").path


class _Writer(DefaultParamsWriter):
    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        assert isinstance(self.instance, CreditModel)
        self.instance.model.save(_folder(path))


class _Reader(DefaultParamsReader[CreditModel]):
    def load(self, path: str) -> CreditModel:
        metadata, stage = self.loadMetadata(path, self.sc), CreditModel(load(_folder(path)))
        stage._resetUid(metadata["uid"])
        self.getAndSetParams(stage, metadata)
        return stage
