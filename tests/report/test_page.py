"""The HTML report, driven in headless Chromium with no network."""

import io
import shutil
from contextlib import contextmanager

import pytest
import soundfile
from playwright.sync_api import sync_playwright
from report.results import BEST, FIRST, HOSTILE, LEAKY, OVER, RISKY, keep, put, result, variant

from looppunch import report

PATIENCE = 240_000  # ms
WHERE = """(id) => {
    const plot = document.getElementById("plot"), {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
    const variant = page.result.byId.get(id);
    return [box.x + xaxis._offset + xaxis.d2p(variant.error), box.y + yaxis._offset + yaxis.d2p(variant.speedup)];
}"""


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert executable, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, timeout=PATIENCE)
        yield launched
        launched.close()


@contextmanager
def opened(browser, root):
    """Fails on any console error, dialog or request."""
    report(output="report.html", root=root)
    page, trouble = browser.new_page(offline=True, viewport={"width": 1300, "height": 900}), []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda r: r.url.startswith("data:") or r.is_navigation_request() or trouble.append(r.url))
    page.goto((root / "report.html").as_uri())
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert not trouble


def click_point(page, name):
    page.mouse.move(*page.evaluate(WHERE, name))
    page.wait_for_selector(f".hovertext:has-text('{name}')")
    page.mouse.down()
    page.mouse.up()
    page.wait_for_selector(f"#detail h2:has-text('{name}')")


def ranked(page):
    return page.locator("#ranking tbody .link").all_inner_texts()


def test_a_click_on_a_point_shows_its_diff_and_every_part_of_the_page_works_with_hostile_names(browser, tmp_path):
    none = result(
        bound=0.01,
        error_bound=0.01,
        variants=[],
        steps=[],
        front=[],
        best=None,
        contributions=[],
        advice=["Loosen it."],
    )
    with opened(browser, keep(tmp_path, result(HOSTILE, HOSTILE, also=[none]), HOSTILE)) as page:
        detail = page.locator("#detail")
        assert f"edit for {BEST}" in detail.locator(".diff").inner_text()
        assert page.evaluate("Promise.all([...document.images].map((i) => i.decode().then(() => i.naturalWidth)))") == [
            1,
            2,
            3,
        ]

        click_point(page, FIRST)
        assert detail.locator(".added .comment").first.inner_text() == f"/* edit for {FIRST} */"
        assert f"looppunch generate {FIRST} -o" in detail.inner_text()
        assert "</script><img src=x onerror=alert(1)>" in detail.locator(".diff").inner_text()
        assert "<img src=x" in page.locator("#notes").inner_text()
        assert page.locator("img, a").count() == 0
        assert "secret-host" not in page.content()
        assert "Some CPU" in page.locator("footer").inner_text()

        page.click("#ranking th button:text-is('speedup')")
        assert ranked(page) == [RISKY, BEST, LEAKY, FIRST, OVER]
        page.click("#ranking th button:text-is('speedup')")
        assert ranked(page) == [FIRST, LEAKY, BEST, RISKY, OVER]

        assert page.locator("#grid th").all_inner_texts() == ["loop", "25%", "50%", "75%", "once"]
        assert page.locator("#grid .chosen").count() == 2
        page.click("#grid .memory-error")
        assert LEAKY in detail.locator("h2").inner_text()
        page.locator("#grid .link").last.click()
        assert "Behind the verdict memory-error" in detail.inner_text()

        page.set_viewport_size({"width": 380, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")

        page.click("#bounds button:has-text('1.0%')")
        assert "No variant met the bound" in page.inner_text("h1")
        assert "Loosen it." in page.inner_text("#notes")


@pytest.mark.slow
def test_a_sound_can_be_played_and_one_player_takes_over_from_the_other(browser, tmp_path):
    soundfile.write(sound := io.BytesIO(), [0.0] * 480_000, 8000, format="FLAC")
    keep(tmp_path, result())
    put(tmp_path, [(f"picture/{title}", BEST, sound.getvalue()) for title in ("original", "variant", "difference")])
    with opened(browser, tmp_path) as page:
        page.click("h1")  # a page may play only once it has been clicked
        page.evaluate(
            "async () => { [a, b] = document.querySelectorAll('audio'); await a.play(); a.currentTime = 30; }"
        )
        assert page.evaluate("b.play().then(() => [a.paused, b.currentTime >= 30])") == [True, True]


@pytest.mark.slow
def test_ten_thousand_variants_make_a_page_that_can_be_searched_and_clicked(browser, tmp_path):
    many = [
        variant(
            f"{n:08x}",
            [f"a.c:10=random:{n + 1}/10007", "a.c:20=once"],
            "unconfirmed",
            0.06 + n % 97 / 4000,
            1.1 + n / 9000,
        )
        for n in range(10_000)
    ]
    with opened(browser, keep(tmp_path, result(variants=result().variants + many))) as page:
        assert page.inner_text("#range") == "1–10 of 10005"
        page.fill("#filter", ":10000/")
        assert ranked(page) == [f"{9999:08x}"]
        click_point(page, FIRST)
        assert f"edit for {FIRST}" in page.inner_text("#detail .diff")
    assert (tmp_path / "report.html").stat().st_size < 8_000_000
