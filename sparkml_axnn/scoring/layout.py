"""The columns of the output."""

import pyarrow as pa

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.forms import form_of


def output_schema(bundle: Bundle, *, contributions: bool) -> pa.Schema:
    fields = [("status", pa.string()), ("score", pa.float64()), ("margin", pa.float64())]
    if bundle.config.decision.points:
        fields.append(("points", pa.float64()))
    if bundle.cutoff is not None:
        fields.append(("adverse", pa.bool_()))
    figures = ["contribution", "standard_error"][: 1 + form_of(bundle.predictor).has_standard_errors]
    for slot in range(1, bundle.reason_slots + 1):
        fields += [(f"reason_{slot}_{name}", pa.string()) for name in ("code", "text")]
        fields += [(f"reason_{slot}_{name}", pa.float64()) for name in figures]
    if contributions:
        fields.append(("base_value", pa.float64()))
        fields += [(f"{name}_{wording.code}", pa.float64()) for name in figures for wording in bundle.wordings]
    return pa.schema([*fields, ("model_id", pa.string())])
