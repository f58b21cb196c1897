"""The page, in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from pulumi_pipeline.model.edges import Edge, LooseEnd
from pulumi_pipeline.render.views.graph import page

AWKWARD = [
    "</script><!--<script>/x",
    '<img src=x onerror="document.title=1">/x',
    "a \"b\" 'c' `d` ${e} $style/#1;%zz&step=+",
    "__proto__/constructor",
    "résumé\u2028日本語/end",
]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    assert executable, f"These tests need a browser on PATH: one of {', '.join(names)}."
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True)


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a listing's page. Afterwards it must have made no request, and reported no error."""
    file = tmp_path / "graph.html"
    seen = []
    listeners = {
        "request": lambda request: seen.append(request.url),
        "pageerror": lambda error: seen.append(error.message),
        "console": lambda message: seen.append(message.text),
    }

    def open_page(listing):
        file.write_text(page(listing), encoding="utf-8")
        tab.goto(file.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert set(seen) == {file.as_uri()}


@pytest.fixture
def small(listing):
    return listing(
        ["net/dev", "other/dev", "db/dev", "app/dev"],
        [
            Edge("db/dev", "net/dev", "source", "db/main.go:7"),
            Edge("db/dev", "net/dev", "config"),
            ("db/dev", "app/dev"),
            ("dns/live", "app/dev"),
        ],
        [
            LooseEnd("db/dev", "external", "acme/kms/live"),
            LooseEnd("db/dev", "unresolved", where="db/x.go:3"),
        ],
    )


def test_following_producers_and_consumers(visit, small):
    tab = visit(small)
    details = tab.locator("aside")
    expect(tab.locator(".arrow")).to_have_count(3)

    tab.get_by_role("link", name="db/dev").click()
    expect(tab.locator(".node b")).to_have_text(["net", "db", "app"])
    expect(details.locator(".command")).to_have_text("inv db.dev.deploy")
    expect(details.locator("li")).to_contain_text(
        ["declared in the configfound in source at db/main.go:7", "app/dev", "acme/kms/live", "db/x.go:3"]
    )

    details.get_by_role("link", name="app/dev").click()
    expect(tab.locator(".node b")).to_have_text(["db", "dns", "app"])
    tab.get_by_role("checkbox").check()
    expect(tab.locator(".node b")).to_have_text(["dns", "net", "db", "app"])

    details.get_by_role("link", name="dns/live").click()
    expect(details).to_contain_text("Not selected")
    tab.go_back()
    tab.reload()
    expect(details.locator("h2")).to_have_text("app/dev")


def test_the_keyboard_alone(visit, small):
    tab = visit(small)
    tab.keyboard.type("/DB dev")
    expect(tab.get_by_role("status")).to_have_text("1 of 5 steps")
    for key in ("Enter", "ArrowLeft", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("aside h2")).to_have_text("net/dev")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("status")).to_have_text("5 steps, 3 edges")


def test_names_stay_text_even_in_a_cycle(visit, listing):
    ends = [LooseEnd(step, "external", AWKWARD[1], AWKWARD[0]) for step in AWKWARD]
    tab = visit(listing(AWKWARD, zip(AWKWARD, AWKWARD[1:] + AWKWARD[:1], strict=True), ends))
    expect(tab.locator(".arrow.cycle")).to_have_count(1)
    for step in AWKWARD:
        tab.locator("main").get_by_title(step, exact=True).press("Enter")
        assert tab.locator("aside h2").text_content() == step
    expect(tab.locator("img")).to_have_count(0)


def test_300_steps_stay_readable_and_searchable(visit, listing):
    ids = [f"applications/service-{scope}/{stack}" for scope in range(100) for stack in ("dev", "qa", "prod")]
    tab = visit(listing(ids, [(ids[index // 12], ids[index]) for index in range(3, 300)]))
    expect(tab.locator("main a")).to_have_count(300)
    assert tab.locator("main").evaluate("view => view.scrollWidth <= view.clientWidth")

    tab.get_by_role("searchbox").fill("service-99 prod")
    tab.locator("main a").click()
    expect(tab.get_by_role("status")).to_have_text("2 upstream, 0 downstream")
    expect(tab.locator("[aria-current]")).to_be_in_viewport()


def test_an_empty_page_in_light_and_dark(visit, listing):
    tab = visit(listing([]))
    expect(tab.locator("main")).to_have_text("No steps to show.")
    backgrounds = set()
    for scheme in ("dark", "light"):
        tab.emulate_media(color_scheme=scheme)
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
