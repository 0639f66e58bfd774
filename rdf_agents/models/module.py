"""The user's own ``nn.Module`` as a model."""

import copy
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from rdf_agents.models.base import Model, minimise, parameter_table
from rdf_agents.models.continuous import DescendedModel, Dynamics, one_hot
from rdf_agents.models.finite import FiniteModel, check_table_size
from rdf_agents.task import ContinuousTask, Counts, FiniteTask, Samples
from rdf_agents.task.finite import END, Grid
from rdf_gym.checks import check_distributions

if TYPE_CHECKING:
    import pandas as pd


class Wrapped(Model):
    """``theta`` holds the trainable parameters of ``module``, which always has their present values."""

    module: nn.Module

    def adopt(self, module: nn.Module) -> None:
        self.module, self._start = module, torch.cat([p.detach().flatten() for p in _free(module).values()])
        self.assign(self._start)

    def assign(self, theta: Any) -> None:
        super().assign(theta)
        with torch.no_grad():
            for name, values in self.parts(self.theta).items():
                self.module.get_parameter(name).copy_(values)

    def parts(self, theta: Tensor) -> dict[str, Tensor]:
        """The module's parameters by name, in its own type, from ``theta`` (P,)."""
        free = _free(self.module)
        pieces = theta.split([parameter.numel() for parameter in free.values()])
        return {
            name: piece.view_as(p).to(p.dtype) for (name, p), piece in zip(free.items(), pieces, strict=True)
        }


class ModuleModel(Wrapped, DescendedModel):
    """``module(observation, action)`` gives the next observations.

    It takes a batch of observations in the space's shape, and one-hot (N, A) or continuous actions.
    """

    # Nothing says that a user's inputs and outputs are standardised.
    fit_steps, fit_rate = 2000, 0.03

    def __init__(self, task: ContinuousTask, module: nn.Module) -> None:
        super().__init__(task, 1)
        self.adopt(module)

    def initial(self, data: Samples, rng: np.random.Generator) -> Tensor:
        return self.tensor(self._start)

    def dynamics(self, theta: Tensor) -> Dynamics:
        task, parts = self.task, self.parts(theta)
        kind = next(iter(parts.values())).dtype

        def step(observations: Tensor, actions: Tensor) -> Tensor:
            actions = (
                one_hot(actions) if task.discrete_actions else actions.view(-1, *task.action_space.shape)
            )
            # A module may write into its input.
            inputs = (
                observations.reshape(-1, *task.observation_space.shape).to(kind, copy=True),
                actions.to(kind),
            )
            return torch.func.functional_call(self.module, parts, inputs).flatten(1).to(theta.dtype)

        return step

    def table(self) -> "pd.DataFrame":
        """The module's parameters: each value of a small module, and a summary of a large one."""
        return parameter_table(self.parts(self.current()[0]))


class FiniteModuleModel(Wrapped, FiniteModel):
    """``module()`` gives the transitions (S, A, S) between all the observations of the space."""

    learning_rate = 0.03
    restart_noise = 0.5

    def __init__(self, task: FiniteTask, module: nn.Module) -> None:
        super().__init__(task, 1)
        self.adopt(module)

    def forward(self, thetas: Tensor) -> Tensor:
        tables = [torch.func.functional_call(self.module, self.parts(theta), ()) for theta in thetas]
        full, codes = torch.stack(tables).double(), self.task.codes
        # Single precision leaves sums that the solvers would refuse.
        full = full / full.sum(-1, keepdim=True)
        if codes[-1] != END:
            return full
        # The task's last state takes all that leads outside the observations met, and keeps itself.
        seen = full[:, codes[:-1]][..., codes[:-1]]
        seen = torch.nn.functional.pad(seen, (0, 0, 0, 0, 0, 1))
        return torch.cat([seen, (1 - seen.sum(-1, keepdim=True)).clamp(min=0)], -1)

    def fit(self, data: Counts, rng: np.random.Generator) -> None:
        # The module has no way to say that an observation only sometimes ends the episode.
        kept = self.task.codes[data.successor] != END
        data = Counts(data.pair[kept], data.successor[kept], data.count[kept])
        self.assign(
            minimise(lambda theta: self.loss(theta[None], data)[0], self.tensor(self._start).double())
        )


def is_module(given: Any) -> bool:
    """Whether this is a plain module or a class of them, and so needs wrapping."""
    kind = given if isinstance(given, type) else type(given)
    return issubclass(kind, nn.Module) and not issubclass(kind, Model)


def wrapper_of(given: Any) -> type[Wrapped]:
    """A module that takes no input gives a table of transitions."""
    kind: Any = given if isinstance(given, type) else type(given)
    inputs = list(inspect.signature(kind.forward).parameters.values())[1:]
    return ModuleModel if any(one.default is one.empty for one in inputs) else FiniteModuleModel


def own_module(given: Any, options: dict[str, Any], observations: Any, actions: Any, seed: int) -> nn.Module:
    """A checked copy of an instance, or a new instance of a class, in evaluation mode.

    A class gets ``options``, and ``observation_space`` and ``action_space`` if it has such parameters.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if isinstance(given, type):
            spaces, wanted = (
                {"observation_space": observations, "action_space": actions},
                inspect.signature(given),
            )
            try:
                module = given(**{name: spaces[name] for name in spaces.keys() & wanted.parameters} | options)
            except TypeError as error:
                raise ValueError(f"model_kwargs do not suit {given.__name__}: {error}") from error
        elif options:
            raise ValueError(
                f"model_kwargs has {', '.join(options)}, but model is built already; pass its class."
            )
        else:
            module = copy.deepcopy(given)
        _try(module.cpu().eval(), observations, actions)
    return module


def _try(module: nn.Module, observations: Any, actions: Any) -> None:
    """Call the module once, so that a mistake shows before any data are gathered."""
    name, parameter = type(module).__name__, next(module.parameters(), torch.zeros(0))
    inputs: list[Tensor] = []
    wanted: tuple[int, ...]
    if (finite := wrapper_of(module) is FiniteModuleModel) and (grid := Grid.of(observations)):
        check_table_size(grid.size, int(actions.n))
        wanted = (grid.size, int(actions.n), grid.size)
    else:
        wanted = (3, *observations.shape)
        taken = np.eye(actions.n)[[0] * 3] if hasattr(actions, "n") else np.zeros((3, *actions.shape))
        inputs = [parameter.new_zeros(wanted), parameter.new_tensor(taken)]
    call = f"{name}.forward({', '.join(str(tuple(part.shape)) for part in inputs)})"
    try:
        with torch.no_grad():
            result = module(*inputs)
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        raise ValueError(
            f"{call} failed: {error}. Write forward(observation, action) for a batch of observations and "
            "one-hot or continuous actions, or forward() for a table of transitions."
        ) from error
    if (found := tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__) != wanted:
        raise ValueError(f"{call} gives {found}; it must give a tensor of shape {wanted}.")
    if finite:
        check_distributions(call, result.double().numpy())
    if not _free(module):
        raise ValueError(f"{name} has no trainable parameter; give it at least one nn.Parameter.")


def _free(module: nn.Module) -> dict[str, nn.Parameter]:
    return {name: parameter for name, parameter in module.named_parameters() if parameter.requires_grad}
