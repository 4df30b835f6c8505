"""Read a pyspark.ml tree, forest or gradient-boosted model, alone or at the end of its pipeline."""

import json
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.ml import PipelineModel, classification, regression
from pyspark.ml.feature import IndexToString, StringIndexerModel, VectorAssembler
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.util import JavaMLReader
from pyspark.sql import SparkSession
from pyspark.sql.functions import col

from sparkml_axnn.config import Config
from sparkml_axnn.engine.session import start_spark
from sparkml_axnn.errors import InputError
from sparkml_axnn.io.store import Location
from sparkml_axnn.training.importing.foreign import (
    Foreign,
    Levels,
    filled,
    in_double_precision,
    number_fillers,
    reading,
    with_fillers,
    with_sets_on_the_right,
)
from sparkml_axnn.trees.ensemble import TreeEnsemble
from sparkml_axnn.trees.preorder import LinkedTrees, join_trees

_KINDS: dict[type, str | None] = {
    classification.DecisionTreeClassificationModel: "cart",
    regression.DecisionTreeRegressionModel: "cart",
    classification.RandomForestClassificationModel: "random_forest",
    regression.RandomForestRegressionModel: "random_forest",
    classification.GBTClassificationModel: None,
    regression.GBTRegressionModel: None,
}
_SUPPORTED = "only pyspark.ml's decision trees, random forests and gradient-boosted trees can"


class _Assembly(NamedTuple):
    """What a pipeline says of its feature vector."""

    names: list[str]
    labels: Levels
    complete: list[int]  # the columns in which it fails on, or drops, a missing value


def read_folder(folder: Location, config: Config) -> Foreign:
    """The JVM's reader is used, since Python's would import whatever module the folder names."""
    spark = SparkSession.getActiveSession() or start_spark()
    try:
        name = json.loads(spark.read.text((folder / "metadata").uri).collect()[0][0])["class"]
        kinds = {kind.__name__: kind for kind in (*_KINDS, PipelineModel)}
        if not name.startswith("org.apache.spark.ml.") or name.rpartition(".")[2] not in kinds:
            raise InputError(f"{folder} holds a {name}, which cannot be imported: {_SUPPORTED}.")
        fitted: Any = JavaMLReader(kinds[name.rpartition(".")[2]]).load(folder.uri)
    except (Py4JError, PySparkException, json.JSONDecodeError, LookupError):
        raise InputError(f"Spark cannot load {folder}: it is damaged, or is not a saved MLlib model.") from None
    return read(fitted, config)


def read(fitted: Any, config: Config) -> Foreign:
    stages: list[Any] = fitted.stages if isinstance(fitted, PipelineModel) else [fitted]
    *steps, model = [
        stage for stage in stages if not isinstance(stage, IndexToString)
    ] or stages  # It only names classes.
    name, is_binary = type(model).__name__, hasattr(model, "numClasses")
    if type(model) not in _KINDS:
        raise InputError(f"Spark's {name} cannot be imported: {_SUPPORTED}, once fitted, as the last stage.")
    if is_binary and model.numClasses != 2:
        raise InputError(f"This {name} has {model.numClasses} classes; only models with two are supported.")
    kind, n_columns = _KINDS[type(model)], model.numFeatures
    assembly = _assembly(steps, model) if steps else _Assembly([], {}, [])
    members = [model] if kind == "cart" else model.trees
    # Boosting's log-loss is that of half the log-odds.
    scales = np.full(len(members), 1 / len(members)) if kind else np.multiply(model.treeWeights, 1 + is_binary)
    nodes_of = list(map(_node_records, members))
    counts_classes = is_binary and kind is not None
    trees = join_trees([_linked(own, scale, counts_classes) for own, scale in zip(nodes_of, scales, strict=True)])

    splits = [node["split"] for own in nodes_of for node in own]
    sizes = {split["featureIndex"]: split["numCategories"] for split in splits if split["numCategories"] > 0}
    levels = dict.fromkeys(sizes) | assembly.labels
    names = assembly.names or config.data.features or []
    listed = dict(enumerate(map(config.import_.categories.get, names))) | assembly.labels
    # An indexer that keeps invalid values gives them the code after its last label.
    fillers: dict[int, float] = {
        column: len(own)
        for column, own in listed.items()
        if own and column not in assembly.complete and len(own) < sizes.get(column, len(own) + 1)
    }
    fillers |= number_fillers(config.import_.missing, n_columns, levels)
    complete = {*assembly.complete, *sizes} - set(fillers)
    nodes, edges = in_double_precision(with_fillers(trees, fillers))
    return Foreign(
        source=f"MLlib's {name}",
        kind=kind,
        task="binary" if is_binary else "regression",
        ensemble=TreeEnsemble(nodes, n_columns, 0.0, is_probability=counts_classes),
        column_names=assembly.names,
        levels=levels,
        predict=partial(_predict, model, fillers),
        reading=reading(config.import_.missing, edges, complete_columns=sorted(complete)),
    )


