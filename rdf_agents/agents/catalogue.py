"""The models and planners by name, and which of them go together."""

import inspect
from typing import Any

from gymnasium import spaces

from rdf_agents import models, planners
from rdf_agents.models import FiniteModel, Model
from rdf_agents.models.finite import check_table_size
from rdf_agents.models.mlp import layer_widths
from rdf_agents.models.module import is_module, own_module, wrapper_of
from rdf_agents.planners import Planner
from rdf_agents.planners.robust_vi import RobustValueIteration
from rdf_agents.task.finite import MAX_OBSERVATIONS, Grid
from rdf_agents.training.search import check_search

MODELS: dict[str, type[Model]] = {
    "tabular": models.TabularModel,
    "low-rank": models.LowRankModel,
    "linear": models.LinearModel,
    "mlp": models.MLPModel,
    "shared-step": models.SharedStepModel,
}
# A model's default is the one that it names, or else the first that suits it.
PLANNERS: dict[str, type[Planner]] = {
    "vi": planners.ValueIteration,
    "lqr": planners.LQR,
    "fqi": planners.FQI,
    "dqn": planners.DQN,
    "robust-vi": RobustValueIteration,
}


def model_class(model: Any) -> type[Model]:
    return wrapper_of(model) if is_module(model) else _look_up("model", model, MODELS, Model)


def planner_class(planner: Any) -> type[Planner]:
    return _look_up("planner", planner, PLANNERS, Planner)


def name_of(part: Any) -> str:
    """The catalogue's name of a model or planner, or the name of the user's class."""
    if isinstance(part, str):
        return part
    kind = part if isinstance(part, type) else type(part)
    return next((name for name, known in (MODELS | PLANNERS).items() if known is kind), kind.__name__)


def pair(
    model: Any, planner: Any, observations: spaces.Space, actions: spaces.Space, steps: bool = False
) -> Any:
    """The planner, or the model's default, if the two suit these spaces.

    :param steps: whether the rewards are known to jump.
    """
    kind = model_class(model)

    def suited(family: type[Model]) -> list[str]:
        names = sorted(PLANNERS, key=lambda name: name != family.planner)
        return [name for name in names if not _obstacle(family, PLANNERS[name], observations, actions, steps)]

    fitting = suited(kind)
    planner = (
        planner
        or next(iter(fitting), kind.planner)
        or next(name for name, other in PLANNERS.items() if issubclass(kind, other.needs))
    )
    if obstacle := _obstacle(kind, planner_class(planner), observations, actions, steps):
        pairs = [(name_of(model), name) for name in fitting] or [
            (model_name, name) for model_name, other in MODELS.items() for name in suited(other)
        ]
        remedy = "Wrap the environment so that it has a flat Box of observations and Discrete or Box actions."
        if pairs:
            remedy = f"Pass model={pairs[0][0]!r} with planner={pairs[0][1]!r}."
        raise ValueError(
            f"model={name_of(model)!r} with planner={name_of(planner)!r} cannot work: {obstacle}. {remedy}"
        )
    if kind is models.TabularModel and isinstance(observations, spaces.Discrete):
        check_table_size(int(observations.n), int(actions.n))  # type: ignore[attr-defined]
    return planner


def check_options(name: str, kind: type, options: dict[str, Any]) -> None:
    """Refuse keywords that ``kind`` does not take, before any data are gathered."""
    parameters = list(inspect.signature(kind).parameters.values())[1:]
    known = [parameter.name for parameter in parameters]
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
        for option in options.keys() - known:
            raise ValueError(f"{name} has {option!r}; {name_of(kind)!r} takes {', '.join(known) or 'none'}.")


def check_model(
    model: Any, options: dict[str, Any], search: str | None, observations: Any, actions: Any
) -> None:
    """Refuse a model's options, or a search that it is too large for, before any data are gathered."""
    if is_module(model):
        module = own_module(model, options, observations, actions, 0)
        check_search(search, sum(p.numel() for p in module.parameters() if p.requires_grad))
        return
    kind = model_class(model)
    check_options("model_kwargs", kind, options)
    if kind is models.MLPModel and "hidden" in options:
        layer_widths(options["hidden"])
    if search == "grid" and kind in MODELS.values() and kind is not models.SharedStepModel:
        raise ValueError(
            f"search='grid' takes 1 or 2 parameters; for {name_of(kind)!r}, pass search='population'."
        )


def _obstacle(
    model: type[Model], planner: type[Planner], observations: Any, actions: Any, steps: bool
) -> str | None:
    if issubclass(model, FiniteModel):
        grid = Grid.of(observations)
        if grid is None:
            return f"the model needs finitely many observations, and the space is {_brief(observations)}"
        if grid.size > MAX_OBSERVATIONS:
            return f"the space has {grid.size:,} observations, and the limit is {MAX_OBSERVATIONS:,}"
    elif not isinstance(observations, spaces.Box | spaces.MultiDiscrete):
        return f"the model needs a vector of numbers, and the observation space is {_brief(observations)}"
    if obstacle := model.obstacle(observations, actions):
        return obstacle
    if not issubclass(model, planner.needs):
        return "the planner cannot plan in that kind of model"
    if steps and not planner.handles_steps:
        return "the planner needs linear or quadratic rewards, and these have steps"
    if isinstance(actions, spaces.Box) and planner.continuous_actions:
        return None if actions.is_bounded() else "continuous actions need finite bounds"
    if not isinstance(actions, spaces.Discrete):
        return f"the planner does not handle the action space {_brief(actions)}"
    return None


def _brief(space: spaces.Space) -> str:
    return f"a Box of {space.dtype} with shape {space.shape}" if isinstance(space, spaces.Box) else str(space)


def _look_up(role: str, given: Any, table: dict[str, Any], base: type) -> Any:
    if isinstance(given, type) and issubclass(given, base):
        return given
    if isinstance(given, str) and given in table:
        return table[given]
    own = "your own nn.Module" if base is Model else f"a subclass of {base.__name__}"
    raise ValueError(f"{role} is {given!r}; pass {', '.join(map(repr, table))} or {own}.")
