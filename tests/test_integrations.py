import asyncio
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.utils import estimator_checks

from rove_jax.langchain import RoveEmbeddings
from rove_jax.sklearn import RoveClassifier, RoveVectorizer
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
@pytest.mark.parametrize("estimator", [RoveVectorizer, RoveClassifier])
def test_scikit_learns_checks_that_need_no_numbers(check, estimator):
    getattr(estimator_checks, check)(estimator.__name__, estimator())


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


def test_langchain_gets_the_models_vectors_as_lists(english):
    embeddings, expected = RoveEmbeddings(english), english.encode(TEXTS, normalize=True).tolist()
    assert isinstance(embeddings, Embeddings)
    assert embeddings.embed_documents(TEXTS) == expected
    assert asyncio.run(embeddings.aembed_documents(TEXTS)) == expected
    assert asyncio.run(embeddings.aembed_query(TEXTS[0])) == pytest.approx(expected[0], abs=1e-5)
    assert embeddings.embed_documents([]) == []
    raw = RoveEmbeddings(english, normalize=False).embed_query("apple pie")
    assert raw == english.encode("apple pie").tolist()
    with pytest.raises(TypeError, match="embed_query"):
        embeddings.embed_documents("apple pie")


def test_a_langchain_store_finds_a_document_from_a_mistyped_query(english):
    documents = ["How to reset a password", "Delivery times and costs", "Returning a broken item"]
    store = InMemoryVectorStore.from_texts(documents, RoveEmbeddings(english))
    query = "forgot my pasword"
    ((found, score),) = store.similarity_search_with_score(query, k=1)
    assert found.page_content == documents[0]
    assert score == pytest.approx(english.similarity(query, documents[0]), abs=1e-5)
    assert store.as_retriever().invoke("shiping cots")[0].page_content == documents[1]
