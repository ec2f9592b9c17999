"""Upload, train and predict in Swagger UI, by pressing Execute on the examples as they stand."""

import json
import shutil

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def execute(page, operation, screenshots):
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.locator("button.execute").click()
    answer = block.locator(".live-responses-table .highlight-code pre").inner_text(timeout=90_000)
    block.screenshot(path=screenshots / f"{operation}.png")
    return json.loads(answer)


def test_the_examples_lead_to_a_prediction(server, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(server.url + "/docs")
        page.locator(".opblock").first.wait_for()
        page.screenshot(path=tmp_path / "overview.png", full_page=True)

        assert execute(page, "upload_dataset", tmp_path)["rows"] == 150
        assert execute(page, "submit_job", tmp_path)["status"] == "succeeded"
        assert execute(page, "predict", tmp_path)["predictions"] == ["Crimson"]
        assert page.locator(".errors-wrapper").count() == 0
    assert errors == []
    assert [url for url in requests if not url.startswith((server.url, "data:", "blob:"))] == []
