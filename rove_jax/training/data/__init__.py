"""The corpus and teacher caches, and the samplers that make batches from them."""
