"""``learn``: the training loop inside Stable-Baselines3's callbacks and logger."""

import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import configure_logger

from rdf_agents.agents import monitor
from rdf_agents.agents.fitting import FittingAgent
from rdf_agents.agents.threads import only_torchs_threads
from rdf_agents.returns import BudgetSpent
from rdf_agents.sources import Logs
from rdf_agents.training import Candidate, Recipe, Trainer
from rdf_agents.training.loop import FOCUSED_SHARE
from rdf_agents.training.search import choose_search, search_effort
from rdf_gym.checks import check_count

# A constraint that loses this share of what is at stake is worth a warning.
COSTLY = 0.05


class ConstraintWarning(UserWarning):
    """The constraint at the learning preference costs much of the average return."""


class LearningAgent(FittingAgent):
    # Whether it trains over the whole deployment range.
    robust: ClassVar[bool] = False
    _trainer: Trainer | None = None
    _deployed: Candidate | None = None
    # (P,), the MLE of the data that the present run trains on.
    _mle: np.ndarray
    _user_logger = False

    @only_torchs_threads()
    def learn(
        self,
        total_timesteps: int | None = None,
        callback: MaybeCallback = None,
        log_interval: int | None = 10,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train, or go on training. At every moment the agent holds the best model so far.

        :param total_timesteps: the number of model updates; by default enough for the model and planner.
            That ends early at a known optimum. A run of many thousands stops once it finds nothing
            better. MLE takes one.
        """
        if total_timesteps is not None:
            total_timesteps = check_count("total_timesteps", _whole(total_timesteps), 0)
        trainer = self._trainer = self._new_trainer()
        updates, open_ended = self._budget(total_timesteps, trainer), total_timesteps is None
        self._open_logger(tb_log_name or type(self).__name__, reset_num_timesteps)
        total_timesteps, callback = self._setup_learn(
            updates, callback, reset_num_timesteps, "", progress_bar
        )
        monitor.warn_of_idle_callbacks(callback, updates)
        callback.on_training_start(locals(), globals())
        try:
            with _until_spent(self):
                for _ in self._updates(trainer, updates, callback):
                    self.num_timesteps += 1
                    self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
                    if log_interval and self.num_timesteps % log_interval == 0:
                        self.dump_logs()
                    callback.update_locals(locals())
                    if not callback.on_step() or (open_ended and trainer.unbeatable()):
                        break
        finally:
            self._deploy(trainer)
            callback.on_training_end()
            monitor.record_summary(self, trainer)
            self.dump_logs()
            if not self._user_logger:
                self.logger.close()
        self._warn_of_a_costly_constraint()
        return self

    def dump_logs(self) -> None:
        if self._trainer is not None:
            monitor.record_progress(self, self._trainer)
        self.logger.dump(self.num_timesteps)

    def set_logger(self, logger: Logger) -> None:
        super().set_logger(logger)
        self._user_logger = True

    def _open_logger(self, name: str, new_run: bool) -> None:
        # Stable-Baselines3 would leave a folder in the temporary directory for every run without a log.
        self._custom_logger = True
        if self._user_logger:
            return
        if self.tensorboard_log is None:
            self._logger = Logger(None, [HumanOutputFormat(sys.stdout)] if self.verbose else [])
        else:
            self._logger = configure_logger(self.verbose, self.tensorboard_log, name, new_run)

    def _new_trainer(self) -> Trainer:
        (problem, self._mle), settings = self._fitted(), self.settings
        model = self.model
        size, search = len(model.theta), choose_search(settings.search, self.planner)
        effort = search_effort(search, self.planner.effort.within(problem.returns.effort()), size)
        recipe = Recipe(
            robust=self.robust,
            delta=self.delta,
            multiplier=settings.multiplier,
            temperature=settings.temperature,
            likelihood=model.likelihood if settings.likelihood is None else settings.likelihood,
            learning_rate=self._schedule(),
            effort=effort._replace(chains=settings.n_chains or effort.chains),
            search=search,
        )
        return Trainer(
            self.planner, problem.returns, problem.data, self._points(count=effort.pool), recipe, self._rng
        )

    def _schedule(self) -> Callable[[float], float]:
        """The learning rate, by the share of a descent that remains."""
        rate, planner = self.settings.learning_rate, self.planner
        if rate is None:
            return lambda remaining: planner.model.learning_rate * planner.pace(remaining)
        return rate if callable(rate) else lambda _: rate

    def _budget(self, asked: int | None, trainer: Trainer) -> int:
        if not self.decision_focused:
            return 1
        # As the baseline, DF gets twice the updates that RDF spends on finding it, unless they are dear.
        share = 1 if self.robust else FOCUSED_SHARE * (1 if self.planner.learns else 2)
        return math.ceil(share * trainer.recipe.effort.updates) if asked is None else asked

    def _updates(self, trainer: Trainer, updates: int, callback: Any) -> Iterator[None]:
        current, archive = self.model.current()[0].numpy(force=True), self.archive
        kept = [archive.fitted, archive.focused, *archive.front] if archive else []
        earlier = [
            theta for theta in (current, *(one.theta for one in kept)) if not np.array_equal(theta, self._mle)
        ]
        memories = [*(one.memory for one in kept), self._memory]
        trainer.begin(self._mle, earlier if self.decision_focused else [], memories)
        focus_first, self._focused = (
            not self._focused,
            self._focused or (self.decision_focused and updates > 0),
        )
        steps = trainer.run(updates, focus_first) if self.decision_focused else iter([None])
        callback.on_rollout_start()
        for _ in steps:
            callback.on_rollout_end()
            self._deploy(trainer)
            yield
            callback.on_rollout_start()
        callback.on_rollout_end()

    def _deploy(self, trainer: Trainer) -> None:
        if trainer.begun and (choice := trainer.choice()) is not self._deployed:
            self.select(choice)
            self.archive, self._deployed = trainer.archive, choice

    def _warn_of_a_costly_constraint(self) -> None:
        # From logs the cost would be an estimate on the training part, which flatters.
        if not self.robust or self.archive is None or isinstance(self._source, Logs):
            return
        chosen, free = self.archive.best(self.delta), self.archive.best(None)
        if free.score - chosen.score > COSTLY:
            enough = max(c.delta for c in self.archive.front if c.score >= free.score - COSTLY / 5)
            delta = math.floor(100 * enough) / 100 if enough >= 0 else None
            other = self.archive.best(delta)
            warnings.warn(
                f"delta={self.delta} holds j_avg to {chosen.j_avg:.4g}. delta={delta} would reach "
                f"{other.j_avg:.4g}, with j_learning {other.j_learning:.4g} in place of "
                f"{chosen.j_learning:.4g}. That model is in agent.tradeoff, and agent.select takes it.",
                ConstraintWarning,
                stacklevel=4,
            )


@contextmanager
def _until_spent(agent: LearningAgent) -> Iterator[None]:
    """The cap on simulator steps ends training, which is worth a warning if it had not begun."""
    before = agent.num_timesteps
    try:
        yield
    except BudgetSpent as error:
        if agent.decision_focused and agent.num_timesteps == before:
            warnings.warn(f"No update was made: {error}", stacklevel=5)


def _whole(number: Any) -> Any:
    """Stable-Baselines3's users write ``learn(1e4)``."""
    return int(number) if isinstance(number, float) and number.is_integer() else number
