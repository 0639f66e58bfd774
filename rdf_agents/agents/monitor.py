"""What training tells the logger, and through it TensorBoard."""

import time
import warnings
from importlib.metadata import version
from typing import Any

from stable_baselines3.common.logger import Figure, HParam, TensorBoardOutputFormat

from rdf_agents.agents import catalogue
from rdf_agents.training import Trainer

TEXT = ("stdout", "log", "json", "csv")


def record_progress(agent: Any, trainer: Trainer) -> None:
    """The returns are those of the deployed model: the best so far."""
    if not (trainer.begun and agent.logger.output_formats):
        return
    best, record = trainer.choice(), agent.logger.record
    record("return/j_avg", best.j_avg)
    record("return/j_learning", best.j_learning)
    record("train/prediction_error", agent.model.error(trainer.data))
    if agent.decision_focused:
        record("train/temperature", trainer.temperature)
    if agent.robust and agent.delta is not None:
        record("train/multiplier", trainer.multipliers.max())
        record("train/constraint_slack", best.j_learning - trainer.archive.floor(agent.delta))
    record("rollout/env_steps", agent.env_steps)
    record("time/total_timesteps", agent.num_timesteps, exclude="tensorboard")
    record("time/time_elapsed", (time.time_ns() - agent.start_time) / 1e9)


def record_summary(agent: Any, trainer: Trainer) -> None:
    """The hyperparameters, and the figure of return against preference."""
    if not (
        trainer.begun and any(isinstance(out, TensorBoardOutputFormat) for out in agent.logger.output_formats)
    ):
        return
    from rdf_agents.figures import returns_figure

    best, recipe, settings = trainer.choice(), trainer.recipe, agent.settings
    hyperparameters = (
        {
            "agent": type(agent).__name__,
            "model": catalogue.name_of(agent.model_spec),
            "planner": catalogue.name_of(agent.planner_spec),
            "preference": agent.preference.round(4).tolist(),
            "deployment": agent.deployment,
            "delta": agent.delta,
            "gamma": agent.gamma,
            "multiplier": "dual ascent" if recipe.multiplier is None else recipe.multiplier,
            "temperature": recipe.temperature,
            "likelihood": recipe.likelihood,
            "learning_rate": recipe.learning_rate(1.0),
            "search": recipe.search,
            "n_chains": recipe.effort.chains,
            "seed": agent.seed,
            "version": version("rdf-rl"),
        }
        | settings.model_kwargs
        | settings.planner_kwargs
    )
    plain = {
        name: value if isinstance(value, int | float) else str(value)
        for name, value in hyperparameters.items()
    }
    metrics = {"return/j_avg": best.j_avg, "return/j_learning": best.j_learning}
    agent.logger.record("hparams", HParam(plain, metrics), exclude=TEXT)
    curves = {"MLE": trainer.archive.fitted.returns, type(agent).__name__: best.returns}
    figure = returns_figure(trainer.weights[1:], curves, agent.task.reward_names, agent.preference)
    agent.logger.record("return/by_preference", Figure(figure, close=False), exclude=TEXT)


def warn_of_idle_callbacks(callback: Any, updates: int) -> None:
    """Stock periods, such as EvalCallback's 10,000, count environment steps and outlast a whole run."""
    for child in getattr(callback, "callbacks", ()):
        warn_of_idle_callbacks(child, updates)
    for name in ("eval_freq", "save_freq"):
        period = getattr(callback, name, 0)
        if (
            period > 1
            and period - callback.n_calls % period > updates
            and not hasattr(callback, "evaluations")
        ):
            warnings.warn(
                f"{type(callback).__name__} has {name}={period}, but this run has {updates} updates, "
                "so it will not fire. A timestep here is one model update.",
                stacklevel=4,
            )