def _assembly(steps: list[Any], model: Any) -> _Assembly:
    indexed, assembler = {}, None
    for step in steps:
        if isinstance(step, VectorAssembler):
            assembler = step if step.getOutputCol() == model.getFeaturesCol() else assembler
        elif isinstance(step, StringIndexerModel):
            is_single = step.isSet("inputCol")
            sources = [step.getInputCol()] if is_single else step.getInputCols()
            outputs = [step.getOutputCol()] if is_single else step.getOutputCols()
            for source, output, labels in zip(sources, outputs, step.labelsArray, strict=True):
                indexed[output] = source, list(labels), step.getHandleInvalid() == "keep"
        else:
            raise InputError(
                f"The pipeline's {type(step).__name__} cannot be imported: only StringIndexer and VectorAssembler "
                "can. Import the last stage alone, with the columns that it reads under data.features."
            )
    if assembler is None or len(assembler.getInputCols()) != model.numFeatures:
        raise InputError(
            "The pipeline does not assemble the model's features from plain columns. "
            "Import its last stage alone, with the columns that it reads under data.features."
        )
    keeps_numbers = assembler.getHandleInvalid() == "keep"
    columns = [indexed.get(name, (name, [], keeps_numbers)) for name in assembler.getInputCols()]
    return _Assembly(
        [name for name, _, _ in columns],
        {place: labels for place, (_, labels, _) in enumerate(columns) if labels},
        [place for place, (_, _, keeps) in enumerate(columns) if not keeps],
    )


def _node_records(tree: Any) -> list[dict[str, Any]]:
    """The records that Spark would save, in preorder. One call for each node through Py4J would take minutes."""
    jvm = getattr(SparkSession.getActiveSession(), "_jvm", None)
    if jvm is None:
        raise InputError(
            "An MLlib model is read from Spark's JVM, so import it in a classic session, not Spark Connect."
        )

    def scala_object(name: str) -> Any:
        return getattr(getattr(jvm, f"{name}$"), "MODULE$")

    records = scala_object("org.apache.spark.ml.tree.DecisionTreeModelReadWrite$NodeData").build(
        tree._java_obj.rootNode(), 0
    )
    writer, marks = jvm.com.fasterxml.jackson.databind.ObjectMapper(), jvm.com.fasterxml.jackson.annotation
    writer.setVisibility(marks.PropertyAccessor.GETTER, marks.JsonAutoDetect.Visibility.NONE)  # One fails for leaves.
    writer.setVisibility(marks.PropertyAccessor.FIELD, marks.JsonAutoDetect.Visibility.ANY)
    writer.registerModule(scala_object("com.fasterxml.jackson.module.scala.DefaultScalaModule"))
    nodes: list[dict[str, Any]] = json.loads(writer.writeValueAsString(records))[0]
    return nodes


def _linked(nodes: list[dict[str, Any]], scale: float, counts_classes: bool) -> LinkedTrees:
    def gathered(name: str) -> NDArray[Any]:
        return np.array([node[name] for node in nodes])

    splits, totals = [node["split"] for node in nodes], gathered("impurityStats")
    cover = totals.sum(axis=1) if counts_classes else totals[:, 0]
    values = [split["leftCategoriesOrThreshold"] for split in splits]
    sets = {node: np.array(values[node], np.int64) for node, split in enumerate(splits) if split["numCategories"] > 0}
    tree = LinkedTrees(
        roots=np.array([0]),
        left=gathered("leftChild"),
        right=gathered("rightChild"),
        column=np.array([split["featureIndex"] for split in splits]),
        threshold=np.array([own[0] if own else 0 for own in values], np.float64),
        missing_right=np.ones(len(nodes), np.bool_),  # NaN fails its test of <=.
        value=scale * (totals[:, 1] / np.where(cover, cover, 1) if counts_classes else gathered("prediction")),
        cover=cover,
        right_categories=sets,
    )
    return with_sets_on_the_right(tree, list(sets))


def _predict(model: Any, fillers: dict[int, float], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    table = pa.table({"row": np.arange(len(matrix)), "values": list(filled(matrix, fillers))})
    rows = SparkSession.active().createDataFrame(table).select("row", array_to_vector(col("values")).alias("features"))
    model = model.copy().setFeaturesCol("features").setPredictionCol("score")
    if hasattr(model, "numClasses"):
        scored = model.setProbabilityCol("shares").transform(rows)
        scored = scored.withColumn("score", vector_to_array(col("shares"))[1])
    else:
        scored = model.transform(rows)
    return np.array([score for _, score in sorted(scored.select("row", "score").collect())])
