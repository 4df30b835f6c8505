"""The data, splits, settings and versions that made each model."""

from collections.abc import Iterator, Mapping
from typing import Any

from sparkml_axnn.bundle import Bundle
from sparkml_axnn.reporting.blocks import Block, note, side_by_side
from sparkml_axnn.validation.finding import amount
from sparkml_axnn.validation.job import Validation


def records(validation: Validation) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "model_id": bundle.model_id,
            "predictor_id": bundle.predictor_id,
            "cutoff": bundle.cutoff,
            "judged_on": placement.standing,
            "is_development_data": placement.is_development,
            "config": bundle.config.given(),
            **bundle.history,
        }
        for (name, bundle), placement in zip(validation.bundles.items(), validation.panel.placements, strict=True)
    }


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_text(own)}" for key, own in value.items())
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _split(bundle: Bundle) -> str:
    split, hashed = bundle.config.split, bundle.history["split"]
    if not hashed:
        return "not known"
    if split.column:
        return f"by the column {split.column}"
    by_hash = f"by a hash of {', '.join(hashed['keys']) or 'all the values'}"
    if not split.time:
        return f"{split.validation:.0%} validation and {split.test:.0%} test, {by_hash}"
    validation = f"from {split.validation_from}" if split.validation_from else f"{split.validation:.0%} {by_hash}"
    return f"by {split.time}: validation {validation}" + f", test from {split.test_from}" * bool(split.test_from)


def _identity(bundle: Bundle) -> dict[str, Any]:
    history, config = bundle.history, bundle.config
    decision, tuning = config.decision, history.get("tuning")
    return {
        "Kind": f"imported from {history['import']['source']}" if "import" in history else config.model.kind,
        "Model id": bundle.model_id,
        "Predictor id": bundle.predictor_id,
        "Made": history["created"].replace("T", " "),
        "Revised": history.get("revision", {}).get("created", "").replace("T", " "),
        "Tuned": tuning and f"best {tuning['metric']} of {tuning['trials']} trials",
        "Features": len(bundle.encoder.features),
        "Reason codes": f"{len(bundle.wordings)}; at most {bundle.reason_slots} for a loan",
        "Reference": _text(config.reference if isinstance(config.reference, str) else config.reference.file)
        + (f", {len(bundle.reference.weights):,} rows" if bundle.reference else ""),
        "Adverse": None if bundle.cutoff is None else f"{decision.adverse} {amount(bundle.cutoff)}",
        "Points": decision.points and _text(decision.points.model_dump()),
        "No score": "; ".join(
            f"{rule.column} is {' or '.join(own or 'null' for own in rule.values)}" for rule in decision.no_score
        ),
    }


def _development(bundle: Bundle, is_these_rows: bool) -> dict[str, Any]:
    data = bundle.config.data
    return {
        "Configured path": data.path,
        "Condition": data.where,
        "Target": data.target + f" ({_text(data.bad)} is bad)" * bool(data.bad),
        "Weight": data.weight,
        "Split": _split(bundle),
        **{f"Rows: {name.replace('_', ' ')}": f"{count:,}" for name, count in bundle.history["rows"].items() if count},
        "Same as this report's data": "yes, by fingerprint" if is_these_rows else "no",
    }


def _settings(bundle: Bundle) -> str:
    training = bundle.history.get("training", {})
    used = training.get("settings", {}) | {key: training[key] for key in ("rounds", "workers") if key in training}
    used |= {
        "monotone": _text(bundle.config.model.monotone).replace(":", "").replace(";", ","),
        "seed": bundle.config.seed,
    }
    return _text(
        {key: value for key, value in used.items() if value not in (None, "") and key != "monotone_constraints"}
    )


def _compared(title: str, by_model: Mapping[str, Mapping[str, Any]]) -> Block:
    """Models that agree on every line share one column."""
    filled = {name: {key: value for key, value in own.items() if value} for name, own in by_model.items()}
    first, *others = filled.values()
    return side_by_side(title, {"All models": first} if others and all(own == first for own in others) else filled)


def blocks(validation: Validation) -> Iterator[Block]:
    bundles, placements = validation.bundles, validation.panel.placements
    yield _compared("Models", {name: _identity(bundle) for name, bundle in bundles.items()})
    pairs = zip(bundles.items(), placements, strict=True)
    yield _compared(
        "Development data", {name: _development(bundle, own.is_development) for (name, bundle), own in pairs}
    )
    if trained := {name: _settings(bundle) for name, bundle in bundles.items() if "training" in bundle.history}:
        yield side_by_side("Settings", {"As used": trained})
    makers: dict[str, list[str]] = {}
    for name, bundle in bundles.items():
        makers.setdefault(_text(bundle.history["versions"]).replace(":", ""), []).append(name)
    yield side_by_side("Versions", {"When it was made": {", ".join(names): own for own, names in makers.items()}})
    yield note("Rows with no score or no weight take no part below. Figures are weighted, and row counts are not.")
