"""Scoring encoders on clean and noisy text: tasks, data, baselines and reports."""
