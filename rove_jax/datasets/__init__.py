"""The named corpora and evaluation sets, as TFDS builders. Only this package imports TFDS."""
