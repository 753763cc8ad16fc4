import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import needs_data
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.utils import estimator_checks

from rove_jax.sklearn import RoveVectorizer
from rove_jax.text.batching import as_texts

TEXTS = ["apple pie", "", "engine trouble"]


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda texts: pa.array(texts, pa.large_string()),
        lambda texts: pa.array(texts).dictionary_encode(),
        lambda texts: pa.chunked_array([texts[:5000], texts[5000:]]),
    ],
)
def test_any_column_of_strings_is_a_list_of_texts(column):
    texts = [f"text {number}" for number in range(9000)]
    assert list(as_texts(column(texts))) == texts


@pytest.mark.parametrize("column", [list, pl.Series, pa.array])
def test_a_missing_value_is_named_by_position(column):
    with pytest.raises(TypeError, match="position 1 is NoneType"):
        list(as_texts(column(["a", None])))


@pytest.mark.parametrize(
    "table", [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch]
)
def test_a_whole_table_is_refused(table):
    with pytest.raises(TypeError, match="one column of texts"):
        list(as_texts(table({"text": TEXTS})))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_vectorizer_takes_a_column_or_a_table_of_one(english, table):
    frame, vectorizer = table({"text": TEXTS}), RoveVectorizer(english)
    for texts in (frame, frame["text"]):
        vectors = vectorizer.fit(X=texts, y=None).transform(X=texts)
        assert np.array_equal(vectors, english.encode(TEXTS))


def test_a_model_set_after_fit_is_the_one_used(english):
    vectorizer = RoveVectorizer("tr").fit(TEXTS)
    assert not np.allclose(vectorizer.transform(TEXTS), english.encode(TEXTS))
    vectorizer.set_params(model=english, normalize=True)
    assert np.array_equal(vectorizer.transform(TEXTS), english.encode(TEXTS, normalize=True))


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
def test_scikit_learns_checks_that_need_no_numbers(check):
    getattr(estimator_checks, check)("RoveVectorizer", RoveVectorizer())


def test_the_estimator_contract_on_texts(english):
    """What scikit-learn's other checks ask, which it can only try on numbers."""
    vectorizer, expected = RoveVectorizer(english), english.encode(TEXTS)
    assert vectorizer.fit(TEXTS, [0, 1, 0]) is vectorizer
    state = dict(vars(vectorizer))
    assert np.array_equal(vectorizer.transform(TEXTS), expected)
    assert vars(vectorizer) == state
    np.testing.assert_allclose(vectorizer.transform(TEXTS[::-1]), expected[::-1], atol=1e-5)
    for copy in (clone(vectorizer), pickle.loads(pickle.dumps(vectorizer))):
        assert np.array_equal(copy.transform(TEXTS), expected)
    columns = make_column_transformer((vectorizer, "text")).set_output(transform="pandas")
    frame = columns.fit_transform(pd.DataFrame({"text": TEXTS}, index=[7, 8, 9]))
    assert (list(frame.index), frame.columns[1]) == ([7, 8, 9], "rovevectorizer__rove1")
    assert np.array_equal(frame.to_numpy(), expected)


@needs_data
def test_reading_a_data_set_leaves_the_process_as_it_was():
    program = """
import logging
import tensorflow_datasets as tfds

def settings():
    utils = tfds.core.utils
    flags = utils.gcs_utils._is_gcs_disabled, utils.tqdm_utils._active
    return *flags, logging.getLogger("absl").level, list(logging.root.handlers)

before = settings()
from rove_jax.datasets.builders import read_split
print(len(read_split("mrpc", "test")), settings() == before)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1725 True\n", "")
