"""Named tasks, comparisons of the agents, and the paper's experiments."""
