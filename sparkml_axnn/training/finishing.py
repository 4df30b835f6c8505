"""From a predictor to a whole model: its cutoff, reference and profile."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.config import Config
from sparkml_axnn.config.sections import ReferenceFile
from sparkml_axnn.engine import Rows
from sparkml_axnn.errors import InputError
from sparkml_axnn.examples.split import Splitter
from sparkml_axnn.features.names import bind, folded_name
from sparkml_axnn.io.small_tables import read_small_table
from sparkml_axnn.training.metrics import UNSPLIT, Evaluation, evaluate
from sparkml_axnn.training.profiling import with_profile
from sparkml_axnn.training.reference import draw_reference, reference_from
from sparkml_axnn.version import provenance


def finish(
    bundle: Bundle, examples: Rows, splitter: Splitter | None, unused_rows: dict[str, int], file: pa.Table | None
) -> Bundle:
    """Evaluate a new predictor, and give it its cutoff, reference and profile."""
    config = bundle.config
    evaluation = evaluate(examples, bundle, is_split=splitter is not None)
    counts = unused_rows | {part: performance.rows for part, performance in evaluation.items()}
    history = provenance() | {
        "metrics": evaluation.metrics(config.data.task),
        "rows": counts,
        "split": splitter and splitter.hashed_columns(),
    }
    bundle = replace(bundle, cutoff=fix_cutoff(bundle, evaluation), history=history | bundle.history)
    scored_share = 1 - counts["no_score"] / developed_on(bundle)
    return with_profile(with_reference(bundle, examples, file), examples, evaluation, scored_share)


def developed_on(bundle: Bundle) -> int:
    """How many rows met data.where."""
    return sum(count for name, count in bundle.history["rows"].items() if name != "left_out")


def read_reference_file(config: Config, inputs: list[str]) -> pa.Table | None:
    """Read before the long work, so that a wrong path fails early."""
    if not isinstance(config.reference, ReferenceFile):
        return None
    table = read_small_table(config.reference.file)
    if not 0 < len(table) <= config.model.max_reference_rows:
        raise InputError(f"The reference file must have from 1 to {config.model.max_reference_rows:,} rows.")
    optional = [config.data.weight, *config.decision.ruled_columns]
    present = set(map(folded_name, table.column_names))
    try:
        positions = bind(
            table.column_names, inputs + [name for name in optional if name and folded_name(name) in present]
        )
    except InputError as error:
        raise InputError(f"In the reference file {config.reference.file}: {error}") from None
    return table.select(list(positions.values())).rename_columns(list(positions))


def fix_cutoff(bundle: Bundle, evaluation: Evaluation) -> float | None:
    """The configured cutoff, or the one that makes `adverse_rate` of the validation weight adverse."""
    decision = bundle.config.decision
    if decision.adverse_rate is None:
        return decision.fixed_cutoff
    part = UNSPLIT if UNSPLIT in evaluation else "validation"
    if part not in evaluation:
        raise InputError("decision.adverse_rate fixes its cutoff on validation rows, and the split has none.")
    margin = evaluation[part].margins.threshold(decision.adverse_rate, decision.sign)
    if margin is None:
        raise InputError(
            f"No cutoff gives an adverse_rate of {decision.adverse_rate:g}: "
            f"more of the {part} rows than that share the worst score."
        )
    return float(bundle.to_score(np.array([margin]))[0])


def with_reference(bundle: Bundle, examples: Rows | None, file: pa.Table | None) -> Bundle:
    if file is not None:
        return replace(bundle, reference=reference_from(file, bundle))
    if bundle.config.reference == "tree_path":
        return replace(bundle, reference=None)
    assert examples is not None
    return replace(bundle, reference=draw_reference(examples, bundle.for_workers()))
