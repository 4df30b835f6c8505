"""Small models of each form on the test book, and models that are a formula."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import xgboost as xgb

import sparkml_axnn as sa
from sparkml_axnn.bundle import forms
from tests.books import config, make_book
from tests.oracles import against_reference

_QUICK = {"steps": 150}
_SETTINGS = {
    "xgboost": config()["model"],
    "random_forest": {"n_estimators": 4, "min_samples_leaf": 2, "max_depth": 16},
    "logistic": {},
    "xnn": _QUICK,
    "ffnn": _QUICK,
}
KINDS = [*_SETTINGS, "imported"]


def scorable(book):
    return book.query("fico > 0")


@cache
def model_of(kind):
    book = make_book()
    if kind != "imported":
        return sa.train(book, config(reasons={"reference_rows": 50}) | {"model": {"kind": kind} | _SETTINGS[kind]})
    inputs = pd.get_dummies(book[["fico", "income", "since_delq", "home"]], dummy_na=True, dtype=float)
    data = {"target": "bad", "id": "loan_id", "special_values": {"since_delq": [-7, -8]}}
    fitted = xgb.XGBClassifier(n_estimators=10, max_depth=4).fit(inputs, book["bad"])
    return sa.import_model(fitted, book, {"data": data, "import": {"predicts": "bad", "one_hot": {"home": "home_*"}}})


@dataclass(frozen=True)
class Formula:
    """A predictor with no shortcuts, whose true effects are known."""

    function: object

    def predict(self, matrix):
        return self.function(*np.nan_to_num(matrix).astype(np.float64).T)

    def to_arrays(self):
        return {"identity": np.array(id(self.function))}


class _Enumerator:
    noise = 0

    def __init__(self, formula, player_of, reference):
        self._game = formula.predict, reference, player_of
        self.base_value = np.average(formula.predict(reference.matrix), weights=reference.weights)

    def contributions(self, matrix):
        predict, reference, player_of = self._game
        return against_reference(predict, matrix, *reference, player_of)[0]


forms.FORMS += (forms.Form("formula.npz", Formula, _Enumerator),)


def formula_model(function, **data):
    """A regression on the columns a, b and c."""
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=list("abcy")).assign(w=1)
    data = {"target": "y", "task": "regression", "features": list("abc")} | data
    model = sa.train(rows, {"data": data, "model": {"kind": "cart"}, "reasons": {"reference_rows": 5}})
    return sa.Model(replace(model.bundle, predictor=Formula(function)))
