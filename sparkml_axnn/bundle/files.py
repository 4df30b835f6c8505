"""The files of a model folder. None holds code, and none is unpickled."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from sparkml_axnn.bundle.contents import Bundle
from sparkml_axnn.bundle.forms import FORMS, form_of
from sparkml_axnn.config import load_config
from sparkml_axnn.errors import InputError
from sparkml_axnn.features.encoder import Encoder
from sparkml_axnn.predictor import Reference, digest
from sparkml_axnn.reasons.codebook import Wording

FORMAT_VERSION = 1
MANIFEST, REFERENCE, BOOSTER, SCORECARD = "manifest.json", "reference.parquet", "booster.json", "scorecard.csv"
RULES, LIGHTGBM, PROFILE = "rules.txt", "lightgbm.txt", "profile.json"
SEARCH_FILES = TRIALS, WINNER, PROGRESS_PLOT, SETTINGS_PLOT = (
    "trials.csv",
    "winner.yaml",
    "search_progress.png",
    "search_settings.png",
)
DATA_FILES = (*(form.file for form in FORMS), REFERENCE, PROFILE, BOOSTER, LIGHTGBM, SCORECARD, RULES, *SEARCH_FILES)


def describe(bundle: Bundle) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "model_id": bundle.model_id,
        "predictor_id": bundle.predictor_id,
        **bundle.history,
        "cutoff": bundle.cutoff,
        "config": bundle.config.given(),
        "schema": bundle.encoder.model_dump(),
        "codes": [asdict(wording) for wording in bundle.wordings],
    }


def to_files(bundle: Bundle) -> dict[str, bytes]:
    arrays = io.BytesIO()
    np.savez_compressed(arrays, **bundle.predictor.to_arrays())  # type: ignore[arg-type]
    files = {form_of(bundle.predictor).file: arrays.getvalue(), **bundle.native_files}
    if TRIALS in files:  # Written afresh, since a revision changes the config.
        files[WINNER] = yaml.safe_dump(bundle.config.given(), sort_keys=False, allow_unicode=True).encode()
    if bundle.reference:
        matrix, weights = bundle.reference
        rows = io.BytesIO()
        pq.write_table(pa.Table.from_arrays([*matrix.T, weights], [*bundle.encoder.column_names, "(weight)"]), rows)
        files[REFERENCE] = rows.getvalue()
    assert set(files) <= set(DATA_FILES), "or the model could not be loaded"
    manifest = describe(bundle) | {
        "checksums": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    }
    manifest["own_checksum"] = digest(json.loads(json.dumps(manifest)), ())
    return files | {MANIFEST: json.dumps(manifest, indent=2, ensure_ascii=False).encode()}


def from_files(read: Callable[[str], bytes], folder: str) -> Bundle:
    try:
        return _from_files(read, folder)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{MANIFEST} in {folder} is damaged ({type(error).__name__}: {str(error)[:200]}).") from None


def _from_files(read: Callable[[str], bytes], folder: str) -> Bundle:
    manifest = json.loads(read(MANIFEST))
    own_checksum = manifest.pop("own_checksum", None)
    is_intact = own_checksum in (None, digest(manifest, ()))
    if (version := manifest.pop("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"The model in {folder} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade sparkml-axnn."
        )
    files = {}
    for name, checksum in manifest.pop("checksums").items():
        if name not in DATA_FILES:
            raise InputError(
                f"The model in {folder} has a {name}, which this release does not know. Upgrade sparkml-axnn."
            )
        if hashlib.sha256(content := read(name)).hexdigest() != checksum:
            raise InputError(f"{name} in {folder} does not match its checksum: it was cut short or altered.")
        files[name] = content
    reference = None
    if REFERENCE in files:
        *columns, weights = (
            column.to_numpy() for column in pq.ParquetFile(io.BytesIO(files.pop(REFERENCE))).read().columns
        )
        reference = Reference(np.column_stack(columns), weights)
    (form,) = (form for form in FORMS if form.file in files)
    saved_id, _ = manifest.pop("model_id"), manifest.pop("predictor_id")
    bundle = Bundle(
        config=load_config(manifest.pop("config")),
        encoder=Encoder.model_validate(manifest.pop("schema")),
        predictor=form.predictor.from_arrays(dict(np.load(io.BytesIO(files.pop(form.file))))),
        wordings=[Wording(**wording) for wording in manifest.pop("codes")],
        cutoff=manifest.pop("cutoff"),
        reference=reference,
        history=manifest,
        native_files=files,
    )
    if not is_intact or bundle.model_id != saved_id or bundle.config.decision.cutoff not in (None, bundle.cutoff):
        raise InputError(
            f"{MANIFEST} in {folder} no longer matches its checksum or model_id: it was edited. "
            "Make such changes with `revise`."
        )
    return bundle
