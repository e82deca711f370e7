"""Each format of the report, also for sources as people really save them."""

import html.parser
import importlib.util
import json
import re
import shutil

import pytest

from harness import ROOT, needs, warpgrind

SOURCE = (ROOT / "examples/stencil.cu").read_text()
COMMENTED = SOURCE.replace(";\n", "; // 读取 <img src=x> \x1b[31m\n")
SAVED = {
    "crlf.cu": SOURCE.replace("\n", "\r\n").encode(),
    "bom.cu": SOURCE.encode("utf-8-sig"),
    "gbk.cu": COMMENTED.encode("gbk"),
    "utf8.cu": COMMENTED.encode(),
    "tabs.cu": SOURCE.replace("    ", "\t").encode(),
    "my 代码/two words.cu": SOURCE.encode(),
}


class Tags(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = set()
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.seen.add(tag)


def essence(run):
    return [(f["message"], [place["line"] for place in f["locations"]]) for f in run.findings]


@pytest.fixture(scope="module")
def clean():
    return warpgrind(ROOT / "examples/stencil.cu")


@pytest.mark.parametrize("name", SAVED)
def test_saved_source(clean, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(SAVED[name])
    run = warpgrind(f"--sarif={tmp_path}/sarif", f"--html={tmp_path}/page", path)
    assert essence(run) == essence(clean) != []
    assert "\x1b" not in run.stderr
    (results,) = [one["results"] for one in json.loads((tmp_path / "sarif").read_bytes())["runs"]]
    where = results[0]["locations"][0]["physicalLocation"]
    assert where["region"]["startLine"] == run.findings[0]["locations"][0]["line"]
    assert re.fullmatch(r"[\w%/:.-]+", where["artifactLocation"]["uri"], re.ASCII)
    assert "img" not in Tags((tmp_path / "page").read_bytes().decode()).seen


def test_utf16_source_is_refused(tmp_path):
    (tmp_path / "wide.cu").write_bytes(SOURCE.encode("utf-16"))
    run = warpgrind(tmp_path / "wide.cu")
    assert run.status == 125
    assert "UTF-16" in run.stderr


def test_editor_format(probe):
    said = warpgrind("--format=editor", probe, "overrun").stderr
    assert re.match(r"\S*probe\.cu:9:5: error: fill writes out\[16\]", said)


def test_colour_only_on_request_in_a_pipe(probe):
    assert "\x1b[" in warpgrind("--color=always", probe, "overrun").stderr
    assert "\x1b[" not in warpgrind(probe, "overrun").stderr


def test_report_of_the_first_version_opens():
    run = warpgrind("--merge", ROOT / "tests/cli/report-1.json")
    assert run.status == 66
    assert [(f["kind"], f["count"], len(f["locations"])) for f in run.findings] == [("race", 12, 2)]


@needs(importlib.util.find_spec("selenium") and shutil.which("chromedriver"), "Chromium")
def test_page_in_a_browser(probe, tmp_path):
    from selenium import webdriver

    page = tmp_path / "page.html"
    run = warpgrind("--perf", f"--html={page}", probe, "overrun", "race", "banks", "streams")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-background-networking"):
        options.add_argument(flag)
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        browser.get(page.as_uri())
        text = browser.find_element("tag name", "body").text
        assert all(finding["message"] in text for finding in run.findings)
        assert '<b>the overrun</b> & "more" </script>' in text
        for picture in ("elements", "threads", "race", "streams", "banks"):
            assert browser.find_element("css selector", f"figure.{picture} svg").size["height"] > 20
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        browser.set_window_size(500, 800)
        assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
