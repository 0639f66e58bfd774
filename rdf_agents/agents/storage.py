"""Saving and loading an agent."""

import dataclasses
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import torch

from rdf_agents.agents import catalogue, checkpoint
from rdf_agents.agents.base import ModelAgent
from rdf_agents.agents.checkpoint import CheckpointError, Location
from rdf_agents.models.module import is_module

OPTIONS = ("model_kwargs", "planner_kwargs")


def _missing_bases(*_: Any) -> None:
    raise ValueError(
        "The agent had a reward_bases function, which a file cannot hold; pass it to load again."
    )


class StoredAgent(ModelAgent):
    # Whether the search for the best return at the learning preference has been made.
    _focused = False
    # That of the data which the model was fitted to, if it is known.
    _checksum: int | None = None

    def save(self, path: Location, exclude: Any = None, include: Any = None) -> None:  # type: ignore[override]
        """Write the model and what planning needs; never the data or the environment."""
        settings = {
            field.name: getattr(self.settings, field.name) for field in dataclasses.fields(self.settings)
        }
        # An object, such as a regressor, is code: the user hands it back to load.
        objects = [
            name for name in OPTIONS for value in settings[name].values() if not checkpoint.can_hold(value)
        ]
        for name in objects:
            settings[name] = {
                key: value for key, value in settings[name].items() if checkpoint.can_hold(value)
            }
        checkpoint.write(
            path,
            {
                "version": version("rdf-rl"),
                "agent": type(self).__name__,
                "model": catalogue.name_of(self.model_spec),
                "planner": catalogue.name_of(self.planner_spec),
                "settings": {name: value for name, value in settings.items() if not callable(value)},
                "objects": objects + ["reward_bases"] * callable(settings["reward_bases"]),
                "task": self.task,
                "parameters": self.get_parameters(),
                "archive": self.archive,
                "progress": {
                    "updates": self.num_timesteps,
                    "focused": self._focused,
                    "data_seed": self._data_seed,
                    "checksum": self._checksum,
                    "split": self._split,
                },
                "seed": self.seed,
            },
        )

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: Location,
        env: Any = None,
        device: torch.device | str = "cpu",
        custom_objects: Any = None,
        force_reset: bool = True,
        **changes: Any,
    ) -> Self:
        """A new agent from a checkpoint. It plans without ``env``, and needs one to evaluate or learn.

        :param custom_objects: ignored, since nothing is unpickled.
        :param changes: arguments of the constructor to replace. Pass your own ``model`` or ``planner``
            class, regressor and ``reward_bases`` function again: a file holds no code.
        """
        stored = checkpoint.read(path)
        try:
            saved = {name: stored[name] for name in ("model", "planner", "seed")} | stored["settings"]
            for role, table in (("model", catalogue.MODELS), ("planner", catalogue.PLANNERS)):
                if role not in changes and saved[role] not in table:
                    raise CheckpointError(
                        f"The {role} is your own, {saved[role]}; pass it to load as {role}=."
                    )
            if "reward_bases" in stored["objects"]:
                saved["reward_bases"] = _missing_bases
            for name in set(stored["objects"]) - {"reward_bases", *changes}:
                raise CheckpointError(
                    f"{name} held an object, which a file cannot; pass {name}= to load again."
                )
            if is_module(changes.get("model")) and not isinstance(changes["model"], type):
                saved["model_kwargs"] = {}
            task, progress = stored["task"], stored["progress"]
        except (LookupError, TypeError) as error:
            raise checkpoint.damaged(path, error) from None
        agent = cls(env=None, device=device, **saved | changes)
        agent._resolve(len(task.reward_names))
        catalogue.pair(agent.model_spec, agent.planner_spec, task.observation_space, task.action_space)
        try:
            agent.num_timesteps, agent._focused, agent._data_seed, agent._checksum, agent._split = (
                progress[key] for key in ("updates", "focused", "data_seed", "checksum", "split")
            )
            agent._restore(dataclasses.replace(task, gamma=agent.gamma), stored["parameters"])
            agent.archive = stored["archive"]
        except (LookupError, TypeError, RuntimeError) as error:
            if changes.keys() & {"model", "model_kwargs"}:
                raise CheckpointError(
                    f"The saved {saved['model']} does not fit the model passed: {error}"
                ) from None
            raise checkpoint.damaged(path, error) from None
        if env is not None:
            agent.set_env(env)
        if changes.get("delta", saved["delta"]) != saved["delta"] and agent.archive:
            if not agent.archive.guarded:
                agent.select(agent.archive.best(agent.delta))
            elif env is None:
                raise ValueError("The model for another delta must pass validation first; pass env=logs too.")
            else:
                agent.learn(0, reset_num_timesteps=False)
        return agent

    def get_parameters(self) -> dict[str, dict]:
        parameters: dict[str, dict] = {
            "model": {name: value.clone() for name, value in self.model.state_dict().items()}
        }
        return parameters | ({"planner": dict(self._memory)} if self._memory else {})

    def set_parameters(self, load_path_or_dict: Any, exact_match: bool = True, device: Any = None) -> None:
        """Take the model from a checkpoint, or from what ``get_parameters`` gave."""
        if isinstance(load_path_or_dict, dict):
            task = self.task if self._planner else self._own_problem().task
            self._restore(task, load_path_or_dict)
        else:
            stored = checkpoint.read(load_path_or_dict)
            self._restore(stored["task"], stored["parameters"])
            # Whoever trained this model must stay out of the test part.
            self._data_seed, self._split = (stored["progress"][key] for key in ("data_seed", "split"))
            self._problem = None
        self.archive = self._checksum = None

    def _restore(self, task: Any, parameters: dict[str, dict]) -> None:
        model = self._new_model(task)
        model.load_state_dict({name: torch.as_tensor(value) for name, value in parameters["model"].items()})
        if not np.isfinite(model.current().numpy(force=True)).all():
            raise RuntimeError("the model's parameters are not finite")
        self._planner, self._policy = self._new_planner(model), None
        self._memory = {name: np.asarray(value) for name, value in parameters.get("planner", {}).items()}
        self._planner.recall(self._memory)
        self.observation_space, self.action_space, self.n_envs = task.observation_space, task.action_space, 1
