"""RoVe as a scikit-learn transformer and classifier."""

import numbers
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.special
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rove_jax.errors import RoveError
from rove_jax.serving.classifier import Classifier, read_classifier, write_classifier
from rove_jax.serving.embedder import Embedder, load
from rove_jax.serving.model_folder import SHIPPED
from rove_jax.text.batching import as_texts
from rove_jax.training.classifier_run import Settings, fit_classifier
from rove_jax.training.data.labelled import Labelled


class RoveVectorizer(TransformerMixin, BaseEstimator):
    """Turns texts into float32 (texts, dim) vectors. Fitting only loads the model.

    Args:
        model: a shipped model's language, the path of a model or run folder, or an `Embedder`.
        normalize: whether to scale each vector to length 1.
    """

    def __init__(
        self, model: str | os.PathLike[str] | Embedder = "en", normalize: bool = False
    ) -> None:
        self.model = model
        self.normalize = normalize

    def fit(self, X: Any = None, y: Any = None) -> "RoveVectorizer":
        self.embedder_ = _embedder(self.model)
        self._loaded_model = self.model
        return self

    def transform(self, X: Any) -> np.ndarray:
        """`X` is a column of texts, or a table of one such column."""
        return self._current().encode(_texts(X), normalize=self.normalize, progress=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"rove{i}" for i in range(self._current().dim)], object)

    def _current(self) -> Embedder:
        """Nothing is learnt from the texts, so `model` counts even if it was set after `fit`."""
        if not hasattr(self, "_loaded_model") or self._loaded_model != self.model:
            self.fit()
        return self.embedder_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


class RoveClassifier(ClassifierMixin, BaseEstimator):
    """Classifies noisy texts. Fitting tunes the network, and predicting needs no JAX.

    Args:
        model: a shipped model's language, the path of a model or run folder, or an `Embedder`.
        noise: the share of words that are mistyped in the training texts' noisy copies.
        max_steps: the most steps of tuning. With 0 only the head is fitted, which needs no JAX.
        read_labels: whether a label such as "card_lost" counts as one more text of its class.
        random_state: decides the noise and the held-out part.
        verbose: whether to report progress on standard error.

    Attributes:
        classes_: (classes,) the labels, sorted.
        embedder_: the tuned model.
        report_: which head was chosen, after how many steps, and its held-out accuracy.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Embedder = "en",
        *,
        noise: float = 0.3,
        max_steps: int = 160,
        read_labels: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.model = model
        self.noise = noise
        self.max_steps = max_steps
        self.read_labels = read_labels
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> "RoveClassifier":
        """`X` is a column of texts, or a table of one such column. `y` has a label for each."""
        check_scalar(self.noise, "noise", numbers.Real, min_val=0, max_val=1)
        check_scalar(self.max_steps, "max_steps", numbers.Integral, min_val=0)
        texts = np.array(list(_texts(X)), object)
        classes, labels = _classes(y, len(texts))
        names = [_words_of(label) if self.read_labels else "" for label in classes]
        hints = Labelled(np.array(names, object), np.arange(len(names))).take(np.flatnonzero(names))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        settings = Settings(self.noise, self.max_steps, seed, self._log)
        (self.embedder_, self.head_), self.report_ = fit_classifier(
            _embedder(self.model), Labelled(texts, labels), hints, settings
        )
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """(texts,) labels."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(texts, classes) probabilities in the order of `classes_`."""
        return scipy.special.softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        return scipy.special.log_softmax(self._logits(X), axis=1)

    def decision_function(self, X: Any) -> np.ndarray:
        """(texts, classes) logits or, for two classes, the (texts,) log odds of the second."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a folder that holds the tuned model too. Unlike a pickle, it holds no code."""
        check_is_fitted(self)
        settings = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params().items()
            if isinstance(value, numbers.Real | np.bool_)
        }
        if self.model in SHIPPED:  # A path would mean nothing on another machine.
            settings["model"] = self.model
        notes = {
            "classes": self.classes_.tolist(),
            "dtype": self.classes_.dtype.str,
            "settings": settings,
            "report": self.report_,
        }
        write_classifier(Classifier(self.embedder_, self.head_), notes, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RoveClassifier":
        """The fitted classifier that `save` wrote."""
        (embedder, head), notes = read_classifier(path)
        loaded = cls(**{"model": embedder, **notes["settings"]})
        loaded.embedder_, loaded.head_, loaded.report_ = embedder, head, notes["report"]
        loaded.classes_ = np.array(notes["classes"], notes["dtype"])
        return loaded

    def _logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return Classifier(self.embedder_, self.head_).logits(_texts(X)).astype(np.float64)

    def _log(self, message: str) -> None:
        if self.verbose:
            print(message, file=sys.stderr)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def _embedder(model: str | os.PathLike[str] | Embedder) -> Embedder:
    return model if isinstance(model, Embedder) else load(model)


def _texts(X: Any) -> Iterator[str]:
    if isinstance(X, str):
        raise ValueError("Expected a list of texts, but got one string.")
    return as_texts(np.asarray(X)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X)


def _classes(y: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted (classes,) labels, and the (texts,) number of each text's class."""
    labels = column_or_1d(y, warn=True)
    if len(labels) != count:
        raise RoveError(f"There are {count:,} texts but {len(labels):,} labels.")
    # Among strings NumPy would turn NaN into "nan" and 1 into "1", so look at what was given.
    given = np.asarray(y, object).ravel().tolist()
    is_text = [isinstance(label, str) for label in given]
    for position, label in enumerate(given):
        if not (
            is_text[position] or (isinstance(label, numbers.Real | np.bool_) and label == label)
        ):
            raise RoveError(f"The label at position {position} is {label!r}. Leave such rows out.")
        if is_text[position] != is_text[0]:
            raise RoveError(f"Labels mix strings and numbers, such as {given[0]!r} and {label!r}.")
    if labels.dtype == object and not any(is_text):
        labels = np.array(given)
    classes, numbers_ = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise RoveError(f"A classifier needs texts of at least 2 classes, but got {len(classes)}.")
    check_classification_targets(labels)
    return classes, numbers_


def _words_of(label: Any) -> str:
    """A label as a text, or nothing if it has no word.

    >>> [_words_of(label) for label in ("card_lost", "billing/LateFee", "B2", 7)]
    ['card lost', 'billing Late Fee', '', '']
    """
    if not isinstance(label, str) or not re.search(r"[^\W\d_]{3}", label):
        return ""
    return re.sub(r"[_/.:-]+|(?<=[a-z])(?=[A-Z])", " ", label)
