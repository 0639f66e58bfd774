import csv
import shutil

import numpy as np
import pandas as pd
import pytest

from rdf_agents.studies import compare
from rdf_gym import Trajectories

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
STATES = ["</script><script>window.ran = 1</script>", "=1+1", "$\\frac{$ 低血压"]
ACTIONS = ["<img src=x onerror='window.ran = 1'>", "@SUM(A1)"]
BASES = ["-2+3 <b>bold</b>", "{{ 7 * 7 }}"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("No chromium or google-chrome is on PATH.")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report at a phone's width. Afterwards there must have been no error, and no other request."""
    page, problems = browser.new_page(viewport={"width": 360, "height": 740}, offline=True), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))

    def opened(folder):
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return page

    yield opened
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """The folder of a study of logs whose names look like code. Each action pays one basis."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("ward")
    action = rng.integers(2, size=3000)
    table = pd.DataFrame(
        {
            "patient": [f"MRN-77{row // 20:04}" for row in range(3000)],
            "step": np.arange(3000) % 20,
            "state": rng.choice(STATES, 3000),
            "action": np.array(ACTIONS)[action],
            "r1": 1 - action,
            "r2": action,
        }
    )
    logs = Trajectories.from_table(table, reward_names=BASES, gamma=0.9)
    compare(logs, seeds=1, deltas=[], oracle=0, updates=2, n_preferences=5, jobs=1, out=folder)
    return folder


def test_the_slider_shows_each_preferences_policy_and_return(dosing, visit):
    study, folder = dosing
    page, outcome, schedules = visit(folder), study.shown["RDF"], set()
    for key, row in (("Home", 1), ("ArrowRight", 2), ("End", 11)):
        page.press("#preference", key)
        schedule = page.locator("#policy b").all_text_contents()
        assert schedule == [("wait", "dose")[action] for action in outcome.actions[row]]
        total = float(page.locator("#outcomes .chosen td").first.text_content())
        assert total == pytest.approx(outcome.returns[row], abs=1e-3)
        schedules.add(tuple(schedule))
    assert len(schedules) > 1
    page.select_option("#method", "MLE")
    assert page.text_content("#outcomes .chosen th") == "MLE"


def test_names_stay_text_in_the_page(ward, visit):
    page = visit(ward)
    for key, action in (("Home", ACTIONS[1]), ("End", ACTIONS[0])):
        page.press("#preference", key)
        assert page.locator("#policy b").all_text_contents() == [action] * 3
    assert sorted(page.locator("#policy .state span").all_text_contents()) == sorted(STATES)
    assert ", ".join(BASES) in page.text_content("main")
    assert "How far the logs can be trusted" in page.text_content("main")
    assert page.evaluate("window.ran") is None


def test_names_stay_text_in_the_tables_and_no_patient_is_named(ward):
    cells = set()
    for path in ward.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert {"'=1+1", "'@SUM(A1)"} <= cells
    risky = [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert pd.to_numeric(pd.Series(risky), errors="coerce").notna().all()
    assert not any("MRN-77" in path.read_text("utf-8") for path in ward.rglob("*.*"))
