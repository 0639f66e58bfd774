import pytest

from rdf_agents.studies import compare


@pytest.fixture(scope="session")
def dosing(tmp_path_factory):
    """A small study of Cancer and its folder. Shared between tests, so none may change them."""
    folder = tmp_path_factory.mktemp("dosing")
    options = {"seeds": [3, 4, 5], "deltas": [], "oracle": 2, "updates": 30, "n_preferences": 11}
    return compare("cancer", out=folder, jobs=1, **options), folder
