"""Repeat a task, with results that do not depend on the number of workers."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nplearn.core.arrays import Seed, progress_bar
from nplearn.core.cautions import check_count
from nplearn.core.recording import TASK_SETTINGS, recorded_warnings

BATCH = 10  # tasks sent to a worker at once
Task = Callable[[Any], Any]


class Outcome(NamedTuple):
    """What one run returned or the error that stopped it, and its warnings."""

    value: Any
    error: Exception | None
    warnings: list[Warning]


def _run_batch(
    task: Task, arguments: list[Any], tolerated: tuple[type[Exception], ...]
) -> list[Outcome]:
    outcomes = []
    with TASK_SETTINGS:
        for argument in arguments:
            value = error = None
            with recorded_warnings() as issued:
                try:
                    value = task(argument)
                except tolerated as failure:
                    error = failure
            outcomes.append(Outcome(value, error, issued))
    return outcomes


def _run(
    task: Task,
    arguments: list[Any],
    n_jobs: int | None,
    label: str,
    tolerated: tuple[type[Exception], ...] = (),
) -> list[Outcome]:
    from joblib import Parallel, delayed, wrap_non_picklable_objects
    from joblib.parallel import get_active_backend

    # The multiprocessing backend can neither return results as they come nor pickle a lambda.
    streams = get_active_backend()[0].supports_return_generator
    sent = task if streams else wrap_non_picklable_objects(task)
    jobs = (
        delayed(_run_batch)(sent, arguments[start : start + BATCH], tolerated)
        for start in range(0, len(arguments), BATCH)
    )
    with TASK_SETTINGS:
        batches = Parallel(n_jobs=n_jobs, return_as="generator" if streams else "list")(jobs)
        return list(progress_bar(chain.from_iterable(batches), len(arguments), label))


def apply_to_each(task: Task, arguments: list[Any], n_jobs: int | None) -> list[Any]:
    """The value of ``task`` at each of the arguments."""
    return [outcome.value for outcome in _run(task, arguments, n_jobs, "refits")]


def repeat(
    task: Task,
    count: int,
    rng: Seed,
    *,
    n_jobs: int | None = None,
    label: str = "draws",
    tolerated: tuple[type[Exception], ...] = (),
) -> list[Outcome]:
    """Run ``task`` on ``count`` independent random streams, in their order.

    With ``n_jobs=None`` the workers are those of ``joblib.parallel_config``.
    """
    check_count(label, count, 1)
    return _run(task, np.random.default_rng(rng).spawn(count), n_jobs, label, tolerated)
