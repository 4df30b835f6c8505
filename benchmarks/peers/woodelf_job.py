"""Scores and four reasons for every loan, by Woodelf in mapInPandas: BOOSTER DATA OUT REFERENCE ENTRY BATCH_ROWS."""

import sys

import numpy as np
import pandas as pd
import xgboost as xgb

from benchmarks.peers.woodelf_calls import WOODELF_CALLS
from sparkml_axnn.engine.session import start_spark


def main(booster_path, data, out, reference_path, entry, batch_rows):
    reference = pd.read_parquet(reference_path)
    names = reference.columns.to_numpy()

    def explain(frames):
        booster = xgb.Booster({"nthread": 1}, model_file=booster_path)
        for frame in frames:
            rows = frame[names]
            values = WOODELF_CALLS[entry](booster, rows, reference)
            result = {"loan_id": frame["loan_id"], "score": booster.inplace_predict(rows)}
            for slot, columns in enumerate(np.argsort(-values, axis=1)[:, :4].T, 1):
                result |= {f"code_{slot}": names[columns], f"value_{slot}": values[np.arange(len(rows)), columns]}
            yield pd.DataFrame(result)

    batches = {
        "spark.sql.execution.arrow.maxRecordsPerBatch": batch_rows,
        "spark.sql.execution.arrow.maxBytesPerBatch": "1g",
    }
    schema = "loan_id long, score float, " + ", ".join(
        f"code_{slot} string, value_{slot} float" for slot in range(1, 5)
    )
    start_spark(settings=batches).read.parquet(data).mapInPandas(explain, schema).write.mode("overwrite").parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
