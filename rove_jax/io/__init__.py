"""Readers of users' files, writers, the cache, and the one way to write atomically."""
