"""The loop that runs a stage of training: progress, checkpoints and signals."""

import collections
import contextlib
import dataclasses
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from tensorboardX import SummaryWriter
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from rove_jax.config import TrainConfig
from rove_jax.errors import RoveError
from rove_jax.io.allocator import release_freed_memory
from rove_jax.training.engine.devices import Devices
from rove_jax.training.engine.dispatch import Dispatcher, Work, dispatches
from rove_jax.training.engine.hosts import on_any_host
from rove_jax.training.engine.run_folder import RunFolder
from rove_jax.training.engine.sizing import input_workers, steps_a_dispatch

_STEPS_AHEAD = 8  # of the loss that is looked at
_LOOK_EVERY = 16  # steps between looks at the loss, the clock and the signals
_TIDY_SECONDS = 2


@dataclasses.dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    words_a_step: int
    initial_state: Callable[[], Any]
    work: Work
    score: Callable[[Any], dict[str, float]] = lambda state: {}  # of the state as NumPy arrays


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


def say(message: str) -> None:
    if jax.process_index() == 0:
        tqdm.write(message, file=sys.stderr)


@contextlib.contextmanager
def signals_sent_to(handler: Any) -> Iterator[None]:
    """Has this handle Ctrl-C and SIGTERM for a while. Only the main thread can."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, handler)
                stack.callback(signal.signal, number, before or signal.SIG_DFL)
        yield


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM for the loop to act on. A second Ctrl-C is not deferred."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with signals_sent_to(note):
        yield received


def _diverged(step: int) -> RoveError:
    return RoveError(
        f"The loss became NaN or infinite by step {step}, so training stopped. The last good "
        "checkpoint is kept. Lower the learning rate, in a new --workdir."
    )


def run_stage(stage: Stage, run: RunFolder, devices: Devices, config: TrainConfig) -> Any:
    """Takes a stage from its newest checkpoint to its last step, and returns the state as NumPy."""
    done = run.last_step(stage.name)
    state = (
        run.restore(stage.name, jax.eval_shape(stage.initial_state))
        if done
        else stage.initial_state()
    )
    if done >= stage.steps:
        return state
    if done:
        say(f"Resuming {stage.name} at step {done:,} of {stage.steps:,}")
    release_freed_memory()
    state = devices.replicate(state)
    size = steps_a_dispatch(config, stage.work.rows, devices)
    words = (stage.steps - done) * stage.words_a_step // jax.process_count()
    workers = input_workers(config, words) if stage.work.suits_workers else 1
    dispatcher = Dispatcher(stage.work, devices, size, workers)
    parts = dispatches(range(done, stage.steps), size, config.score_every)
    losses: collections.deque[jax.Array] = collections.deque(maxlen=max(_STEPS_AHEAD // size, 2))
    saved_at = tidied_at = time.monotonic()
    with (
        _deferred_signals() as signals,
        _Progress(stage, done, run) as progress,
        # Idle BLAS threads spin between the sampler's small products, and slow the step.
        threadpool_limits(1, "blas"),
        contextlib.closing(dispatcher.batches(parts)) as fed,
    ):
        for steps, batches in fed:
            state, loss = dispatcher.update(state, steps, batches)
            # Compiling leaves holes in the heap, and so does each move of the step's scratch space.
            if time.monotonic() - tidied_at >= _TIDY_SECONDS:
                release_freed_memory()
                tidied_at = time.monotonic()
            losses.append(loss)
            step = steps.stop
            is_last, scores = step == stage.steps, step % config.score_every == 0
            if step // _LOOK_EVERY == steps.start // _LOOK_EVERY and not (is_last or scores):
                continue
            # This loss is some steps old, so reading it leaves the device with work queued.
            if not np.isfinite(old_loss := float(losses[0])):
                raise _diverged(step)
            progress.advance(step, old_loss)
            is_due = time.monotonic() - saved_at >= config.checkpoint_seconds
            stops, saves = on_any_host(bool(signals), is_due or is_last or bool(signals))
            if saves or scores:
                on_host = jax.tree.map(np.array, state)
                if not all(np.isfinite(x).all() for x in jax.tree.leaves(on_host)):
                    raise _diverged(step)
                if saves:
                    run.save(stage.name, step, on_host)
                    saved_at = time.monotonic()
                if run.writes and (scores or is_last) and not stops:
                    progress.report(step, stage.score(on_host))
            if stops:
                break
    release_freed_memory()
    if on_any_host(bool(signals))[0]:
        message = f"Saved at step {step:,}. Repeat the command to resume."
        raise Interrupted(message, signals[0] if signals else signal.SIGTERM)
    return on_host


class _Progress(contextlib.ExitStack):
    """The progress bar and the TensorBoard log."""

    def __init__(self, stage: Stage, done: int, run: RunFolder) -> None:
        super().__init__()
        self._stage, self._scores = stage, ""
        self._bar = tqdm(
            desc=stage.name,
            total=stage.steps * stage.words_a_step,
            initial=done * stage.words_a_step,
            unit=" words",
            unit_scale=True,
            disable=not run.writes,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            maxinterval=60,
        )
        folder = str(run.path / "tensorboard" / stage.name)
        self._log = SummaryWriter(folder, purge_step=done + 1, write_to_disk=run.writes)
        self.enter_context(self._bar)
        self.enter_context(self._log)

    def advance(self, step: int, loss: float) -> None:
        self._bar.set_postfix_str(f"loss {loss:.3f}{self._scores}", refresh=False)
        self._bar.update(step * self._stage.words_a_step - self._bar.n)
        self._log.add_scalar("train/loss", loss, step)
        if rate := self._bar.format_dict.get("rate"):
            self._log.add_scalar("train/words_per_second", rate, step)

    def report(self, step: int, scores: dict[str, float]) -> None:
        self._scores = "".join(f", {name} {value:.2f}" for name, value in scores.items())
        for name, value in scores.items():
            self._log.add_scalar(f"held_out/{name}", value, step)
