"""--verify must reach a verdict on classical models, whose features have any scale and whose labels seldom move."""

import warnings

import numpy as np
import onnx
import pytest
from programs import optimize_folder, whittle
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn import (
    cluster,
    datasets,
    decomposition,
    discriminant_analysis,
    ensemble,
    feature_extraction,
    impute,
    linear_model,
    mixture,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

SCALE = preprocessing.StandardScaler
FEW = {"n_estimators": 5}
TEXTS = ["red apples", "green apples and pears", "fast red cars", "slow green trucks", "ripe pears", "old cars"]


def tabular():
    wine, cancer = datasets.load_wine(return_X_y=True), datasets.load_breast_cancer(return_X_y=True)
    iris, diabetes = datasets.load_iris(return_X_y=True), datasets.load_diabetes(return_X_y=True, scaled=False)
    return [
        (wine, [SCALE(), linear_model.LogisticRegression()]),
        (cancer, [linear_model.LogisticRegression()]),
        (wine, [tree.DecisionTreeClassifier()]),
        (cancer, [tree.DecisionTreeClassifier(max_depth=2)]),
        (wine, [ensemble.RandomForestClassifier(**FEW)]),
        (cancer, [ensemble.ExtraTreesClassifier(**FEW)]),
        (cancer, [ensemble.GradientBoostingClassifier(**FEW)]),
        (iris, [ensemble.AdaBoostClassifier(**FEW)]),
        (wine, [ensemble.BaggingClassifier(**FEW)]),
        (wine, [SCALE(), svm.SVC()]),
        (cancer, [svm.SVC()]),
        (cancer, [preprocessing.MinMaxScaler(), linear_model.Perceptron()]),
        (wine, [naive_bayes.GaussianNB()]),
        (iris, [naive_bayes.MultinomialNB()]),
        (wine, [neighbors.KNeighborsClassifier()]),
        (cancer, [SCALE(), neural_network.MLPClassifier((8,), max_iter=30)]),
        (wine, [discriminant_analysis.LinearDiscriminantAnalysis()]),
        (cancer, [preprocessing.RobustScaler(), decomposition.PCA(3), linear_model.SGDClassifier()]),
        (wine, [impute.SimpleImputer(), preprocessing.Normalizer(), linear_model.RidgeClassifier()]),
        (iris, [preprocessing.KBinsDiscretizer(3, encode="ordinal"), linear_model.LogisticRegression()]),
        (wine, [cluster.KMeans(3)]),
        (iris, [mixture.GaussianMixture(2)]),
        (cancer, [ensemble.IsolationForest(n_estimators=2)]),
        (diabetes, [preprocessing.PolynomialFeatures(), linear_model.Ridge()]),
        (diabetes, [ensemble.RandomForestRegressor(**FEW)]),
        (diabetes, [ensemble.GradientBoostingRegressor(**FEW)]),
        (diabetes, [svm.SVR(gamma=0.01)]),
        (diabetes, [neighbors.KNeighborsRegressor()]),
    ]


def pipelines():
    opsets = {"": 18, "ai.onnx.ml": 3}
    for (features, labels), steps in tabular():
        floats = features.astype(np.float32)
        yield to_onnx(make_pipeline(*steps).fit(floats, labels), floats[:1], target_opset=opsets)
    words = {"initial_types": [("words", StringTensorType([None, 1]))], "target_opset": opsets}
    labels = [0, 0, 1, 1, 0, 1]
    encoder = make_pipeline(preprocessing.OneHotEncoder(handle_unknown="ignore"), linear_model.LogisticRegression())
    yield to_onnx(encoder.fit(np.array(TEXTS)[:, None], labels), **words)
    counter = make_pipeline(feature_extraction.text.TfidfVectorizer(), naive_bayes.MultinomialNB())
    yield to_onnx(counter.fit(TEXTS, labels), options={id(counter[0]): {"locale": "C"}}, **words)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sklearn") / "in"
    folder.mkdir()
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):
        for number, model in enumerate(pipelines()):
            onnx.save(model, folder / f"{number}.onnx")
    return folder


def test_verification_passes_on_thirty_pipelines(folder):
    summaries = optimize_folder(folder, folder.with_name("out"), "--verify")
    assert len(summaries) == 30
    assert {name: each["failure"]["message"] for name, each in summaries.items() if "failure" in each} == {}


def test_no_pipeline_grows(folder, tmp_path):
    optimize_folder(folder, tmp_path / "out")
    growth = {
        path.name: (tmp_path / "out" / path.name).stat().st_size - path.stat().st_size for path in folder.iterdir()
    }
    assert {name: size for name, size in growth.items() if size > 0} == {}


def test_a_fault_planted_in_any_model_of_weights_is_found(folder, tmp_path):
    planted = 0
    for path in sorted(folder.iterdir()):
        model = onnx.load(path)
        attributes = [each for node in model.graph.node for each in node.attribute]
        weights = [each for each in attributes if each.name in ("class_weights", "coefficients", "target_weights")]
        # A vote on the members' labels does not see the scale of their scores.
        if weights and sum(node.op_type == "ArgMax" for node in model.graph.node) < 2:
            weights[-1].floats[:] = [0.8 * weight for weight in weights[-1].floats]
            onnx.save(model, tmp_path / "planted.onnx")
            assert whittle("verify", path, tmp_path / "planted.onnx").returncode == 4, path
            planted += 1
    assert planted >= 18
