"""Imports from LightGBM, scikit-learn and MLlib, each against its own library."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import shap
from pyspark.ml import Pipeline, classification, feature, regression
from pyspark.ml.functions import vector_to_array
from sklearn import ensemble, linear_model, tree

import sparkml_axnn as sa
from sparkml_axnn.training.importing import from_lightgbm
from tests.books import to_spark, write_config
from tests.oracles import against_reference, assert_close

NUMBERS = ["fico", "income", "loan amount"]
INPUTS = ["fico", "home", "income", "product", "loan amount"]
CATEGORIES = {"home": pd.CategoricalDtype(["RENT", "OWN", "MORTGAGE"]), "product": "category"}


@pytest.fixture(scope="module")
def rows(book):
    """`loan amount` has zeros, both signs, and values that differ by less than a float32 can show."""
    steps = np.random.default_rng(0).integers(-3, 4, len(book))
    amount = np.where(steps > 0, 2.0**25 + steps / 4, steps * 1.1)
    bad = book["bad"] ^ np.isin(steps, (0, 2)) * 1
    return book.assign(**{"loan amount": amount, "bad": bad, "loss": book["inq_6m"] * 1e3 + 50 * steps})


def settings(is_binary=True, data=None, **section):
    outcome = {"target": "bad"} if is_binary else {"target": "loss", "task": "regression"}
    return {
        "data": {"id": "loan_id"} | outcome | (data or {}),
        "import": {"predicts": "bad" if is_binary else None} | section,
        "reasons": {"reference_rows": 10},
    }


def on_thresholds(rows, splits, *, nulls):
    """Loans on each (column, threshold), one double and one float32 to either side, and then with gaps."""
    random, probes = np.random.default_rng(0), [rows.head(300)]
    for name, own in pd.DataFrame(splits).drop_duplicates().groupby(0)[1]:
        doubles = own[own.abs() < 1e30].to_numpy()
        near = [np.nextafter(kind, end) for kind in (doubles, doubles.astype(np.float32)) for end in (-np.inf, np.inf)]
        values = np.concatenate([doubles, doubles.astype(np.float32), *near] * 3)
        probes.append(rows.sample(len(values), replace=True, random_state=0).assign(**{name: values}))
    probes += [rows.head(300).assign(**{name: rows[name].head(300).mask(random.random(300) < 0.3) for name in nulls})]
    return pd.concat(probes, ignore_index=True)


def assert_matches(model, probes, expected, tmp_path):
    model.save(tmp_path / "m")
    scores = sa.load(tmp_path / "m").score(probes, contributions=True)
    assert_close(scores["score"], expected, expected, 1e-6)
    scale = np.full(len(probes), np.abs(scores["margin"]).max())
    assert_close(scores.filter(regex="^contribution_|base_value").sum(axis=1), scores["margin"], scale)
    assert model.manifest["import"]["source_check"]["largest_difference"] < 1e-6


def scores_of(fitted, inputs):
    return fitted.predict_proba(inputs)[:, 1] if hasattr(fitted, "predict_proba") else fitted.predict(inputs)


def lightgbm_splits(booster, names):
    table = booster.trees_to_dataframe().query("decision_type == '<='")
    name_of = dict(zip(booster.feature_name(), names, strict=True))
    return list(zip(table["split_feature"].map(name_of), table["threshold"].astype(float), strict=True))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_estimators": 600, "sigmoid": 0.7},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"boosting_type": "dart", "objective": "cross_entropy"},
        {"objective": "regression"},
        {"objective": "quantile"},
        {"min_child_samples": 10**6},
    ],
    ids=str,
)
def test_lightgbm(rows, options, tmp_path):
    is_binary = options.get("objective") not in ("regression", "quantile")
    kind = lgb.LGBMClassifier if is_binary else lgb.LGBMRegressor
    fitted = kind(**{"n_estimators": 20, "num_leaves": 12, "verbose": -1} | options)
    fitted.fit(rows[INPUTS].astype(CATEGORIES), rows["bad" if is_binary else "loss"])
    splits = lightgbm_splits(fitted.booster_, INPUTS) or [("fico", 1.0)]
    probes = on_thresholds(rows, splits, nulls=INPUTS)
    probes.loc[:20, ["home", "product"]] = "BOAT", 99
    model = sa.import_model(fitted, rows, settings(is_binary))
    assert model.features == INPUTS
    assert_matches(
        model, probes, scores_of(fitted, probes[INPUTS].astype({"home": "category", "product": "category"})), tmp_path
    )


def test_a_lightgbm_file_with_whole_number_categories_imports_with_or_without_lightgbm(
    cli, rows, tmp_path, monkeypatch
):
    inputs = rows[INPUTS].astype({"home": "category"}).assign(product=100 * rows["product"])
    data = lgb.Dataset(inputs, rows["bad"], categorical_feature=["home", "product"])
    booster = lgb.train({"objective": "binary", "verbose": -1}, data, 10)
    (tmp_path / "old.txt").write_bytes(booster.model_to_string().replace("\n", " \r\n").encode("utf-8-sig"))
    loans = rows.assign(product=inputs["product"])
    loans.to_csv(tmp_path / "loans.csv", index=False)
    config = settings(data={"path": str(tmp_path / "loans.csv")}) | {"reasons": {"reference": "tree_path"}}
    assert (
        cli("import", write_config(tmp_path, config), "--from", tmp_path / "old.txt", "--out", tmp_path / "m").status
        == 0
    )
    model = sa.load(tmp_path / "m")
    scores = model.score(loans, contributions=True)
    assert_close(scores["score"], booster.predict(inputs), np.ones(len(rows)), 1e-6)
    assert_close(
        scores.filter(like="contribution_"), booster.predict(inputs, pred_contrib=True)[:, :-1], scores["margin"]
    )

    monkeypatch.setattr(from_lightgbm, "find_spec", lambda name: None)
    unchecked = sa.import_model(tmp_path / "old.txt", loans, config)
    assert (unchecked.predictor_id, unchecked.manifest["import"]["source_check"]) == (model.predictor_id, None)
    (tmp_path / "cut.txt").write_text(booster.model_to_string()[:5000])
    with pytest.raises(sa.InputError, match="cut short"):
        sa.import_model(tmp_path / "cut.txt", loans, config)


def test_lightgbm_stops_at_its_best_round_unless_told_otherwise(rows):
    train, watched = (lgb.Dataset(part[NUMBERS], part["bad"]) for part in (rows.head(1000), rows.tail(1000)))
    booster = lgb.train(
        {"objective": "binary", "verbose": -1, "early_stopping_rounds": 20},
        train,
        500,
        [watched],
        keep_training_booster=True,
    )
    for rounds in (None, 3, booster.best_iteration + 10):
        scores = sa.import_model(booster, rows, settings(rounds=rounds)).score(rows)["score"]
        np.testing.assert_allclose(scores, booster.predict(rows[NUMBERS], num_iteration=rounds), atol=1e-9)


def sklearn_splits(fitted, names):
    if hasattr(fitted, "_predictors"):
        order = (
            np.argsort(~fitted.is_categorical_, kind="stable")
            if fitted.is_categorical_ is not None
            else range(len(names))
        )
        nodes = np.concatenate([own.nodes for (own,) in fitted._predictors])
        nodes = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] == 0)]
        return [(names[order[node["feature_idx"]]], node["num_threshold"]) for node in nodes]
    trees = [own.tree_ for own in np.array(getattr(fitted, "estimators_", [fitted]), object).ravel()]
    return [
        (names[column], at)
        for own in trees
        for column, at in zip(own.feature, own.threshold, strict=True)
        if column >= 0
    ]


@pytest.mark.parametrize(
    "fitted",
    [
        tree.DecisionTreeClassifier(max_depth=30, class_weight="balanced"),
        tree.DecisionTreeRegressor(max_depth=6),
        ensemble.RandomForestClassifier(5, min_samples_leaf=5),
        ensemble.RandomForestRegressor(5, max_depth=6),
        ensemble.ExtraTreesClassifier(5, max_depth=8),
        ensemble.GradientBoostingClassifier(n_estimators=500, n_iter_no_change=2),
        ensemble.GradientBoostingClassifier(n_estimators=20, loss="exponential"),
        ensemble.GradientBoostingRegressor(n_estimators=20, loss="huber"),
        ensemble.HistGradientBoostingClassifier(max_iter=20),
        ensemble.HistGradientBoostingRegressor(max_iter=20, loss="absolute_error"),
    ],
    ids=lambda fitted: type(fitted).__name__,
)
def test_scikit_learn(rows, fitted, tmp_path):
    is_binary, name = hasattr(fitted, "predict_proba"), type(fitted).__name__
    names, types = (INPUTS, CATEGORIES) if name.startswith("Hist") else (NUMBERS, {})
    takes_nulls = not name.startswith("GradientBoosting")
    rows = rows if takes_nulls else rows.fillna({"income": 0})
    fitted.set_params(random_state=0).fit(
        rows[names].astype(types), rows["bad" if is_binary else "loss"], rows["weight"]
    )
    probes = on_thresholds(rows, sklearn_splits(fitted, names), nulls=names * takes_nulls)
    probes.loc[:20, ["home", "product"]] = "BOAT", 99
    model = sa.import_model(fitted, rows, settings(is_binary))
    assert_matches(model, probes, scores_of(fitted, probes[names]), tmp_path)


def test_a_forest_of_good_outcomes_is_turned_around_and_explained_as_a_probability(rows):
    inputs = rows[NUMBERS].to_numpy()
    fitted = ensemble.RandomForestClassifier(5, max_depth=30, random_state=0).fit(inputs, 1 - rows["bad"])
    config = settings(data={"features": NUMBERS}, predicts="good")
    model = sa.import_model(fitted, rows, config)
    scores = model.score(rows.head(30), contributions=True)
    np.testing.assert_allclose(scores["margin"], fitted.predict_proba(inputs[:30])[:, 0], atol=1e-12)
    expected, _ = against_reference(
        lambda x: fitted.predict_proba(x)[:, 0], inputs[:30], *model.bundle.reference, [0, 1, 2]
    )
    assert_close(scores.filter(like="contribution_"), expected, np.ones(30), 1e-6)
    by_cover = model.revise({"reasons": {"reference": "tree_path"}}).score(rows.head(30), contributions=True)
    assert_close(
        by_cover.filter(like="contribution_"), shap.TreeExplainer(fitted)(inputs[:30]).values[..., 0], np.ones(30)
    )
    with pytest.raises(sa.InputError, match="averages probabilities"):
        sa.import_model(fitted, rows, settings(data={"features": NUMBERS}, predicts="good", margin_offset=1))


def test_a_model_with_no_score_for_nulls_refuses_them_unless_it_had_a_filler(rows):
    complete = rows.fillna({"income": -1})
    fitted = ensemble.GradientBoostingClassifier(n_estimators=20).fit(complete[NUMBERS], rows["bad"])
    with pytest.raises(sa.InputError, match="'income' has a missing or unknown value"):
        sa.import_model(fitted, complete, settings()).score(rows)
    scores = sa.import_model(fitted, rows, settings(missing=-1)).score(rows)
    np.testing.assert_allclose(scores["score"], fitted.predict_proba(complete[NUMBERS])[:, 1], atol=1e-9)
    assert any("income" in text and text != "income" for text in scores["reason_1_text"].dropna())


def test_an_import_that_its_source_contradicts_is_not_kept(rows):
    class Calibrated(ensemble.RandomForestClassifier):
        def predict_proba(self, inputs):
            return super().predict_proba(inputs) * 0.9999

    with pytest.raises(sa.QualityError, match="differ from those of scikit-learn's Calibrated"):
        sa.import_model(Calibrated(3).fit(rows[NUMBERS], rows["bad"]), rows, settings())


@pytest.mark.parametrize(
    ("fitted", "target", "message"),
    [
        (linear_model.LogisticRegression(), "bad", "LogisticRegression cannot be imported"),
        (ensemble.AdaBoostClassifier(n_estimators=2), "bad", "AdaBoostClassifier cannot be imported"),
        (ensemble.RandomForestClassifier(2), None, "has not been fitted"),
        (ensemble.RandomForestClassifier(2), "product", "7 classes"),
        (ensemble.RandomForestRegressor(2), ["bad", "loss"], "2 outputs"),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=2), "inq_6m", "'poisson' is not supported"),
        (
            ensemble.GradientBoostingClassifier(n_estimators=2, init=tree.DecisionTreeClassifier()),
            "bad",
            "init estimator",
        ),
        (lgb.LGBMClassifier(), None, "not a fitted LightGBM model"),
        (lgb.LGBMClassifier(n_estimators=2, verbose=-1), "product", "'multiclass num_class:7' is not supported"),
        (lgb.LGBMRegressor(n_estimators=2, verbose=-1, reg_sqrt=True), "loss", "'regression sqrt' is not supported"),
        (lgb.LGBMClassifier(n_estimators=2, verbose=-1, linear_tree=True), "bad", "linear leaves"),
        ({"trees": []}, None, "A dict cannot be imported"),
    ],
)
def test_unsupported_models_are_refused_by_cause(rows, fitted, target, message):
    if target:
        fitted.fit(rows[["fico", "inq_12m"]], rows[target])
    with pytest.raises(sa.InputError, match=message):
        sa.import_model(fitted, rows, settings())


def test_settings_and_categories_that_cannot_be_honoured_are_refused(rows):
    forest = ensemble.RandomForestClassifier(2).fit(rows[NUMBERS], rows["bad"])
    with pytest.raises(sa.InputError, match=r"import\.rounds applies to"):
        sa.import_model(forest, rows, settings(rounds=1))
    with pytest.raises(sa.InputError, match=r"model\.kind is cart"):
        sa.import_model(forest, rows, settings() | {"model": {"kind": "cart"}})
    ordered = rows[["fico", "product"]].astype({"product": pd.CategoricalDtype(range(1, 8), ordered=True)})
    with pytest.raises(sa.InputError, match="a pandas category on its codes"):
        sa.import_model(lgb.LGBMClassifier(verbose=-1).fit(ordered, rows["bad"]), rows, settings())


@pytest.mark.parametrize("ordered", [False, True])
def test_a_lightgbm_category_split_on_codes_is_not_mistaken_for_another_columns(rows, ordered):
    inputs = rows[["fico"]].assign(
        product=pd.Categorical(rows["product"], ordered=ordered), inq_6m=rows["inq_6m"].clip(1, 3)
    )
    fitted = lgb.LGBMClassifier(n_estimators=5, verbose=-1).fit(inputs, rows["bad"], categorical_feature=["inq_6m"])
    with pytest.raises(sa.InputError, match="'product' on its codes"):
        sa.import_model(fitted, rows.assign(inq_6m=inputs["inq_6m"]), settings())


def lightgbm():
    return lgb.LGBMClassifier(n_estimators=10, verbose=-1)


def binned():
    return ensemble.HistGradientBoostingClassifier(max_iter=10, categorical_features=["kind"])


@pytest.mark.parametrize(
    ("make", "values", "as_category"),
    [
        (lightgbm, ["a", "", None, "b"], True),
        (lightgbm, ["a", " ", "b"], True),
        (lightgbm, np.array([0, 0.1, 0.2, 0.3], np.float32), True),
        (lightgbm, [None], True),
        (binned, ["a", "", "b"], True),
        (binned, ["a", None, "b"], False),
    ],
)
def test_blank_null_and_float32_levels_keep_their_codes(rows, make, values, as_category, tmp_path):
    place = np.arange(len(rows)) % len(values)
    rows = rows.assign(kind=np.array(values)[place], bad=rows["bad"] | (place == 1))
    inputs = rows[["fico", "kind"]].astype({"kind": "category"} if as_category else {})
    fitted = make().fit(inputs, rows["bad"])
    assert_matches(sa.import_model(fitted, rows, settings()), rows, scores_of(fitted, inputs), tmp_path)


@pytest.mark.parametrize("odd", ["", None, "not known"])
def test_dummies_of_blanks_nulls_and_spaced_levels_are_made_from_their_column(rows, odd, tmp_path):
    place = np.arange(len(rows)) % 3
    rows = rows.assign(kind=np.array(["a", odd, "b"])[place], bad=rows["bad"] | (place == 1)).rename(
        columns={"fico": " fico"}
    )
    inputs = pd.get_dummies(rows[[" fico", "kind"]].astype({"kind": str}), dtype=float)
    fitted = lightgbm().fit(inputs, rows["bad"])
    model = sa.import_model(fitted, rows, settings(one_hot={"kind": "kind_*"}))
    assert_matches(model, rows, scores_of(fitted, inputs), tmp_path)


def test_a_filler_stands_for_null_in_a_category_too_and_for_no_number_near_it(rows, tmp_path):
    filler = 99_999_999
    amounts = filler + np.resize([-3, -1, 0, 1, 2], len(rows))
    inputs = pd.DataFrame({"amount": amounts, "product": rows["product"].replace(3, 99)})
    fitted = lightgbm().fit(inputs, rows["bad"] | (amounts == filler + 1), categorical_feature=["product"])
    for missing, name in ((99, "product"), (filler, "amount")):
        loans = rows.assign(**inputs).assign(**{name: inputs[name].replace(missing, np.nan)})
        assert_matches(
            sa.import_model(fitted, loans, settings(missing=missing)), loans, scores_of(fitted, inputs), tmp_path / name
        )


def mllib_pipeline(spark, rows, estimator, invalid="keep", extra=()):
    indexer = feature.StringIndexer(inputCols=["home", "product"], outputCols=["h", "p"], handleInvalid="keep")
    columns = ["fico", "h", "income", "p", "loan amount"]
    assembler = feature.VectorAssembler(inputCols=columns, outputCol="features", handleInvalid=invalid)
    namer = feature.IndexToString(inputCol="h", outputCol="named")
    stages = [indexer, assembler, *extra, estimator.setWeightCol("weight"), namer]
    return Pipeline(stages=stages).fit(to_spark(spark, rows.fillna({"income": 0})))


def mllib_scores(spark, pipeline, rows):
    scored = pipeline.transform(
        to_spark(spark, rows.assign(row=range(len(rows)), product=rows["product"].astype("Int64")))
    )
    score = vector_to_array("probability")[1] if "probability" in scored.columns else "prediction"
    return np.array([row[1] for row in sorted(scored.select("row", score).collect())])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (classification.DecisionTreeClassifier, {"maxDepth": 12}),
        (classification.RandomForestClassifier, {"numTrees": 4}),
        (classification.GBTClassifier, {"maxIter": 3}),
        (regression.RandomForestRegressor, {"numTrees": 4}),
        (regression.GBTRegressor, {"maxIter": 3}),
    ],
)
def test_mllib(spark, rows, kind, options, tmp_path):
    is_binary = kind.__name__.endswith("Classifier")
    pipeline = mllib_pipeline(spark, rows, kind(labelCol="bad" if is_binary else "loss", **options))
    words = [line.split() for line in pipeline.stages[-2].toDebugString.splitlines() if "<=" in line]
    splits = [(INPUTS[int(line[2])], float(line[4].rstrip(")"))) for line in words]
    probes = on_thresholds(rows, splits, nulls=INPUTS)
    probes.loc[:20, ["home", "product"]] = "BOAT", 99
    model = sa.import_model(pipeline, rows, settings(is_binary))
    assert_matches(model, probes, mllib_scores(spark, pipeline, probes), tmp_path)


def test_mllib_from_a_folder_or_without_its_pipeline(spark, cli, rows, tmp_path):
    pipeline = mllib_pipeline(spark, rows, classification.RandomForestClassifier(labelCol="bad", numTrees=3), "error")
    expected = mllib_scores(spark, pipeline, rows.fillna({"income": 0}))
    pipeline.save(str(tmp_path / "pipeline"))
    rows.to_parquet(tmp_path / "loans.parquet")
    arguments = ["--from", tmp_path / "pipeline", "--data", tmp_path / "loans.parquet", "--out", tmp_path / "m"]
    refused = cli("import", write_config(tmp_path, settings()), *arguments)
    assert (refused.status, "'income' has a missing" in refused.err) == (2, True)
    assert cli("import", write_config(tmp_path, settings(missing=0)), *arguments).status == 0
    np.testing.assert_allclose(sa.load(tmp_path / "m").score(rows)["score"], expected, atol=1e-9)

    pipeline.stages[-2].save(str(tmp_path / "forest"))
    labels = dict(zip(["home", "product"], map(list, pipeline.stages[0].labelsArray), strict=True))
    bare = sa.import_model(tmp_path / "forest", rows, settings(data={"features": INPUTS}, categories=labels, missing=0))
    np.testing.assert_allclose(bare.score(rows)["score"], expected, atol=1e-9)


def test_mllib_models_that_are_not_trees_over_plain_columns_are_refused(spark, rows, tmp_path):
    scaler = feature.StandardScaler(inputCol="features", outputCol="scaled")
    scaled = mllib_pipeline(
        spark, rows, classification.DecisionTreeClassifier(labelCol="bad", featuresCol="scaled"), extra=[scaler]
    )
    with pytest.raises(sa.InputError, match="StandardScalerModel cannot be imported"):
        sa.import_model(scaled, rows, settings())
    scaled.stages[2].save(str(tmp_path / "scaler"))
    with pytest.raises(sa.InputError, match=r"holds a org\.apache\.spark\.ml\.feature\.StandardScalerModel"):
        sa.import_model(tmp_path / "scaler", rows, settings())
    with pytest.raises(sa.InputError, match="once fitted"):
        sa.import_model(classification.RandomForestClassifier(), rows, settings())
