"""The pages in Chromium: live, within their content policy, and with users' markup as text."""

import shutil

from playwright.sync_api import expect, sync_playwright

from tests.slow.test_swagger import QUIET

ATTACK = "<script>alert(1)</script>"


def test_a_job_shows_up_live_and_leads_to_its_report(server, name, tmp_path):
    dataset = server.upload({ATTACK: range(200), "y": [ATTACK] * 100 + ["plain"] * 100})["id"]
    endless = {"method": "bagging", "n_estimators": 10_000, "base": {"method": "neural_net"}}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        requests, troubles = [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.goto(server.url)

        job = server.http.post("/jobs", json={"dataset": dataset, "target": "y", "learner": endless}).json()
        expect(page.locator("#jobs progress")).to_be_visible(timeout=30_000)
        server.http.post(f"/jobs/{job['id']}/cancel")
        server.train(dataset, "y", name=name, learner={"method": "random_forest"})
        link = page.locator("#models").get_by_role("link", name=f"{name}:1")
        expect(link).to_be_visible(timeout=30_000)
        page.screenshot(path=tmp_path / "overview.png", full_page=True)

        link.click(timeout=90_000)
        expect(page.locator(".bars th").first).to_have_text(ATTACK)
        expect(page.locator(".confusion thead th").nth(1)).to_have_text(ATTACK)
        page.screenshot(path=tmp_path / "report.png", full_page=True)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.locator("body").bounding_box()["width"] <= 390
    assert troubles == []
    assert [url for url in requests if not url.startswith((server.url, "data:"))] == []
