"""A model's own Swagger UI shows its columns as text, and its example runs."""

import shutil

from playwright.sync_api import sync_playwright

from tests.slow.test_swagger import QUIET, execute

ODD = "<img src=x onerror=alert(1)>"


def test_the_example_runs(server, tmp_path):
    table = {"wood": ["ash", "oak"] * 10, ODD: range(20), "y": ["soft", "hard"] * 10}
    model = server.fit(table, "y", learner={"method": "tree"})
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(f"{server.url}/api/v1/models/{model}/docs")
        answer = execute(page, "predict", tmp_path)
        assert answer["model"] == model
        assert len(answer["predictions"]) == 1
        assert ODD in page.locator("textarea").input_value()
        assert page.locator(".errors-wrapper, img[src=x]").count() == 0
