"""The batch, the steps a dispatch and the workers, where the config leaves them to the back end."""

import math

import jax
import loky

from rove_jax.config import Config, TrainConfig, override
from rove_jax.errors import RoveError
from rove_jax.training.data.corpus import BLOCK_WORDS
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.run_folder import recorded_config

_USUAL_ROWS = 128  # The learning rates were chosen for this many.
_FEWEST_STEPS = 4000  # A larger batch must leave this many, near the shipped models' number.
_ROWS_A_CALL = 1024  # for each accelerator, in one step or in several
_MOST_STEPS_A_CALL = 16
_MOST_WORKERS = 16
_WORDS_A_WORKER = 500_000  # Fewer would not repay starting it.


def with_batch_rows(config: Config, devices: Devices) -> Config:
    """`config` with a batch that the devices divide. A run that has begun keeps its own."""
    if not config.train.batch_rows:
        begun = recorded_config(config.workdir)
        rows, early = (
            (begun.train.batch_rows, begun.train.early_rows)
            if begun
            else _chosen_rows(config.train.words, devices.count)
        )
        early = config.train.early_rows or early
        config = override(config, {"train.batch_rows": rows, "train.early_rows": early})
    for name in ("batch_rows", "early_rows"):
        if (rows := getattr(config.train, name)) % devices.count:
            raise RoveError(
                f"{devices.count} devices cannot share {rows} rows. Set train.{name} to a multiple "
                f"of {devices.count}, such as {64 * devices.count}; a run that has begun needs "
                "devices that divide its own."
            )
    return config


def _chosen_rows(words: int, devices: int) -> tuple[int, int]:
    """`batch_rows` and `early_rows`. The early stages are short, so their batch does not grow."""
    rows = usual = devices * math.ceil(_USUAL_ROWS / devices)
    if jax.default_backend() != "cpu":
        while 2 * rows <= min(_ROWS_A_CALL * devices, words / (_FEWEST_STEPS * BLOCK_WORDS)):
            rows *= 2
    return rows, 0 if rows == usual else usual


def steps_a_dispatch(config: TrainConfig, rows: int, devices: Devices) -> int:
    """On a CPU a step takes far longer than the call."""
    if config.steps_a_dispatch or jax.default_backend() == "cpu":
        return config.steps_a_dispatch or 1
    return min(math.ceil(_ROWS_A_CALL * devices.count / rows), _MOST_STEPS_A_CALL)


def input_workers(config: TrainConfig, words: int) -> int:
    """How many processes should make this many words. On a CPU the step needs most cores."""
    cores = loky.cpu_count()  # It heeds a container's or a scheduler's limit.
    spare = cores // 4 if jax.default_backend() == "cpu" else cores - 1
    return config.workers or max(min(spare, _MOST_WORKERS, words // _WORDS_A_WORKER), 1)
