"""An evaluation callback that looks at the whole range of preferences."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback, EventCallback

from rdf_agents.returns import Evaluation
from rdf_gym.checks import check_count


class RangeEvalCallback(EventCallback):
    """Keeps the model with the best ``j_avg``. The stock ``EvalCallback`` looks at one preference only.

    It evaluates every ``eval_freq`` updates and at the end. ``best_mean_reward`` is the best ``j_avg``, so
    the stock stopping callbacks attach to it.

    :param eval_env: the agent's own environment by default.
    :param preferences: the agent's deployment range by default.
    :param best_model_save_path: a folder for ``best_model.zip``.
    """

    def __init__(
        self,
        eval_env: Any = None,
        callback_on_new_best: BaseCallback | None = None,
        callback_after_eval: BaseCallback | None = None,
        eval_freq: int = 20,
        preferences: Any = None,
        best_model_save_path: str | PathLike | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(callback_after_eval, verbose)
        self.eval_env, self.preferences, self.folder = eval_env, preferences, best_model_save_path
        self.eval_freq = check_count("eval_freq", eval_freq)
        self.callback_on_new_best = callback_on_new_best
        if callback_on_new_best is not None:
            callback_on_new_best.parent = self
        self.best_mean_reward = self.last_mean_reward = -np.inf
        self.evaluations: list[Evaluation] = []

    def _init_callback(self) -> None:
        if self.callback_on_new_best is not None:
            self.callback_on_new_best.init_callback(self.model)

    def _on_step(self) -> bool:
        return self._evaluate() if self.n_calls % self.eval_freq == 0 else True

    def _on_training_end(self) -> None:
        if self.n_calls % self.eval_freq:
            self._evaluate()

    def _evaluate(self) -> bool:
        agent: Any = self.model
        evaluation = agent.evaluate(self.preferences, self.eval_env)
        self.evaluations.append(evaluation)
        self.last_mean_reward, go_on = evaluation.j_avg, True
        self.logger.record("eval/j_avg", evaluation.j_avg)
        self.logger.record("eval/j_learning", evaluation.j_learning)
        self.logger.dump(self.num_timesteps)
        if evaluation.j_avg > self.best_mean_reward:
            self.best_mean_reward = evaluation.j_avg
            if self.folder is not None:
                agent.save(Path(self.folder) / "best_model.zip")
            if self.callback_on_new_best is not None:
                go_on = self.callback_on_new_best.on_step()
        return self._on_event() and go_on
