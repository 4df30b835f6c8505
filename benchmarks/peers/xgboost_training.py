"""Split, train, evaluate and save with xgboost.spark: DATA OUT WORKERS SETTINGS. It prints the test AUC."""

import json
import os
import sys

from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import functions as F
from xgboost.spark import SparkXGBClassifier

from sparkml_axnn.engine.session import start_spark


def main(data, out, workers, settings):
    loans = start_spark(settings={"spark.task.cpus": str(os.cpu_count() // int(workers))}).read.parquet(data)
    # An array is quicker to make than VectorAssembler's vector, and keeps zeros apart from missing values.
    features = F.array(
        *(F.coalesce(name, F.lit(float("nan")).cast("float")) for name in loans.columns if name[0] == "x")
    )
    rows = loans.select(features.alias("features"), "bad", "part", (F.col("part") == "validation").alias("watched"))
    trainer = SparkXGBClassifier(
        label_col="bad",
        validation_indicator_col="watched",
        num_workers=int(workers),
        verbose=False,
        **json.loads(settings),
    )
    model = trainer.fit(rows.where("part != 'test'"))
    model.write().overwrite().save(out)
    print("AUC", BinaryClassificationEvaluator(labelCol="bad").evaluate(model.transform(rows.where("part = 'test'"))))


if __name__ == "__main__":
    main(*sys.argv[1:])
