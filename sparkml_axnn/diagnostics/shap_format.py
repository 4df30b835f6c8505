"""Contributions as a `shap.Explanation`, so that shap's own plots draw them."""

from typing import Any

import numpy as np
import pandas as pd

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.diagnostics.loans import Loans
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.encoder import Encoded
from sparkml_axnn.features.matching import OTHER, to_text


def explanation(loans: Loans, bundle: Bundle) -> Any:
    """`data`, which colours shap's plots, is the value of a code's one number; `display_data` shows all its inputs."""
    try:
        import shap
    except ImportError:
        raise InputError(
            'An Explanation is one of shap\'s objects. Install it with pip install "sparkml-axnn[shap]".'
        ) from None
    assert loans.inputs is not None
    ready, encoded = prepared(bundle), bundle.encoder.encode(loans.inputs)
    numbers, texts = [], []
    for wording in bundle.wordings:
        places = [place for place, source in enumerate(bundle.encoder.inputs) if source.feature in wording.features]
        numbers.append(_number(bundle, encoded, places))
        shown = [
            to_text(loans.inputs[bundle.encoder.names[place]]).fill_null("missing").to_pylist() for place in places
        ]
        texts.append(list(map(", ".join, zip(*shown, strict=True))))
    return shap.Explanation(
        values=ready.figures(loans.matrix)[0].T,
        base_values=np.full(len(loans.names), ready.explainer.base_value),
        data=np.transpose(numbers),
        display_data=pd.DataFrame(texts).to_numpy().T,
        feature_names=ready.codebook.codes,
    )


def _number(bundle: Bundle, encoded: Encoded, places: list[int]) -> Any:
    source = bundle.encoder.inputs[places[0]]
    is_ordinary = (len(places) == 1 and source.kind == "numeric") & (encoded.states[places[0]] == OTHER)
    return np.where(is_ordinary, encoded.matrix[:, source.columns[0]].astype(np.float64), np.nan)
