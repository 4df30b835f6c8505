import subprocess
import sys
from pathlib import Path

import pytest

from sparkml_axnn import InputError
from sparkml_axnn.config import load_config
from tests.books import config


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"modle": {}}, "unknown key 'modle'. Did you mean 'model'"),
        ({"model": {"max_dept": 3}}, "model: unknown key 'max_dept'. Did you mean 'max_depth'"),
        ({"model": {"eta": 0.1}}, "are the same setting"),
        ({"model": {"kind": "svm", "C": 1}}, "kind 'svm'"),
        ({"model": {"max_depth": 0}}, "set max_leaves"),
        ({"model": {"eval_metric": "rmse"}}, "does not suit a binary task"),
        ({"model": {"monotone": {"fico": "down"}}}, "'increasing' or 'decreasing'"),
        ({"data": {"target": None}}, "data.target: this setting is required"),
        ({"data": {"features": ["fico", "Sex"], "protected": "sex"}}, "both `features` and `protected`"),
        ({"data": {"features": ["fico", "bad"]}}, "both `features` and `target`"),
        ({"data": {"task": "regression", "bad": 1}}, "binary tasks only"),
        ({"split": {"validation": 0.5, "test": 0.5}}, "no rows to train on"),
        ({"split": {"column": "sample", "test": 0.2}}, "'test' cannot be used"),
        ({"split": {"test_from": "2017-01-01"}}, "'test_from' cannot be used"),
        ({"split": {"time": "day"}}, "needs `validation_from` or `test_from`"),
        ({"split": {"time": "day", "validation_from": "2018-01-01", "test_from": "2017-01-01"}}, "must come before"),
        ({"split": {"time": "day", "test_from": "01/02/2017"}}, "dates like 2017-01-31"),
        ({"compute": {"workers": 0}}, "compute.workers"),
        ({"decision": {"adverse_rate": 0.2}}, "not both"),
        ({"decision": {"cutoff": 12}}, "between 0 and 1"),
        ({"decision": None, "reasons": {"reference": "cutoff"}}, "needs decision.cutoff"),
        ({"reasons": {"reference": "tree_path", "reference_rows": 5}}, "applies only to"),
        ({"reasons": {"codes": {"A": {"features": ["x"]}, "B": {"features": ["x"]}}}}, "repeats 'x'"),
        ({"reasons": {"reference": "populaton"}}, "must be cutoff, population, tree_path or"),
        ({"data": {"features": ["fico", "loan_id"]}}, "both `features` and `id`"),
    ],
)
def test_faults_are_named(sections, message):
    with pytest.raises(InputError, match=message):
        load_config(config(**sections))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_values_stay_as_typed(tmp_path, encoding):
    text = (
        "data: {target: y, bad: yes}\r\nmodel: {eta: 1e-2}\r\n"
        "decision: {no_score: [{column: country, values: [NO, null], code: 1.10, text: Né}]}\r\n"
        "reasons: {codes: {010: {features: on, inquiries: yes}}}\r\n"
    )
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    loaded = load_config(tmp_path / "c.yaml")
    assert (loaded.data.bad, loaded.model.learning_rate) == (["yes"], 0.01)
    assert loaded.decision.no_score[0].model_dump() == {
        "column": "country",
        "values": ["NO", None],
        "code": "1.10",
        "text": "Né",
    }
    assert loaded.reasons.codes["010"].features == ["on"]
    assert loaded.reasons.codes["010"].inquiries is True


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"data: {target: a}\ndata: {target: b}", "'data' is given twice"),
        (b"data: [", "not valid YAML"),
        (b"data: {target: d\xe9faut}", "not UTF-8"),
        (b"", "must hold sections"),
    ],
)
def test_unreadable_yaml_is_named(tmp_path, content, message):
    (tmp_path / "c.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")


@pytest.mark.parametrize("name", ["demo", "taiwan"])
def test_shipped_configs_load_and_survive_a_round_trip(name):
    loaded = load_config(Path(__file__).parents[1] / "conf" / f"{name}.yaml")
    assert load_config(loaded.given()) == loaded


def test_the_package_and_its_commands_import_no_heavy_library():
    code = "import sys, sparkml_axnn.cli; print(*{'pyspark', 'xgboost', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
