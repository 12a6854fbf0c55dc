"""Follow each verdict's link on a claims page, and compare what it leads to with the table of verdicts."""

import json
import re

import numpy as np
import pytest
from bs4 import BeautifulSoup

SI_FACTORS = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def parse_page(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def get_table_rows(table):
    return [[cell.get_text() for cell in row.select("th, td")] for row in table.select("tbody tr")]


def parse_cost(text):
    number = text.removeprefix("≥\u00a0").replace("∞", "inf")
    return float(number.rstrip("kMGT")) * SI_FACTORS.get(number[-1], 1)


def check_verdict_links(path, verdicts):
    """Check the evidence for each row of `verdicts`, and return its element. Methods must be shown by their labels."""
    cells = {cell["id"]: cell for cell in parse_page(path).select("table.verdicts:not(.summary) td:has(a)")}
    assert len(cells) == len(verdicts)
    evidence = {article["id"]: article for article in parse_page(path.with_name("evidence.html"))("article")}
    articles = []
    for number, row in enumerate(verdicts.itertuples(), start=1):
        cell = cells[f"verdict{number}"]
        file_name, anchor = cell.a["href"].split("#")
        assert file_name == "evidence.html"
        article = evidence[anchor]
        assert article.select_one("a.back")["href"] == f"{path.name}#{cell['id']}"
        verdict_text, _, details = cell.get_text().partition(": ")
        assert verdict_text.lower() == row.verdict
        assert f"{verdict_text}: “{row.claim}”" in article.get_text()
        assert f"{row.subject} ÷ {row.baseline} is {details.split('; ')[0]}, " in article.get_text()
        target_text = article.get_text().split("The target for ")[1].split(" is ")[1].split(". ")[0]
        assert float(target_text) == pytest.approx(row.target)
        assert target_text in [label.get_text() for label in cell.parent("td")]
        _check_costs(article, details, row)
        _check_chart(article.find_parent("section"), row)
        articles.append(article)
    return articles


def _check_costs(article, cell_details, row):
    table_rows = get_table_rows(article)
    assert f"{table_rows[0][1]} against {table_rows[1][1]}" in cell_details
    for role, (method, cost, reached, missed) in zip(("subject", "baseline"), table_rows, strict=True):
        missed_seeds = getattr(row, f"{role}_missed_seeds").split()
        assert method == getattr(row, role)
        assert parse_cost(cost) == pytest.approx(getattr(row, f"{role}_cost_lower_bound"), rel=0.005)
        assert cost.startswith(("≥", "∞")) == np.isnan(getattr(row, f"{role}_cost"))
        assert reached == f"{row.seeds - len(missed_seeds)}/{row.seeds}"
        assert re.findall(r"\d+|none", missed) == (missed_seeds or ["none"])


def _check_chart(section, row):
    (panel,) = json.loads(section.select_one("figure.chart script").string)["panels"]
    *curves, target_line = panel["series"]
    assert {row.subject, row.baseline} <= {curve["label"].split(" (")[0] for curve in curves}
    assert list(map(float, target_line["y"].split())) == pytest.approx([row.target] * 2)
    if limits := panel["y"]["limits"]:
        low, high = map(float, limits.split())
        assert low < row.target < high
