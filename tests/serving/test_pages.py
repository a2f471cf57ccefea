"""The dashboard, the report and /docs, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

import starcast
from harness.servers import serve
from starcast import Starcast
from tests import world

ATTACK = "</script><img src=x onerror=alert(1)><a href='//evil.example'>"
QUIET = "background-networking", "component-update", "sync", "quic"


@pytest.fixture(scope="module")
def browser(program):
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def page(browser):
    """So tall that every chart is in view. It must see no error and no outside request."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 6000}), []
    inside = "http://127.0.0.1", "file:", "data:", "blob:"
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: request.url.startswith(inside) or faults.append(request.url))
    page.faults = faults
    yield page
    page.close()
    assert faults == []


def drawn_charts(page):
    count = 0
    for section in "Data", "Models":
        page.get_by_role("link", name=section).press("Enter")
        expect(page.get_by_label(section, exact=True)).to_be_visible()
        for chart in page.locator(".chart:visible").all():
            expect(chart.locator(".point, .hm image").first).to_be_attached(timeout=30_000)
            count += 1
    assert not any(word in page.locator("main").text_content() for word in ("NaN", "undefined"))
    return count


def test_the_report_draws_everything_and_text_stays_text(page, tmp_path):
    movies = world.movies_table().to_pydict()
    movies["title"] = [ATTACK + title for title in movies["title"]]
    movies["genres"] = [[ATTACK + genres[0]] for genres in movies["genres"]]
    rows = [(f"private-{user}", *rest) for user, *rest in world.rows_of(world.ratings())]
    with starcast.fit(world.table_of(rows), movies, preset="fast") as fitted:
        fitted.report(tmp_path / "report.html")
    assert "private-" not in (tmp_path / "report.html").read_text("utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    assert drawn_charts(page) == 33
    assert ATTACK in page.locator("main").text_content()
    expect(page.locator("main img, main a")).to_have_count(0)


def test_bare_data_leaves_charts_out_and_says_why(page, tmp_path):
    with starcast.fit(world.ratings().drop_columns("timestamp"), models=["movie"]) as fitted:
        fitted.report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert drawn_charts(page) == 18
    for reason in "no timestamps", "no genres", "no years", "no svd":
        assert reason in page.locator("main").text_content()


def test_a_few_users_get_no_picture_of_the_matrix(page, tmp_path):
    with starcast.fit(world.ratings().slice(0, 200), preset="fast") as fitted:
        fitted.report(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert drawn_charts(page) > 10
    assert page.locator("main").text_content().count("too few users") == 2


def test_the_dashboard_by_keyboard(page, trained_sqlite):
    with serve(trained_sqlite, env={"STARCAST_API_KEYS": "sesame"}) as server:
        page.goto(server.url)
        expect(page.get_by_label("Key")).to_be_focused()
        page.keyboard.type("sesame\n")
        page.get_by_role("button", name="Genre").press("Enter")
        expect(page.locator("table:has(th button) td").first).to_have_text("Comedy")
        assert drawn_charts(page) == 33
        page.get_by_role("link", name="Try it").press("Enter")
        page.get_by_label("Title").press_sequentially("amelie\n")
        expect(page.locator(".stars")).to_have_count(1)
        page.get_by_label("Rate Amélie 5").press("Space")
        expect(page.get_by_text("Because of Amélie (5★)").first).to_be_visible()
        page.get_by_label("User id").press_sequentially("u0\n")
        line = page.locator("pre", has_text="/users/u0/recommendations?explain=true")
        expect(line).to_contain_text("Bearer $KEY")
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.goto(f"{server.url}/docs")
        expect(page.get_by_text("/predict/batch").first).to_be_visible()
    with Starcast(trained_sqlite) as after:
        assert len(list(after.engine.users.ids())) == world.USERS


def test_a_store_of_events_has_a_dashboard_and_its_text_stays_text(page, shop, shop_url):
    kind = "<img src=x onerror=alert(1)>"
    shop.import_events(world.events().drop_columns("event"), event=kind)
    shop.train(preset="fast")
    with serve(shop_url) as server:
        page.goto(server.url)
        assert drawn_charts(page) == 2 and kind in page.locator("main").text_content()
        page.get_by_role("link", name="Try it").press("Enter")
        page.get_by_label("User id").fill("u0")
        page.get_by_label("User id").press("Enter")
        expect(page.get_by_text("Because of").first).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
