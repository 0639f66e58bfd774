"""How much work one round of training does."""

from typing import NamedTuple


class Effort(NamedTuple):
    """The planner and the return estimator each say what they can afford, and the lesser holds."""

    updates: int = 1000
    # Models trained side by side.
    chains: int = 8
    # Preferences in one update, and on which a model is scored; None for the default of the range.
    batch: int = 12
    pool: int | None = None
    # Updates between two scorings of the deployed policy.
    period: int = 5

    def within(self, other: "Effort") -> "Effort":
        pools = [pool for pool in (self.pool, other.pool) if pool is not None]
        return Effort(
            min(self.updates, other.updates),
            min(self.chains, other.chains),
            min(self.batch, other.batch),
            min(pools, default=None),
            max(self.period, other.period),
        )
