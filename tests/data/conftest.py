import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def open_demo():
    """The open MIMIC-IV demo and its expected cohort."""
    data = Path(__file__).resolve().parents[3] / "shared" / "data"
    folder, cohort = data / "mimic-iv-demo", data / "mimic-iv-demo-cohort.csv"
    if not (folder.is_dir() and cohort.is_file()):
        pytest.skip("the open MIMIC-IV demo is not in ../shared/data")
    return folder, cohort


@pytest.fixture
def refused():
    """Expect an error that names its cause, and that holds none of ``secrets`` anywhere in its chain."""

    @contextmanager
    def expect(cause, secrets, kind=ValueError):
        with pytest.raises(kind, match=cause) as caught:
            yield
        error = caught.value
        while error:
            text = "".join(traceback.format_exception_only(error)) + repr(error)
            assert not [secret for secret in secrets if str(secret) in text]
            error = error.__cause__ or error.__context__

    return expect
