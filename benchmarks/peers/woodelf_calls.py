"""Woodelf's two ways to Shapley values. Neither is always the faster."""

import numpy as np
from woodelf import WoodelfExplainer, simple_woodelf
from woodelf.core.cube_metric import ShapleyValues


def explainer(booster, rows, reference):
    return WoodelfExplainer(booster, reference).shap_values(rows, verbose=False)


def simple(booster, rows, reference):
    if reference is None:
        values = simple_woodelf.calculate_path_dependent_metric(booster, rows, ShapleyValues())
    else:
        values = simple_woodelf.calculate_background_metric(booster, rows, reference, ShapleyValues())
    return np.array([values.get(name, np.zeros(len(rows), np.float32)) for name in rows.columns]).T


WOODELF_CALLS = {"explainer": explainer, "simple": simple}
