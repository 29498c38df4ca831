import shutil

import pytest
from playwright.sync_api import sync_playwright

import polyprep
from tests.support import cli, cli_error, edit_json

MARKUP = "<script>alert(1)</script><img src=x> $\\frac$ {{7*7}}"


@pytest.fixture(scope="module")
def visit():
    """Opens a file at a phone's width, checks it, and returns its text and its count of pictures."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])

        def open_page(path):
            page, problems = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
            for event in ("console", "pageerror", "dialog", "requestfailed"):
                page.on(event, lambda problem: problems.append(problem))
            page.goto(path.as_uri())
            assert problems == []
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("[document.scripts.length, document.documentElement.scrollWidth]") == [0, 390]
            return page.inner_text("body"), page.locator("figure img").count()

        yield open_page
        browser.close()


@pytest.mark.parametrize("settings", [{"reference": {"mean": [0.6] * 3, "std": [0.3] * 3}}, {"no_images": True}])
def test_the_dataset_report_opens_and_names_stay_text(own_raw, out, visit, settings):
    edit_json(own_raw / "train_no_dup.json", lambda dump: [i.update(name=MARKUP) for o in dump for i in o["items"]])
    (own_raw / "category_id.txt").write_text(f"21 {MARKUP}\n42 $\\nonsense$")
    polyprep.build(own_raw, out, **settings)
    text, pictures = visit(polyprep.report(out))
    assert all(words in text for words in (MARKUP, "Rejected: beauty category", "Its negative", "shared products"))
    assert (pictures > 0) == ("Matched to the reference" in text) == ("reference" in settings)


def test_the_run_report_opens_with_and_without_its_dataset(run, tmp_path, visit):
    cli("report", run, "--out", tmp_path / "run.html")
    text, pictures = visit(tmp_path / "run.html")
    assert f"{polyprep.evaluate(run)['auc']:.3f}" in text
    assert ("Most wrong" in text, pictures > 40) == (True, True)
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert "is not here" in visit(polyprep.report(copy))[0]
    assert ".html" in cli_error("report", run, "--out", run / "run.json", status=2)


def test_a_text_only_runs_report_lists_no_image_encoder(raw, tmp_path, out, visit):
    polyprep.train(polyprep.build(raw, tmp_path / "names", no_images=True), out, epochs=1)
    text, _ = visit(polyprep.report(out))
    assert ("MiniLM" in text, "resnet" in text) == (True, False)
    assert ("automatic" in text, "None" in text) == (True, False)  # the batch size, which was not set


def test_the_sweep_report_opens(embedded, tmp_path, out, visit):
    (tmp_path / "sweep.yaml").write_text("seeds: [0]\nsettings: {epochs: 2}\nvariants: {plain: {a: 0}, <b>liked: {}}")
    polyprep.sweep(embedded, out, tmp_path / "sweep.yaml")
    assert "<b>liked" in visit(out / "report.html")[0]


@pytest.mark.parametrize("command", ["engagement", "rerank"])
def test_reports_on_a_simulated_log_say_so(tmp_path, visit, command):
    log = polyprep.display.simulate(tmp_path / "log.csv", searches=100)
    cli("display", command, log, "--report", tmp_path / "page.html")
    assert "This log is simulated" in visit(tmp_path / "page.html")[0]
