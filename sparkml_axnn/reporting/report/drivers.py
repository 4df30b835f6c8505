"""Importance, curves, interactions, constraints and leaks."""

from collections.abc import Iterator

import pandas as pd

from sparkml_axnn import plots
from sparkml_axnn.diagnostics.leakage import LEAKS
from sparkml_axnn.reporting.blocks import Block, chart, count, heading, note, table, three, two
from sparkml_axnn.validation.finding import amount
from sparkml_axnn.validation.job import Validation

_CURVES, _BARS, _PAIRS, _LEAKS = 12, 15, 5, 8


def blocks(validation: Validation) -> Iterator[Block]:
    def of_each(key: str) -> dict[str, pd.DataFrame]:
        return {name: own[key] for name, own in validation.by_model.items() if key in own}

    champion, importance = validation.panel.names[0], of_each("importance")
    yield chart(plots.importance(importance, _BARS))
    yield note(
        "Each model on its own held-out rows. Correlated features cover for each other, so each looks less important."
    )
    curves = of_each("partial_dependence")
    for scale in dict.fromkeys(own["scale"].iloc[0] for own in curves.values()):
        alike = {name: own for name, own in curves.items() if own["scale"].iloc[0] == scale}
        yield heading(f"Curves of {', '.join(alike)}")
        drawn = importance[next(iter(alike))]["feature"][: _CURVES if champion in alike else _CURVES // 2]
        yield chart(plots.curves(alike, list(drawn), models=validation.panel.names))
    if pairs := of_each("h_statistics"):
        strongest = pd.concat(
            own.query("h_absolute > 0").head(_PAIRS).assign(model=name) for name, own in pairs.items()
        )
        headings = {
            "model": ("Model", str),
            "feature_1": ("Feature", str),
            "feature_2": ("With", str),
            "scale": ("Scale", str),
        }
        figures = {"h_absolute": ("Absolute H", amount), "h": ("Relative H", two), "correlation": ("Correlation", two)}
        yield table(
            "The strongest interactions",
            strongest.assign(scale=strongest["scale"].str.replace("_", "-")),
            headings | figures,
        )
        name, surfaces = next(iter(of_each("partial_dependence_2d").items()))
        yield heading(f"Pairs of {name}")
        yield chart(plots.pair_curves(surfaces))
    for name, effects in of_each("effects").items():
        own = validation.by_model[name]
        yield heading(f"Effects of {name}")
        yield chart(plots.importance(effects, _BARS))
        yield chart(plots.curves(own["main_effects"], list(own["main_effects"]["feature"].unique()[: _CURVES // 2])))
        if "pair_effects" in own:
            yield chart(plots.pair_curves(own["pair_effects"]))
    yield from _monotony(validation)
    alone = validation.by_model[champion]["leakage"].head(_LEAKS)
    figures = {
        "power": ("AUC alone" if validation.panel.is_binary else "R² of ranks, alone", three),
        "rows": ("Rows", count),
    }
    yield table(
        f"The features of {champion} that predict most on their own",
        alone,
        {"feature": ("Feature", str)} | figures,
        alone["leaks"],
    )
    yield note(f"A feature that reaches {LEAKS} alone may have been recorded after the outcome.")


def _monotony(validation: Validation) -> Iterator[Block]:
    if (lines := validation.tables.get("monotone")) is None:
        yield note("No model has a monotone constraint.")
        return
    verdicts = [
        ("holds" if line.holds else f"reverses by up to {line.largest_reversal:.2g}")
        + " (free)" * (not line.constrained)
        for line in lines.itertuples()
    ]
    wide = lines.assign(verdict=verdicts, model=" " + lines["model"]).pivot_table(
        "verdict", ["feature", "direction"], "model", "first", sort=False
    )
    headings = {"feature": ("Feature", str), "direction": ("Risk should be", str)} | {
        name: (name, str) for name in wide
    }
    yield table("Monotone constraints", wide.reset_index(), headings)
    yield note(
        f"Each of {lines['rows'].max():,} loans was moved across the feature's range. "
        + "Reversals are on the margin's scale. A free model is not held to the constraint."
        * (not lines["constrained"].all())
    )
