"""The ``rdf-rl`` command. Each command imports what it needs when it runs, so that ``--help`` is quick."""

import sys
import warnings

import typer

from rdf_agents.cli import agents, extraction, studies

# Local variables in a traceback could show patients' rows.
app = typer.Typer(
    help="Robust decision-focused models: simple, readable, and still good after the goal changes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(agents.train)
app.command()(agents.plan)
app.command()(studies.compare)
app.command()(studies.reproduce)
app.command()(extraction.extract_mimic)


def main() -> None:
    """A mistake of the user's gets one line and the status 1."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="rdf-rl")
    except (ValueError, TypeError, OSError, RuntimeError, MemoryError, ModuleNotFoundError) as error:
        sys.exit(f"Error: {' '.join(str(error).split()) or type(error).__name__}")
