"""The experiments of Sharma et al.: Figures 2 to 15, Table 1 and appendix D.1.2."""

from os import PathLike
from pathlib import Path
from typing import Any

from rdf_agents.studies.export import claim, write_text
from rdf_agents.studies.paper import cancer, icu, toys
from rdf_agents.studies.paper.bench import Bench
from rdf_agents.studies.plots import drawing
from rdf_gym.checks import check_count

EXPERIMENTS = {
    "synthetic": toys.synthetic,
    "world2d": toys.world2d,
    "cancer": cancer.cancer,
    "multiplier": cancer.multiplier,
    "icu": icu.icu,
}
QUICK = "A quick run: training is cut short, so these numbers are a check and not a result."


def reproduce(
    experiment: str | None = None,
    out: str | PathLike = "runs/paper",
    *,
    quick: bool = False,
    seeds: int | None = None,
    mimic: str | PathLike | None = None,
    **running: Any,
) -> dict[str, str]:
    """Run one experiment, or all, and give what each measured in words. Each writes a folder in ``out``.

    :param quick: two seeds and short training.
    :param seeds: how many; ten by default.
    :param mimic: a MIMIC-IV folder or its extracted cohort. Without one the ICU stays are synthetic.
    :param running: ``jobs``, ``scheduler`` and ``progress_bar``, as in ``compare``.
    """
    if experiment not in (None, "all", *EXPERIMENTS):
        raise ValueError(
            f"experiment is {experiment!r}; pass one of {', '.join(EXPERIMENTS)}, or none for all."
        )
    if mimic is not None and not Path(mimic).expanduser().exists():
        raise FileNotFoundError(
            f"mimic is {mimic}, which does not exist; pass a MIMIC-IV folder or a cohort."
        )
    count, found = (2 if quick else 10) if seeds is None else check_count("seeds", seeds), {}
    for name in [experiment] if experiment in EXPERIMENTS else EXPERIMENTS:
        bench = Bench(claim(Path(out, name)), quick, count, mimic, running)
        with drawing():
            found[name] = "\n".join([*[QUICK] * quick, *EXPERIMENTS[name](bench)])
        write_text(bench.folder / "measured.txt", found[name] + "\n")
    return found
