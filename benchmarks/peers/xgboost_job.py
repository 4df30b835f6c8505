"""Scores and contributions by xgboost.spark, which is spared ranking them: BOOSTER DATA OUT."""

import sys

import xgboost as xgb
from xgboost.spark import SparkXGBClassifier, SparkXGBClassifierModel

from sparkml_axnn.engine.session import start_spark


def main(booster_path, data, out):
    loans = start_spark().read.parquet(data)
    fitted = xgb.XGBClassifier(n_jobs=1)
    fitted.load_model(booster_path)
    model = SparkXGBClassifier()._copyValues(SparkXGBClassifierModel(fitted))  # as `fit` would return it
    model.set(model.features_cols, fitted.get_booster().feature_names)  # no VectorAssembler
    model.set(model.pred_contrib_col, "contributions")
    model.transform(loans).select("loan_id", "probability", "contributions").write.mode("overwrite").parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
