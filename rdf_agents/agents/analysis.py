"""Questions that an agent with a finite model can answer exactly."""

from rdf_agents.agents.learning import LearningAgent


class AnalysedAgent(LearningAgent):
    pass
