"""A deep Q-network that plans in the model, and keeps up with it as it changes."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from rdf_agents.effort import Effort
from rdf_agents.models import ContinuousModel
from rdf_agents.models.mlp import layer_widths
from rdf_agents.planners.base import Memory
from rdf_agents.planners.lookahead import FittedPlan, LookaheadPlanner
from rdf_agents.planners.q_learner import QLearner
from rdf_agents.planners.q_network import NetworkFunction, QNetwork
from rdf_agents.task.networks import initial_parameters
from rdf_gym.checks import check_count, check_number

# Networks kept besides those being trained.
MAX_KEPT = 64
# Of the updates, the share that a draft takes. Of the learning rate, the share used to follow a model.
DRAFT, FOLLOWING = 0.3, 0.4


class DQN(LookaheadPlanner):
    """One network Q(s, w) serves all preferences. It never sees the real environment.

    Each network belongs to the model that it was trained in, and any other model is planned from scratch.

    :param ratio: the Q-updates that follow each update of the model.
    :param updates: the Q-updates of planning from scratch.
    :param hidden: the widths of the hidden layers.
    :param steps: how far targets and gradients roll the model out before they bootstrap.
    :param learning_rate: the network's, at the start of planning from scratch.
    """

    learns = True
    effort = Effort(updates=480, chains=1, pool=21, period=10)

    def __init__(
        self,
        model: ContinuousModel,
        ratio: int = 32,
        updates: int = 1200,
        hidden: int | Sequence[int] = (64, 64),
        steps: int | None = None,
        learning_rate: float = 0.005,
    ) -> None:
        super().__init__(model, steps)
        self.check(ratio=ratio, updates=updates, learning_rate=learning_rate)
        self.ratio, self.updates, self.learning_rate = ratio, updates, learning_rate
        (low, high), self.bases = self.task.bounds, len(self.task.reward_names)
        self.sizes = (len(low) + self.bases, *layer_widths(hidden), (1 + self.actions) * self.bases)
        self.frame = self.single(np.array([(low + high) / 2, np.where(high > low, high - low, 6) / 6]))
        self._learners: list[QLearner] = []
        self._following: dict[bytes, QNetwork] = {}
        self._kept: dict[bytes, QNetwork] = {}

    @classmethod
    def check(cls, **options: Any) -> None:
        for name in options.keys() & {"ratio", "updates", "steps"}:
            if options[name] is not None or name != "steps":
                check_count(name, options[name])
        check_number("learning_rate", options.get("learning_rate", 1), 1e-9, 1)
        layer_widths(options.get("hidden", 1))

    def plan(self, thetas: Tensor, weights: np.ndarray, temperatures: np.ndarray | None = None) -> FittedPlan:
        networks = [self._network(theta, weights) for theta in thetas.detach()]
        return self._plan_of(networks, thetas, weights, temperatures)

    def drafts(
        self, thetas: Tensor, weights: np.ndarray, played: np.ndarray, rough: bool
    ) -> Iterator[FittedPlan]:
        if rough:
            networks = [self._train(theta, weights, int(DRAFT * self.updates)) for theta in thetas]
            yield self._plan_of(networks, thetas, played)
        yield self._plan_of([self._network(theta, weights) for theta in thetas], thetas, played)

    def begin(self, thetas: Tensor, weights: np.ndarray) -> None:
        self.rng = np.random.default_rng([self.seed, int(self.rng.integers(2**30))])
        self._learners = [
            QLearner(self, self._network(theta, weights), weights, self.rng) for theta in thetas
        ]
        self._track(thetas)

    def follow(self, thetas: Tensor) -> None:
        for learner, theta in zip(self._learners, thetas, strict=True):
            for _ in range(self.ratio):
                learner.update(theta, FOLLOWING * self.learning_rate)
        self._track(thetas)

    def pace(self, remaining: float) -> float:
        """A model that outruns its network is trained on the policies of another."""
        return 0.4 * remaining + 0.04

    def memory(self, theta: np.ndarray) -> Memory:
        key = self._key(theta)
        if (network := self._known(key)) is None:
            return {}
        arrays = {name: getattr(network, name).numpy(force=True) for name in ("parameters", "units")}
        return arrays | {"key": np.frombuffer(key, np.uint8)}

    def recall(self, memory: Memory) -> None:
        if "key" in memory:
            parameters, units = (self.single(memory[name]) for name in ("parameters", "units"))
            self._keep(memory["key"].tobytes(), QNetwork(self.sizes, parameters, self.frame, units))

    def _plan_of(
        self,
        networks: list[QNetwork],
        thetas: Tensor,
        weights: np.ndarray,
        temperatures: np.ndarray | None = None,
    ) -> FittedPlan:
        functions = [NetworkFunction(network, self.single(weights)) for network in networks]
        return FittedPlan(self, functions, thetas, weights, temperatures)

    def _network(self, theta: Tensor, weights: np.ndarray) -> QNetwork:
        key = self._key(theta.numpy(force=True))
        return self._known(key) or self._keep(key, self._train(theta, weights, self.updates))

    def _train(self, theta: Tensor, weights: np.ndarray, updates: int) -> QNetwork:
        """Plan from the model alone."""
        rng = np.random.default_rng(self.seed)
        parameters, units = (
            self.single(initial_parameters(self.sizes, rng)),
            self.single(np.ones((2, self.bases))),
        )
        learner = QLearner(self, QNetwork(self.sizes, parameters, self.frame, units), weights, rng)
        learner.calibrate(theta)
        for update in range(updates):
            learner.update(theta, self.learning_rate * min(1, 1.5 * (1 - update / updates)))
        return learner.network

    def _track(self, thetas: Tensor) -> None:
        chains = zip(thetas.numpy(force=True), self._learners, strict=True)
        self._following = {self._key(theta): learner.network for theta, learner in chains}

    def _known(self, key: bytes) -> QNetwork | None:
        return self._following.get(key) or self._kept.get(key)

    def _keep(self, key: bytes, network: QNetwork) -> QNetwork:
        self._following.pop(key, None)
        self._kept.pop(key, None)
        self._kept = dict([*self._kept.items(), (key, network)][-MAX_KEPT:])
        return network

    def _key(self, theta: np.ndarray) -> bytes:
        """A digest of all that a network depends on, and that loading a checkpoint can change."""
        return hashlib.sha256(np.append(theta, [self.gamma, *self.sizes]).astype("<f8").tobytes()).digest()
