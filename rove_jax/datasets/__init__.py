"""The named corpora and evaluation sets. Only `builders` imports TFDS."""
