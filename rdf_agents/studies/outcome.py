"""What is kept of one trained agent: summaries in plain JSON, and never a row of the logs."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(eq=False)
class Outcome:
    """Arrays have one row for each of a study's W preferences, the learning preference first."""

    # (W,) and (W, K): the deployed policies' returns, in all and in each basis. NaN without an estimate.
    returns: np.ndarray
    bases: np.ndarray
    # (W,), the returns as training saw them, on which a choice may be made.
    scores: np.ndarray
    # (W, rows), the action in each state, or in each step of one episode and -1 after its end.
    actions: np.ndarray
    # (W, T, F), the mean course of some features over time.
    course: np.ndarray
    # The names of the bases, actions, states and features, and where the numbers come from.
    labels: dict[str, Any]
    # (M, 2): j_learning and j_avg of the models on the agent's trade-off, as training saw them.
    tradeoff: np.ndarray
    # The model, and how badly it predicts.
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    # From logs: the gain over the logged behaviour and its diagnostics, for all patients and each subgroup.
    held_out: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Theorem 1's quantities (W,), where the true problem is known.
    bounds: dict[str, np.ndarray] = field(default_factory=dict)
    # The returns (W,) of policies that need no model.
    references: dict[str, np.ndarray] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(vars(self), default=_plain)

    @classmethod
    def from_json(cls, text: str) -> "Outcome":
        stored = json.loads(text)
        arrays = {name: np.array(value) for name, value in stored.items() if isinstance(value, list)}
        curves = {
            name: {key: np.array(curve) for key, curve in stored[name].items()}
            for name in ("bounds", "references")
        }
        tables = {name: pd.DataFrame.from_dict(table, "tight") for name, table in stored["tables"].items()}
        return cls(**stored | arrays | curves | {"tables": tables})


def _plain(value: Any) -> Any:
    return value.to_dict("tight") if isinstance(value, pd.DataFrame) else value.tolist()
