"""Read a LightGBM booster, estimator or text file. A file needs LightGBM only to be checked against it."""

import json
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import treelite
from numpy.typing import NDArray

from sparkml_axnn.bundle.files import LIGHTGBM
from sparkml_axnn.config import Config
from sparkml_axnn.errors import InputError, listing
from sparkml_axnn.training.importing.converted import linked_trees
from sparkml_axnn.training.importing.foreign import (
    Foreign,
    Levels,
    filled,
    in_double_precision,
    level_text,
    number_fillers,
    reading,
    split_on_codes,
    with_fillers,
)
from sparkml_axnn.trees.ensemble import TreeEnsemble

_BINARY = ("binary", "cross_entropy")
_REGRESSION = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_TINY = float(np.float32(1e-35))  # LightGBM reads anything up to this size as zero.


def read(fitted: Any, config: Config) -> Foreign:
    booster = fitted if hasattr(fitted, "model_to_string") else getattr(fitted, "booster_", None)
    if booster is None:
        raise InputError(f"This {type(fitted).__name__} is not a fitted LightGBM model.")
    text = booster.model_to_string(num_iteration=-1 if config.import_.rounds else None)  # None stops at the best.
    return read_file(text.encode(), "the booster", config)


def read_file(content: bytes, name: str, config: Config) -> Foreign:
    lines = [line.rstrip() for line in content.decode("utf-8-sig", "replace").splitlines()]
    text = "\n".join([*lines, ""])
    if not any(line.startswith("pandas_categorical:") for line in lines) and "end of parameters" not in lines:
        raise InputError(f"{name} is cut short. Save the booster again with save_model('model.txt').")
    try:
        return _read(text, config)
    except (treelite.TreeliteError, ValueError, KeyError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{name} is not a whole LightGBM model. Save it again with save_model('model.txt').") from None


def _read(text: str, config: Config) -> Foreign:
    header = dict(line.partition("=")[::2] for line in text.partition("\nTree=")[0].splitlines())
    objective, *options = header.get("objective", "custom").split()
    if objective not in _BINARY + _REGRESSION or "sqrt" in options:
        raise InputError(
            f"The LightGBM objective '{header.get('objective', objective)}' is not supported. "
            f"Use one of {listing(_BINARY + _REGRESSION)}."
        )
    if "\nis_linear=1" in text:
        raise InputError("This LightGBM model has linear leaves (linear_tree); only constant ones are supported.")
    convertible, stated = re.sub(r"(?<=\ndecision_type=).*", _zero_rules_as_nan_rules, text), config.import_.missing
    drops_zeros = convertible != text
    if drops_zeros and stated:
        raise InputError(f"import.missing is {stated:g}, but the model was trained with zero_as_missing.")
    with TemporaryDirectory() as folder:
        Path(folder, LIGHTGBM).write_bytes(convertible.encode())
        model = treelite.frontend.load_lightgbm_model(Path(folder, LIGHTGBM))
    rounds = config.import_.rounds or model.num_tree
    if not 0 < rounds <= model.num_tree:
        raise InputError(f"The LightGBM model has {model.num_tree} rounds, so {rounds or 'one'} cannot be used.")

    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    levels = _levels(text, ranges)
    slope = next((float(option.removeprefix("sigmoid:")) for option in options if option.startswith("sigmoid:")), 1)
    missing, fillers = (0.0, {}) if drops_zeros else (stated, number_fillers(stated, len(names), levels))
    trees = linked_trees(model, rounds, slope / (rounds if "average_output" in header else 1))
    nodes, edges = in_double_precision(with_fillers(trees, fillers))

    def predict(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=text).predict(filled(matrix, fillers), num_iteration=rounds))

    return Foreign(
        source="LightGBM",
        kind=None,
        task="binary" if objective in _BINARY else "regression",
        ensemble=TreeEnsemble(nodes, len(names), 0.0),
        column_names=[] if names == [f"Column_{index}" for index in range(len(names))] else names,
        levels=levels,
        predict=predict if find_spec("lightgbm") else None,
        reading=reading(missing, edges, zero_up_to=_TINY),
        possible_codes=_possible_codes(text, ranges),
        rounds=rounds,
        native_files={LIGHTGBM: text.encode()},
    )


def _zero_rules_as_nan_rules(line: re.Match[str]) -> str:
    """Treelite drops the side to which a split sends zeros under zero_as_missing. Our encoder makes them NaN."""
    return " ".join({"4": "8", "6": "10"}.get(kind, kind) for kind in line[0].split(" "))


def _pandas_levels(text: str) -> list[list[str]]:
    saved = re.search(r"^pandas_categorical:(.*)", text, re.MULTILINE)
    return [list(map(level_text, levels)) for levels in (json.loads(saved[1]) if saved else None) or []]


def _possible_codes(text: str, ranges: list[str]) -> dict[int, int]:
    tops = {
        column: int(found[1]) for column, own in enumerate(ranges) if (found := re.fullmatch(r"\[\d+:(\d+)\]", own))
    }
    most = max(map(len, _pandas_levels(text)), default=0)
    return {column: top for column, top in tops.items() if top < most}


def _levels(text: str, ranges: list[str]) -> Levels:
    """The file lists the levels of each pandas category in turn, but not their columns. Other codes are the values."""
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
    sizes = dict.fromkeys(map(int, declared[1].split(",")), 1) if declared else {}
    for column, values in enumerate(ranges):
        if values != "none" and not values.startswith("["):
            sizes[column] = max(map(int, values.split(":"))) + 1
    lists = _pandas_levels(text)
    owners = _owners(lists, sorted(sizes), sizes)
    if len(owners) < len(lists):
        raise split_on_codes("a pandas category")
    if owners != _owners(lists[::-1], sorted(sizes)[::-1], sizes)[::-1]:
        return dict.fromkeys(sizes)
    codes: Levels = {column: list(map(str, range(size))) for column, size in sizes.items()}
    return codes | dict(zip(owners, lists, strict=True))


def _owners(lists: Sequence[list[str]], columns: Sequence[int], sizes: dict[int, int]) -> list[int]:
    """Give each list in turn to the next column whose codes it covers."""
    owners: list[int] = []
    for column in columns:
        if len(owners) < len(lists) and sizes[column] <= max(1, len(lists[len(owners)])):
            owners.append(column)
    return owners
