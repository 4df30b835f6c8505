"""Four accounts of one loan's output. Each compares it with reference rows, so for an additive model all agree."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.bundle.forms import form_of
from sparkml_axnn.bundle.prepared import prepared
from sparkml_axnn.diagnostics.contributions import shapley_method
from sparkml_axnn.diagnostics.loans import Loans
from sparkml_axnn.diagnostics.response import Response, naming, players, recorded
from sparkml_axnn.errors import InputError, check_count
from sparkml_axnn.features.hashing import hash_matrix
from sparkml_axnn.predictor import Reference
from sparkml_axnn.whatif import Matrix

_KERNEL_WIDTH = 0.75  # times the root of the number of players, as in Ribeiro, Singh and Guestrin (2016)


def _table(loans: Loans, named: pd.DataFrame, **figures: NDArray[np.float64]) -> pd.DataFrame:
    """Each figure is (loans, players)."""
    lines = pd.DataFrame({"loan": pd.Series(loans.names)}).merge(named, how="cross")
    return lines.assign(**{name: np.ravel(values) for name, values in figures.items()})


def _each(loans: Loans, explain: Callable[[Matrix], NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.array([explain(loan[None]) for loan in loans.matrix])


def contributions(loans: Loans, bundle: Bundle) -> pd.DataFrame:
    ready = prepared(bundle)
    figures = dict(
        zip(("contribution", "standard_error"), (own.T for own in ready.figures(loans.matrix)), strict=False)
    )
    table = _table(loans, naming(bundle, "code", ready.codebook.codes), **figures).assign(
        base_value=ready.explainer.base_value
    )
    n_rows = len(bundle.reference.weights) if bundle.reference else 0
    return recorded(table, Response(bundle).unit, n_rows, shapley_method(bundle))


def leave_one_out(loans: Loans, response: Response, reference: Reference, by: str) -> pd.DataFrame:
    """The loan's output, less its mean with one player taken from each reference row. The model is not refitted."""
    names, player_of = players(response.bundle, by, None)

    def explain(loan: Matrix) -> NDArray[np.float64]:
        outputs = response.swapped(np.broadcast_to(loan, reference.matrix.shape), reference.matrix, player_of)
        return np.asarray(np.average(outputs[0] - outputs[1:], axis=1, weights=reference.weights))

    table = _table(loans, naming(response.bundle, by, names), leave_one_out=_each(loans, explain))
    return recorded(table, response.unit, len(reference.weights), "one player from the reference")


def lime(loans: Loans, response: Response, reference: Reference, by: str, samples: int, seed: int) -> pd.DataFrame:
    """The coefficients of a linear model of which players keep the loan's values, fitted nearest the loan.

    Each of the others comes from a reference row of its own. `fidelity` is that fit's weighted R-squared.
    """
    names, player_of = players(response.bundle, by, None)
    check_count("seed", seed, 0, 2**31)
    check_count("samples", samples, 2 * len(names) + 2, 1_000_000)

    def explain(loan: Matrix) -> NDArray[np.float64]:
        random = np.random.default_rng([seed, int(hash_matrix(loan)[0])])
        is_kept = random.random((samples, len(names))) < 0.5
        donors = random.choice(len(reference.weights), is_kept.shape, p=reference.weights / reference.weights.sum())
        drawn = reference.matrix[donors[:, player_of], np.arange(len(player_of))]
        outputs = response.predict(np.where(is_kept[:, player_of], loan, drawn))
        root_weight = np.exp(-np.mean(~is_kept, axis=1) / _KERNEL_WIDTH**2 / 2)
        outputs = (outputs - np.average(outputs, weights=root_weight**2)) * root_weight
        design = np.column_stack([is_kept, np.ones(samples)]) * root_weight[:, None]
        coefficients = np.linalg.lstsq(design, outputs)[0]
        unexplained = np.sum((outputs - design @ coefficients) ** 2) / (np.sum(outputs**2) or 1)
        return np.array([coefficients[:-1], np.full(len(names), 1 - unexplained)])

    coefficients, fidelity = _each(loans, explain).transpose(1, 0, 2)
    table = _table(loans, naming(response.bundle, by, names), lime=coefficients, fidelity=fidelity)
    return recorded(table, response.unit, len(reference.weights), f"LIME on {samples:,} blends")


def integrated_gradients(loans: Loans, bundle: Bundle, reference: Reference, by: str) -> pd.DataFrame:
    """On the margin, from each reference row to the loan. They add up to the margin less the reference's mean."""
    integrate = form_of(bundle.predictor).integrated_gradients
    if integrate is None:
        raise InputError(
            "Trees are flat between their splits, so they have no integrated gradients. Use contributions."
        )
    names, player_of = players(bundle, by, None)
    values = _each(loans, lambda loan: integrate(bundle.predictor, loan, reference, player_of))
    table = _table(loans, naming(bundle, by, names), integrated_gradient=values)
    return recorded(table, Response(bundle).unit, len(reference.weights), "straight paths between scaled inputs")
