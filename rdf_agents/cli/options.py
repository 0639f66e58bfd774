"""Options that several commands share, and how their text is read."""

import ast
from typing import Annotated, Any

import typer


def option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, show_default=False, **more)


Task = Annotated[
    str,
    typer.Argument(
        help="synthetic, world2d, cancer, hypotension, sepsis, mimic, a Gymnasium id, a table of logs, "
        "or a MIMIC-IV folder."
    ),
]
Model = Annotated[str | None, option("tabular, low-rank, linear, mlp or shared-step.")]
Planner = Annotated[str | None, option("vi, lqr, fqi, dqn or robust-vi.")]
Preference = Annotated[str | None, option("The first of two weights, or all of them: 0.2,0.3,0.5.")]
Deployment = Annotated[str | None, option("The range of the first of two weights, as LOW,HIGH; or simplex.")]
Gamma = Annotated[float | None, option("The discount.")]
Rank = Annotated[int | None, option("The rank of a low-rank model.")]
Updates = Annotated[int | None, option("The number of model updates.")]
Settings = Annotated[
    list[str] | None,
    option("Any keyword of the agent, such as model_kwargs.max_norm=3.", "--set", metavar="KEY=VALUE"),
]
TaskOptions = Annotated[
    list[str] | None,
    option(
        "A keyword of the environment or the table, such as c2=1, reward=pain,cost or bins.map=65,70.",
        "--with",
        metavar="KEY=VALUE",
    ),
]


def value(text: str) -> Any:
    """A number, a constant such as None, or text; or a list of them, between commas."""
    try:
        parsed = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return [value(part.strip()) for part in text.split(",")] if "," in text else text
    return list(parsed) if isinstance(parsed, tuple) else parsed


def keywords(pairs: list[str] | None) -> dict[str, Any]:
    """``a.b=1`` gives ``{"a": {"b": 1}}``."""
    found: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"{pair!r} has no value; write it as KEY=VALUE.")
        outer, dot, inner = key.partition(".")
        if dot:
            found.setdefault(outer, {})[inner] = value(text)
        else:
            found[key] = value(text)
    return found


def agent_keywords(settings: list[str] | None, rank: int | None, **named: Any) -> dict[str, Any]:
    """What the user gave for an agent, without what was left out."""
    given = keywords(settings)
    given |= {
        name: value(text) if isinstance(text, str) else text
        for name, text in named.items()
        if text is not None
    }
    if rank is not None:
        given.setdefault("model", "low-rank")
        given.setdefault("model_kwargs", {})["rank"] = rank
    return given
