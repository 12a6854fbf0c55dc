"""The pages of one study that uses most features: in Chromium, and after packing and redrawing."""

import io
import json
import re
import subprocess
import sys
import zipfile
from itertools import combinations
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import dgetlab as dl
from dgetlab.report.palette import COLOURS
from helpers.project import METHOD_SOURCE, make_study, run_snakemake, write_config

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("pages")]
CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync"
)
SPECIAL_CHARACTER_LABEL = "</script><b>新 50%"
PAGES = ["report.html", "evidence.html", "s/report.html"]
A4_TEXT_WIDTH = 680  # pixels
PHONE_WIDTH = 390
LAPTOP_WIDTH = 1280


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pages")
    methods = [
        {"method": "DGET", "step": [0.1, 0.3], "batch": 4},
        {"method": "mine.py:Mine", "label": SPECIAL_CHARACTER_LABEL, "step": 0.1},
        {"method": "FedAvg", "step": 0.1, "batch": 4, "local_steps": {"each": [1, 4]}},
        {"method": "NEXT", "step": 0.3},
    ]
    settings = make_study(
        methods=methods, graphs=["erdos_renyi"], nodes=[4, 6], seeds=6, iterations=150, targets=0.02
    )
    settings |= {
        "metrics": ["loss_at_mean"],
        "caveat": "Only a toy.",
        "clock": {"gradient": 1e-6, "latency": 1e-4},
    }
    claim = {
        "text": "It is quick",
        "study": "s",
        "subject": "DGET",
        "baselines": ["NEXT", SPECIAL_CHARACTER_LABEL],
        "cost": "seconds",
    }
    style = {"colors": {"NEXT": "teal"}, "names": {"NEXT": "Their method"}}
    unstable_settings = make_study(
        name="unstable",
        objectives=["least_squares"],
        iterations=150,
        caveat="Another toy.",
        methods=[{"method": "PSGD", "step": 1000}, {"method": "NEXT", "step": [0.001, 0.002, 0.004]}],
    )
    write_config(directory, settings, unstable_settings, claims=[claim | {"relation": "fewer"}], style=style)
    (directory / "mine.py").write_text("import helper\n" + METHOD_SOURCE)
    (directory / "helper.py").write_text("")
    log = run_snakemake(directory)
    assert "Glyph" not in log
    assert len(set(re.findall("warning: .*font lacks the characters 新.*", log))) == 1
    return directory / "results"


@pytest.fixture(scope="module")
def browser(tool):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=CHROMIUM_FLAGS.split())


@pytest.fixture
def open_page(browser, results_directory):
    """A function that loads a page offline. Any script error or network request fails the test."""
    context = browser.new_context(offline=True)
    errors = []

    def load_page(name, width=LAPTOP_WIDTH):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url),
        )
        page.set_viewport_size({"width": width, "height": 720})
        page.goto((results_directory / name).as_uri())
        return page

    yield load_page
    context.close()
    assert not errors


def expand_page(page):
    """Open all sections and draw all charts, as before printing."""
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    return page


