"""Training many agents, here or on a cluster, and keeping each result as soon as it is done."""

import json
import pickle
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle  # type: ignore[import-untyped]
import joblib
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm  # type: ignore[import-untyped]

import rdf_agents
from rdf_agents.preferences import Points
from rdf_agents.studies.fingerprint import fingerprint, versions
from rdf_agents.studies.measure import measure
from rdf_agents.studies.outcome import Outcome
from rdf_gym.checks import check_count
from rdf_gym.files import replacing


class Run(NamedTuple):
    agent: str
    settings: dict[str, Any]
    updates: int | None
    seed: int


class World(NamedTuple):
    """What the runs of a study share: the arguments of ``measure``."""

    env: Any
    truth: Any
    points: Points


def execute(
    world: World, runs: Sequence[Run], folder: Path | None, jobs: int, scheduler: Any, progress: str | None
) -> list[Outcome]:
    """The outcome of each run. Those in ``folder`` are read, and the others trained and added to it.

    :param progress: the title of a progress bar, or None.
    """
    jobs = jobs if jobs == -1 else check_count("jobs", jobs)
    try:
        packed, shared = cloudpickle.dumps(world), fingerprint(world) + json.dumps(versions())
        keys = [
            fingerprint((shared, run._replace(settings=dict(sorted(run.settings.items())))))[:32]
            for run in runs
        ]
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(
            f"Each run needs a copy of the task and settings, and pickling failed: {error}"
        ) from None
    found: dict[str, Outcome] = {}
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        for key in keys:
            # A missing or damaged file is trained again.
            with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
                found[key] = Outcome.from_json((folder / f"{key}.json").read_text("utf-8"))
    left = {key: run for key, run in zip(keys, runs, strict=True) if key not in found}
    bar = tqdm(desc=progress, total=len(set(keys)), initial=len(found), unit="run", disable=progress is None)
    with bar, closing(_finished(packed, left, jobs, scheduler)) as results:
        for key, text in results:
            if folder is not None:
                with replacing(folder / f"{key}.json") as draft:
                    draft.write_text(text, "utf-8")
            found[key] = Outcome.from_json(text)
            bar.update()
    return [found[key] for key in keys]


def perform(packed: bytes, key: str, run: Run, expected: dict[str, str]) -> tuple[str, str]:
    """Train and measure one agent in its own copy of the world, and give the outcome as JSON."""
    if different := sorted(name for name, found in versions().items() if found != expected.get(name)):
        raise RuntimeError(
            f"A worker has another version of {', '.join(different)}; install the same on each."
        )
    env, truth, points = pickle.loads(packed)
    with _one_thread(), warnings.catch_warnings():
        # The study itself shows what delta costs.
        warnings.simplefilter("ignore", rdf_agents.ConstraintWarning)
        agent = getattr(rdf_agents, run.agent)(env=env, seed=run.seed, **run.settings).learn(run.updates)
        return key, measure(agent, env, truth, points, run.agent == "MLE").to_json()


def _finished(packed: bytes, runs: dict[str, Run], jobs: int, scheduler: Any) -> Any:
    """Each run's key and outcome, in the order in which they end."""
    if not runs:
        return
    if scheduler is None:
        parallel = joblib.Parallel(
            min(joblib.effective_n_jobs(jobs), len(runs)), return_as="generator_unordered", batch_size=1
        )
        yield from parallel(joblib.delayed(perform)(packed, *pair, versions()) for pair in runs.items())
        return
    try:
        import distributed
    except ModuleNotFoundError:
        raise ModuleNotFoundError("A scheduler needs Dask: pip install 'rdf-rl[dask]'") from None
    # Joblib's Dask back end would train here if the cluster began with a single thread, as a queue's may.
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, distributed.Client):
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        shared = client.submit(bytes, packed, pure=False)
        futures = [client.submit(perform, shared, *pair, versions(), pure=False) for pair in runs.items()]
        stack.callback(client.cancel, futures)
        for future in distributed.as_completed(futures, loop=client.loop):
            yield future.result()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads change the order of sums, and training would magnify the difference."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(before)
