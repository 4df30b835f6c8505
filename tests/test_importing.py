import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import expit

import sparkml_axnn as sa
from tests.books import assert_same_scores, with_sample, write_config
from tests.oracles import against_reference, assert_close

NUMBERS = ["fico", "income", "since_delq"]


def settings(data=None, **section):
    return {"data": {"target": "bad", "id": "loan_id"} | (data or {}), "import": {"predicts": "bad"} | section}


def fit(inputs, label, **options):
    return xgb.XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True, **options).fit(inputs, label)


def assert_scores(model, rows, expected):
    np.testing.assert_allclose(model.score(rows)["score"], expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_the_command_imports_a_file_with_categories_and_nulls(cli, book, tmp_path, suffix):
    inputs = book[[*NUMBERS, "home", "product"]].astype(
        {"home": pd.CategoricalDtype(["RENT", "OWN", "MORTGAGE"]), "product": "category"}
    )
    fitted = fit(inputs, book["bad"])
    fitted.save_model(tmp_path / f"old.{suffix}")
    book.assign(prod=fitted.predict_proba(inputs)[:, 1]).to_csv(tmp_path / "loans.csv", index=False)
    config = write_config(tmp_path, settings({"path": str(tmp_path / "loans.csv")}, check_column="prod"))
    assert cli("import", config, "--from", tmp_path / f"old.{suffix}", "--out", tmp_path / "m").status == 0
    model = sa.load(tmp_path / "m")
    assert_scores(model, book, fitted.predict_proba(inputs)[:, 1])
    assert model.manifest["import"]["check"]["rows"] == len(book)
    assert list(model.metrics) == ["development"]


def test_a_model_of_good_outcomes_is_turned_around_and_offset(book):
    fitted = fit(book[NUMBERS], 1 - book["bad"])
    margin = -fitted.predict(book[NUMBERS], output_margin=True) - 1.79
    rows = book.assign(prod=1 - expit(margin))
    model = sa.import_model(fitted, rows, settings(predicts="good", margin_offset=-1.79, check_column="prod"))
    scores = model.score(book, contributions=True)
    assert_scores(model, book, expit(margin))
    assert_close(scores.filter(regex="^contribution_|base_value").sum(axis=1), margin, margin)
    assert scores["contribution_fico"].corr(book["fico"].where(book["fico"] > 0)) < -0.5
    with pytest.raises(sa.InputError, match="ranks loans backwards"):
        sa.import_model(fitted, book, settings())


def test_dummies_are_one_player_whether_the_data_has_them_or_their_source(book, tmp_path):
    inputs = pd.get_dummies(book[["home", *NUMBERS]], drop_first=True, dummy_na=True, dtype=float)
    fitted, config = fit(inputs, book["bad"]), settings(one_hot={"home": "home_*"})
    results = []
    for rows in (book, inputs.join(book[["loan_id", "bad"]])):
        model = sa.import_model(fitted, rows, config)
        model.save(tmp_path / "m", overwrite=True)
        assert model.codes == [*NUMBERS, "home"]
        assert_scores(sa.load(tmp_path / "m"), rows, fitted.predict_proba(inputs)[:, 1])
        results.append(model.score(rows.head(10), contributions=True).filter(like="contribution_"))
    expected, _ = against_reference(
        lambda matrix: fitted.predict(matrix, output_margin=True),
        inputs.head(10).to_numpy(),
        *model.bundle.reference,
        [0, 1, 2, 3, 3, 3],
    )
    for contributions in results:
        assert_close(contributions, expected, np.ones(10))


def test_the_value_that_was_trained_as_missing_is_read_as_missing(book):
    rows = book.fillna({"income": -999})
    fitted = fit(rows[NUMBERS], rows["bad"], missing=-999)
    for model in (
        sa.import_model(fitted, rows, settings()),
        sa.import_model(fitted.get_booster(), rows, settings(missing=-999)),
    ):
        assert_scores(model, rows, fitted.predict_proba(rows[NUMBERS])[:, 1])
        assert_same_scores(model.score(rows), model.score(book))
    with pytest.raises(sa.QualityError, match="does not match 'prod'"):
        sa.import_model(
            fitted.get_booster(),
            rows.assign(prod=fitted.predict_proba(rows[NUMBERS])[:, 1]),
            settings(check_column="prod"),
        )


def test_special_values_change_an_imports_wording_but_not_its_scores(book):
    fitted = fit(book[NUMBERS], book["bad"])
    model = sa.import_model(fitted, book, settings({"special_values": {"since_delq": [-7, -8]}}))
    assert_scores(model, book, fitted.predict_proba(book[NUMBERS])[:, 1])
    assert "Special value -8 reported for since_delq" in set(model.score(book)["reason_1_text"])


def test_a_booster_that_stopped_early_is_cut_at_its_best_round(book):
    train, validation = book.head(1000), book.tail(1000)
    fitted = xgb.XGBClassifier(n_estimators=500, early_stopping_rounds=30)
    fitted.fit(train[NUMBERS], train["bad"], eval_set=[(validation[NUMBERS], validation["bad"])], verbose=False)
    booster = fitted.get_booster()
    assert_scores(sa.import_model(booster, book, settings()), book, fitted.predict_proba(book[NUMBERS])[:, 1])
    every_round = settings(rounds=booster.num_boosted_rounds())
    assert_scores(sa.import_model(booster, book, every_round), book, booster.inplace_predict(book[NUMBERS]))


def test_a_regression_on_a_bare_array_takes_its_names_from_the_config(book):
    fitted = xgb.XGBRegressor(n_estimators=200).fit(book[NUMBERS].to_numpy(), 1000 * book["inq_6m"])
    config = settings({"task": "regression", "target": "inq_6m"}, predicts=None)
    with pytest.raises(sa.InputError, match="does not name its 3 columns"):
        sa.import_model(fitted, book, config)
    config["data"]["features"] = NUMBERS
    np.testing.assert_allclose(
        sa.import_model(fitted, book, config).score(book)["score"], fitted.predict(book[NUMBERS].to_numpy()), rtol=1e-6
    )


def test_categories_that_the_file_does_not_name_come_from_the_config(book):
    levels = ["RENT", "MORTGAGE", "OWN"]
    codes = book["home"].map({level: code for code, level in enumerate(levels)}).to_numpy()[:, None]
    matrix = xgb.DMatrix(codes, book["bad"], feature_names=["home"], feature_types=["c"], enable_categorical=True)
    booster = xgb.train({"objective": "binary:logistic"}, matrix, 5)
    with pytest.raises(sa.InputError, match=r"import\.categories\.home"):
        sa.import_model(booster, book, settings())
    assert_scores(sa.import_model(booster, book, settings(categories={"home": levels})), book, booster.predict(matrix))
    with pytest.raises(sa.InputError, match="which the model does not know"):
        sa.import_model(booster, book.assign(home=codes), settings(categories={"home": levels}))


def test_a_test_figure_needs_a_split_that_the_user_names(book):
    fitted = fit(book[NUMBERS], book["bad"])
    model = sa.import_model(fitted, with_sample(book), settings() | {"split": {"column": "sample"}})
    assert model.metrics["test"]["rows"] == len(book) // 4
    with pytest.raises(sa.InputError, match="test figure would be false"):
        sa.import_model(fitted, book, settings() | {"split": {"test": 0.2}})


@pytest.mark.parametrize(
    ("params", "config", "message"),
    [
        ({}, settings(predicts=None), "Set import.predicts"),
        ({}, settings({"protected": "fico"}), "reads 'fico'"),
        ({}, settings({"features": ["fico"]}), "differs from what the model reads"),
        ({}, settings(one_hot={"home": "home_*"}), "matches none"),
        ({}, settings(rounds=9), "has 2 rounds"),
        ({}, settings() | {"model": {"max_depth": 3}}, "not trained here"),
        ({"objective": "reg:squarederror"}, settings(), "regression task"),
        ({"objective": "count:poisson"}, settings(), "'count:poisson' is not supported"),
        ({"objective": "multi:softprob", "num_class": 2}, settings(), "not supported"),
        ({"booster": "gblinear"}, settings(), "linear"),
    ],
)
def test_what_cannot_be_imported_is_refused(book, params, config, message):
    booster = xgb.train({"objective": "binary:logistic"} | params, xgb.DMatrix(book[NUMBERS], book["bad"]), 2)
    with pytest.raises(sa.InputError, match=message):
        sa.import_model(booster, book, config)


@pytest.mark.parametrize(
    ("content", "message"),
    [(pickle.dumps({}), "Pickles are never opened"), (b'{"learner": ', "damaged"), (b"{}", "damaged")],
)
def test_other_files_are_refused(book, tmp_path, content, message):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(sa.InputError, match=message):
        sa.import_model(tmp_path / "model.json", book, settings())


def test_dummies_that_do_not_fit_the_data_are_refused(book):
    rows = book.assign(home_value=book["income"])
    inputs, config = pd.get_dummies(rows[["home", "home_value"]], dtype=float), settings(one_hot={"home": "home_*"})
    fitted = fit(inputs, book["bad"])
    for data in (rows, inputs.join(book[["loan_id", "bad"]])):
        with pytest.raises(sa.InputError, match="also matches 'home_value'"):
            sa.import_model(fitted, data, config)
    listed = settings(one_hot={"home": ["home_RENT", "home_OWN", "home_MORTGAGE"]})
    assert_scores(sa.import_model(fitted, rows, listed), rows, fitted.predict_proba(inputs)[:, 1])
    with pytest.raises(sa.InputError, match="knows 'RENT' for 'home', which the data never has"):
        sa.import_model(fitted, rows.replace({"home": {"RENT": "Renting"}}), listed)
    with pytest.raises(sa.InputError, match=r"reads 'home', which data\.protected"):
        sa.import_model(fitted, rows.join(inputs.drop(columns="home_value")), settings({"protected": "home"}))
