"""The public name of the LangChain integration."""

from rove_jax.errors import needs_extra

with needs_extra("langchain", "rove_jax.langchain"):
    from rove_jax.integrations.langchain import RoveEmbeddings

__all__ = ["RoveEmbeddings"]
