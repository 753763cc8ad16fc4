"""RoVe as LangChain embeddings."""

import os

from langchain_core.embeddings import Embeddings

from rove_jax.serving.embedder import Embedder, load


class RoveEmbeddings(Embeddings):
    """Documents and queries are read alike.

    Args:
        model: a shipped model's language, the path of a model or run folder, or an `Embedder`.
        normalize: whether to scale each vector to length 1, so that a store that ranks by distance
            or by inner product ranks by cosine.
    """

    def __init__(
        self, model: str | os.PathLike[str] | Embedder = "en", *, normalize: bool = True
    ) -> None:
        self.embedder = model if isinstance(model, Embedder) else load(model)
        self.normalize = normalize

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        if isinstance(texts, str):
            raise TypeError("Expected a list of texts, but got one string. Use embed_query.")
        return self.embedder.encode(texts, normalize=self.normalize, progress=False).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]
