"""Upload, train and predict in Swagger UI, by pressing Execute on the examples as they stand."""

import json
import shutil

from playwright.sync_api import sync_playwright

from benchmarks.server import Server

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


def test_a_key_opens_swagger_ui_and_the_pages(tmp_path):
    with (
        Server(tmp_path, workers=0, api_keys="a-key-for-this-test") as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(server.url + "/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill("a-key-for-this-test")
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        assert execute(page, "upload_dataset", tmp_path)["rows"] == 150

        assert page.goto(server.url + "/").status == 401
        page.screenshot(path=tmp_path / "sign-in.png")
        page.get_by_label("API key").fill("a-key-for-this-test")
        with page.expect_navigation() as arrival:
            page.get_by_role("button", name="Sign in").click()
        assert (arrival.value.status, page.url) == (200, server.url + "/")
        assert page.evaluate("document.cookie") == ""
