"""The one training loop behind MLE, DF and RDF, free of Stable-Baselines3."""

from rdf_agents.training.archive import Archive, Candidate
from rdf_agents.training.loop import Recipe, Trainer

__all__ = ["Archive", "Candidate", "Recipe", "Trainer"]
