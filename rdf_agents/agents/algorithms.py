"""The three agents. They differ in their objective alone."""

from rdf_agents.agents.analysis import AnalysedAgent


class MLE(AnalysedAgent):
    """Maximum likelihood: the model that best predicts the next state.

    ``MLE(model, env, planner=None, **settings)``; ``Settings`` lists the keywords.
    """


class DF(AnalysedAgent):
    """Decision-focused learning: the model whose plan does best at the learning preference.

    ``DF(model, env, planner=None, **settings)``; ``Settings`` lists the keywords.
    """

    decision_focused = True


class RDF(DF):
    """Robust decision-focused learning: the model whose plans do best over the deployment preferences.

    Its return at the learning preference stays within ``delta`` of DF's.

    ``RDF(model, env, planner=None, **settings)``; ``Settings`` lists the keywords.
    """

    robust = True
