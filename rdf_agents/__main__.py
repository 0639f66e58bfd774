"""``python -m rdf_agents``."""

from rdf_agents.cli import main

main()