@pytest.mark.parametrize("name", PAGES)
def test_page_fits_phone_and_a4_widths_without_identifiers(open_page, name):
    page = expand_page(open_page(name))
    text = page.inner_text("body")
    page.set_viewport_size({"width": 360, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert SPECIAL_CHARACTER_LABEL in text
    assert "Only a toy." in text
    assert not re.findall(r"\w+_\w+|DGET", text)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= A4_TEXT_WIDTH


@pytest.mark.parametrize("name", PAGES)
def test_every_link_resolves_to_a_file_and_anchor(open_page, name):
    links = open_page(name).evaluate("[...document.links].map(link => link.href)")
    assert len(links) > 5
    for url in map(urlsplit, links):
        with open(unquote(url.path), "rb") as file:  # noqa: PTH123
            assert not url.fragment or f'id="{url.fragment}"'.encode() in file.read(), url


def test_verdicts_are_in_the_viewport_and_link_to_figures(open_page):
    page = open_page("report.html")
    box = page.locator(".summary").bounding_box()
    assert box["y"] + box["height"] < 720
    assert "the claim “it is quick”" in page.inner_text(".answer").lower()
    page.click(".summary td a")
    page.locator("h3 ~ .scroll td a").last.click()
    assert "6 nodes" in page.inner_text(":target")
    assert page.url.partition("#")[0].endswith("results/evidence.html")
    page.click("nav a")
    assert page.url.endswith("results/report.html")


def test_chart_supports_readout_hiding_and_enlarging(open_page, results_directory):
    page = open_page("s/report.html")
    figure = page.locator("#case1-curves")
    points = pd.read_csv(results_directory / "s/figures/synthetic_logistic_erdos_renyi_4_nodes.csv")
    figure.scroll_into_view_if_needed()
    panel = figure.locator(".panel").nth(3)
    expected_points = points.query("panel == 'd' and method == 'NEXT'")
    panel.locator("> svg").hover()
    value, rounds = re.search(r"Their method (\S+) at (\d+)", panel.locator(".readout").inner_text()).groups()
    assert 0 < int(rounds) < 150
    assert float(value) == pytest.approx(expected_points.set_index("x").drawn[int(rounds)], rel=1e-4)
    embedded_series = json.loads(figure.locator("script").text_content())["panels"][3]["series"][-1]
    np.testing.assert_allclose(
        np.array(embedded_series["y"].split(), float), expected_points.drawn, rtol=1e-6
    )
    assert panel.locator(".series").count() == 5
    figure.get_by_role("button", name="Their method").click()
    assert panel.locator(".series").count() == 4
    figure.get_by_role("button", name="Enlarge").click()
    assert page.locator("dialog .panel").first.bounding_box()["width"] > 1.8 * panel.bounding_box()["width"]
    assert page.locator("dialog .series").count() == 16
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="detached")


def wait_for_frames(page):
    """Wait until the page's observers have run and their changes are laid out."""
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")


@pytest.mark.parametrize("width", [PHONE_WIDTH, LAPTOP_WIDTH])
def test_verdict_link_highlights_its_evidence_and_back_restores_the_position(open_page, width):
    page = open_page("report.html", width)
    page.click(".summary td a")
    page.evaluate("scrollBy(0, -37)")
    for link in page.locator(".scroll .verdicts td a").all():
        box = link.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= width
    link.scroll_into_view_if_needed()
    expected_box = link.bounding_box()
    link.click()
    page.wait_for_url("**/evidence.html#*")
    wait_for_frames(page)
    target = page.locator(":target")
    expect(target).to_be_in_viewport(ratio=0.9)
    expect(target).to_have_css("outline-style", "solid")
    page.go_back()
    wait_for_frames(page)
    assert link.bounding_box() == pytest.approx(expected_box, abs=1)
    page.go_forward()
    page.click(":target a.back")
    expect(page.locator("td:target a")).to_be_in_viewport(ratio=1)
    assert page.inner_text("td:target") == link.inner_text()


def test_link_opens_its_details_and_back_restores_them(open_page):
    figure_id = open_page("s/report.html").locator("details figure.chart").last.get_attribute("id")
    page = open_page("s/report.html")
    page.goto(f"{page.url}#{figure_id}")
    figure = page.locator(":target")
    expect(figure.locator(".series").first).to_be_in_viewport()
    assert 0 <= figure.bounding_box()["y"] < 40
    page.locator("details").first.evaluate("details => details.open = true")
    page.locator("#reading").scroll_into_view_if_needed()
    wait_for_frames(page)
    expected_box = page.locator("#reading").bounding_box()
    page.locator("nav a").dispatch_event("click")
    page.wait_for_url("**/results/report.html")
    page.go_back()
    wait_for_frames(page)
    assert page.locator("details[open]").count() == 2
    assert page.locator("#reading").bounding_box() == pytest.approx(expected_box, abs=1)


def test_drawing_the_charts_does_not_change_the_page_height(open_page):
    page = open_page("s/report.html")
    last_figure = page.locator("figure.chart:visible").last
    assert last_figure.locator(".series").count() == 0
    expected_height = page.evaluate("document.body.scrollHeight")
    last_figure.scroll_into_view_if_needed()
    last_figure.locator(".series").first.wait_for(state="attached")
    assert page.evaluate("document.body.scrollHeight") == expected_height


def test_row_names_stay_visible_in_a_scrolled_table(open_page):
    page = open_page("s/report.html", PHONE_WIDTH)
    row = page.locator("#case1-costs ~ .scroll").first.locator("tbody tr").first
    name_cell = row.get_by_role("rowheader", name="D-GET")
    last_cell = row.locator("td").last
    wait_for_frames(page)
    assert last_cell.bounding_box()["x"] > PHONE_WIDTH
    expected_x = name_cell.bounding_box()["x"]
    last_cell.scroll_into_view_if_needed()
    name_box = name_cell.bounding_box()
    assert name_box["x"] == pytest.approx(expected_x, abs=1)
    assert name_box["x"] + name_box["width"] <= last_cell.bounding_box()["x"] < PHONE_WIDTH


def test_keyboard_moves_the_readout_through_the_recorded_points(open_page, results_directory):
    page = open_page("s/report.html")
    points = pd.read_csv(results_directory / "s/figures/synthetic_logistic_erdos_renyi_4_nodes.csv")
    expected_points = points.query("panel == 'd' and method == 'NEXT'")
    panels = page.locator("#case1-curves .panel")
    readout = panels.nth(3).get_by_role("status")
    panels.nth(2).locator("> svg").focus()
    for key, index in ("Tab", 0), ("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("Home", 0):
        page.keyboard.press(key)
        value, rounds = re.search(r"Their method (\S+) at (\d+)", readout.inner_text()).groups()
        assert int(rounds) == expected_points.x.iloc[index]
        assert float(value) == pytest.approx(expected_points.drawn.iloc[index], rel=1e-4)
    page.keyboard.press("End")
    assert int(re.search(r"Their method \S+ at (\d+)", readout.inner_text())[1]) > 100
    page.keyboard.press("Escape")
    assert readout.inner_text() == ""


def get_colours(locator, css_property):
    """Return the sRGB values of `css_property`, from 0 to 1, of shape (elements, 3)."""
    script = """(elements, property) => elements.map((element) => {
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        context.fillStyle = getComputedStyle(element)[property];
        context.fillRect(0, 0, 1, 1);
        return [...context.getImageData(0, 0, 1, 1).data.slice(0, 3)];
    })"""
    return np.array(locator.evaluate_all(script, css_property)) / 255


def compute_contrast(colours, background):
    """Return the contrast ratios of WCAG 2."""

    def compute_luminance(rgb):
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722]

    ratios = (compute_luminance(colours) + 0.05) / (compute_luminance(background) + 0.05)
    return np.maximum(ratios, 1 / ratios)


def test_dark_theme_has_contrast_and_print_stays_light(open_page):
    page = expand_page(open_page("s/report.html"))
    page.emulate_media(color_scheme="dark")
    background = get_colours(page.locator("body"), "backgroundColor")
    assert background.max() < 0.2
    for selector, css_property in [
        ("#case1-curves text", "fill"),
        ("#case1-curves .axis", "stroke"),
        ("p, a, th, figcaption", "color"),
    ]:
        assert compute_contrast(get_colours(page.locator(selector), css_property), background).min() > 4.5
    picture = Image.open(io.BytesIO(page.locator(".picture img").last.screenshot()))
    assert np.median(picture.convert("L")) / 255 == pytest.approx(background.mean(), abs=0.02)

    series = page.locator(".series")
    series.evaluate_all(
        "(groups, colours) => colours.forEach((colour, i) => groups[i].style.setProperty('--series', colour))",
        COLOURS,
    )
    palette = get_colours(series, "color")[: len(COLOURS)]
    assert compute_contrast(palette, background).min() > 3
    assert min(np.linalg.norm(first - second) for first, second in combinations(palette, 2)) > 0.1

    page.emulate_media(media="print")
    assert get_colours(page.locator("body"), "backgroundColor").min() == 1
    assert get_colours(series, "color")[0] * 255 == pytest.approx(list(bytes.fromhex(COLOURS[0][1:])))

    page = open_page("report.html")
    page.emulate_media(color_scheme="dark")
    cells = page.locator(".verdicts td[class]")
    assert compute_contrast(get_colours(cells, "color"), get_colours(cells, "backgroundColor")).min() > 4.5


def test_page_with_diverged_seeds_names_them_and_draws_finite_paths(open_page):
    page = expand_page(open_page("unstable/report.html", PHONE_WIDTH))
    expect(page.locator("ul.warning").first).to_contain_text("PSGD diverged on 2 of 2 seeds")
    figure = page.locator("#case1-curves")
    expect(figure.get_by_role("button", name="PSGD")).to_contain_text("diverged")
    expect(page.locator("tr", has_text="PSGD").first).to_contain_text("diverged")
    drawings = page.locator(".drawing").evaluate_all(
        "drawings => drawings.map(drawing => drawing.innerHTML).join()"
    )
    assert not re.search("NaN|Infinity", drawings)
    assert not re.search(r"\b(nan|inf)\b", page.inner_text("body"), re.IGNORECASE)
    panel = figure.locator(".panel").last
    panel.locator("> svg").press("End")
    assert re.search(r"Their method [\d.]+ at \d+", panel.get_by_role("status").inner_text())


def test_choice_at_an_edge_is_stated_on_the_page_and_in_enlarged_figures(open_page):
    page = expand_page(open_page("unstable/report.html"))
    expect(page.locator("ul.warning").first).to_contain_text(re.compile("Their method.* edge of the grid"))
    expect(page.locator("tr:has(td.edge)")).to_contain_text(re.compile(r"step 0\.004.*0\.001 to 0\.004"))
    for figure in page.locator("#case1-curves"), page.locator("details figure.picture"):
        figure.get_by_role("button", name="Enlarge").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("Another toy.")
        expect(dialog).to_contain_text(re.compile("Their method.* edge"))
        dialog.get_by_role("button", name="Close").click()
        page.locator("dialog").wait_for(state="detached")


def test_page_describes_the_setup_with_consistent_line_styles(open_page, results_directory):
    page = expand_page(open_page("s/report.html"))
    text = page.inner_text("body")
    network = dl.Network(dl.named_graph("erdos_renyi", 6))
    assert f"6 nodes and {len(network.graph.edges)} edges" in text
    assert f"spectral gap is {1 - network.eta:.3g}" in text
    chosen_step = dl.load_results(results_directory / "s").record["runs"][0]["chosen"]["step"]
    for expected_text in (
        f"D-GET: step {chosen_step}",
        "(server)",
        "results by nodes",
        "results by local steps",
        "Loss at x̄ against rounds",
        "the fastest is",
    ):
        assert expected_text in text
    styles_by_label = {}
    for script in page.locator("figure script").all_text_contents():
        for series in (series for panel in json.loads(script)["panels"] for series in panel["series"]):
            styles_by_label.setdefault(series["label"], set()).add((series["colour"], series["marker"]))
    assert all(len(styles) == 1 for styles in styles_by_label.values())
    assert [next(iter(styles_by_label[name]))[0] for name in ("D-GET", "Their method")] == [
        "#c1272d",
        "#008080",
    ]


def test_speedup_is_the_ratio_of_median_times(results_directory):
    points = pd.read_csv(results_directory / "s/figures/_sweep.1.csv")
    costs = dl.load_results(results_directory / "s").costs
    times = costs.query("cost == 'seconds' and method == 'NEXT'")["median"].to_numpy()
    assert points.query("quantity == 'speed_up' and method == 'NEXT'").drawn.tolist() == pytest.approx(
        times[0] / times
    )


def test_archive_is_redrawn_and_rerun_with_identical_results(results_directory, tmp_path, monkeypatch):
    def run_cli(*arguments, directory=tmp_path):
        command = [
            sys.executable,
            "-c",
            "from dgetlab.pipeline.cli import main; main()",
            *map(str, arguments),
        ]
        return subprocess.run(command, cwd=directory, capture_output=True, text=True)

    assert (
        run_cli("pack", "results/s", "-o", tmp_path / "s.zip", directory=results_directory.parent).returncode
        == 0
    )
    assert run_cli("redraw", "s.zip").stdout == "Open s_redrawn/report.html\n"
    for name in ("settings.tex", "cost_to_target.csv", "figures/synthetic_logistic_erdos_renyi_4_nodes.png"):
        assert (tmp_path / "s_redrawn" / name).read_bytes() == (results_directory / "s" / name).read_bytes()
    with zipfile.ZipFile(tmp_path / "s.zip") as archive:
        assert {"mine.py", "helper.py", "requirements.txt", "dgetlab/src/dgetlab/methods/dget.py"} < set(
            archive.namelist()
        )
        archive.extractall(tmp_path / "unpacked")
    assert (
        yaml.safe_load((tmp_path / "unpacked/study.yaml").read_bytes())["claims"][0]["text"] == "It is quick"
    )
    run_snakemake(tmp_path / "unpacked", "results/s/traces.parquet", config="study.yaml")
    assert dl.load_results(tmp_path / "unpacked/results/s").traces.equals(
        dl.load_results(results_directory / "s").traces
    )
    monkeypatch.chdir(tmp_path / "unpacked")
    with pytest.raises(dl.InputError, match="exists, so nothing was written"):
        dl.pack("results/s", tmp_path / "s.zip")
    (tmp_path / "unpacked/helper.py").write_text("CHANGED = 1")
    with pytest.raises(dl.InputError, match=r"helper\.py has changed"):
        dl.pack("results/s")
