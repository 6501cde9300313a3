import os
import pickle
import re
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import mitables as mt
from mitables.escaping import latex, markdown
from mitables.reports.conclusions import conclusion
from tests.gallery import HOSTILE, results
from tests.helpers import as_cases

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SUFFIXES = [".html", ".md", ".tex"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def written(tmp_path, suffix, *items, **options):
    return mt.report(*items, path=tmp_path / f"report{suffix}", **options).read_text("utf-8")


def test_every_result_says_how_it_was_made(tmp_path):
    everything = list(results().values())
    texts = Page(written(tmp_path, ".html", *everything, plots=False)).texts
    assert texts.count("Call") == texts.count("Seed") == len(everything)
    assert texts.count("Cases used") == texts.count("Cases dropped") == len(everything) - 1  # power
    assert f"mitables {mt.__version__}, Python" in "".join(texts)


def test_a_report_gives_the_call_seed_cases_and_conclusion(tmp_path, ucb):
    cases = as_cases(ucb)
    cases.loc[:6, "Dept"] = np.nan
    test = pickle.loads(pickle.dumps(mt.mi_test("Admit ~ Gender | Dept", cases, seed=7)))
    html = written(tmp_path, ".html", test)
    texts = Page(html).texts
    assert [texts[texts.index(name) + 1] for name in ("Call", "Seed", "Cases used")] == [
        "mt.mi_test('Admit ~ Gender | Dept', data, seed=7)",
        "7",
        "4,519",
    ]
    assert "7, for missing values in Dept" in texts
    assert "the data reject the hypothesis that Admit is independent of Gender given Dept" in html
    assert re.findall(r'(?:src|href)="(.{14})', html) == ["data:image/png"]
    assert list(tmp_path.iterdir()) == [tmp_path / "report.html"]


def test_recorded_calls_make_the_same_results_again(titanic):
    table = mt.xtabs("~ .", titanic).slice(Age="Adult").margin("Class", "Sex", "Survived")
    selection = mt.mi_select("Survived ~ .", table, method=mt.SPFS(k_stale=1), seed=3)
    fit = mt.loglin("~ .", table).update(". ~ . + Class:Sex").step("bic")
    for result in (table, selection, selection.fit(), selection.bins, fit):
        again = eval(result._record.call, {"mt": mt, "data": titanic})
        assert repr(again.summary()) == repr(result.summary())
    assert selection.identity()._record.seed == 3


@pytest.mark.parametrize("suffix", SUFFIXES[:2])
def test_names_and_levels_stay_text(tmp_path, suffix):
    items = results()["hostile_fit"], pd.DataFrame({HOSTILE[0]: HOSTILE}), HOSTILE[0]
    text = written(tmp_path, suffix, *items, title=HOSTILE[0], plots=False)
    page = Page(MARKDOWN.render(text) if suffix == ".md" else text)
    assert set(HOSTILE) <= set(page.texts)
    assert not {"script", "b", "em", "code"} & set(page.tags)


@given(st.text("\\`*_[]()<>|$~#&!-+=:.1a ", min_size=1).map(str.strip).filter(bool))
@example("1. a")
@example("- a")
@example("a_b_c __a__")
def test_any_text_survives_markdown(text):
    page = Page(MARKDOWN.render(markdown(text)))
    assert (page.tags, page.texts[0]) == (["p"], text)


def test_latex_is_escaped():
    assert latex(r"$5_a & 9% #\x|") == r"\$5\_a \& 9\% \#\textbackslash{}x\textbar{}"
    assert latex("[G² <1e-16--") == r"{[}G\ensuremath{^2} \textless{}1e-16-{}-"
    assert "U+4E2D" in latex("中")
    table = results()["hostile_logit"].summary().tables[0]
    rows = [line for line in table.to_latex().splitlines() if line.endswith(r"\\")][1:]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {len(table.numeric) - 1}


def test_a_tall_table_is_parted_between_pages():
    table = results()["ten_cubed"].summary().tables[0]
    first, last = table.pages()
    assert first.rows + last.rows == table.rows
    assert (first.footnote, last.footnote) == ("", table.footnote)


def test_summaries_have_every_form_and_one_look():
    for result in results().values():
        summary = result.summary()
        count = len(summary.tables)
        assert Page(MARKDOWN.render(summary.to_markdown())).tags.count("table") == count
        assert summary.to_latex().count(r"\begin{tabular}") == count
        assert all(len(table.rows) <= 64 for table in summary.tables)
        assert not re.search(r"\bnan\b|\de-(1[7-9]|[2-9]\d)", repr(summary)), summary


def test_proportions_are_not_called_cases(titanic):
    shares = mt.xtabs("~ Class + Survived", titanic).proportions("Class")
    assert "proportions of 2,201 cases" in repr(shares)
    assert "proportions of 2,201 cases" in str(shares)


def test_another_process_writes_the_same_bytes(tmp_path):
    items = [results()[name] for name in ("two_step", "hostile_logit")]
    script = (
        "import pickle, sys, mitables; items = pickle.load(sys.stdin.buffer)\n"
        "for path in sys.argv[1:]: mitables.report(*items, path=path)"
    )
    theirs = [tmp_path / f"other{suffix}" for suffix in SUFFIXES]
    subprocess.run([sys.executable, "-c", script, *theirs], input=pickle.dumps(items), check=True)
    for other in theirs:
        assert written(tmp_path, other.suffix, *items) == other.read_text("utf-8")
    assert len(list(tmp_path.glob("mitables-figures/*"))) == 4


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_leaves_the_earlier_report_whole(tmp_path, monkeypatch, suffix):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def full_disk(_):
        raise OSError("No space left on device")

    written(tmp_path, suffix, results()["selection"])
    before = files()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        written(tmp_path, suffix, results()["identity"])
    assert files() == before


def test_a_figure_that_is_too_large_is_left_out(tmp_path):
    html = written(tmp_path, ".html", mt.Table(np.ones((200, 200), int)))
    assert "A figure is left out" in html
    assert "<img" not in html


def test_figures_and_frames_are_taken(tmp_path):
    fit = results()["loglinear"]
    tags = Page(written(tmp_path, ".html", fit.plot("graph"), fit.fitted, fit.tidy())).tags
    assert (tags.count("img"), tags.count("table")) == (1, 2)


@pytest.mark.parametrize(
    ("items", "name", "message"),
    [
        (["text"], "report.docx", "must end in"),
        (["text"], "absent/report.md", "does not exist"),
        ([], "report.md", "nothing to report"),
        ([["text"]], "report.md", "Unpack it"),
    ],
)
def test_bad_input_is_refused(tmp_path, items, name, message):
    with pytest.raises(mt.MitablesError, match=message):
        mt.report(*items, path=tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    table = mt.Table([1, 2])
    for action in (table.plot, lambda: mt.report(table, path=tmp_path / "report.html")):
        with pytest.raises(mt.MitablesError, match=r"mitables\[plot\]"):
            action()


def test_sections_tables_and_figures_are_told_apart(tmp_path, ucb):
    fits = [mt.loglin(f, ucb) for f in ("~ .", "~ .^2")]
    part = mt.loglin("~ .", ucb[ucb["Dept"] != "A"])
    tests = [mt.mi_test(f, ucb) for f in ("Admit ~ Gender", "Admit ~ Dept", "Admit ~ Dept")]
    items = [*fits, part, *tests, mt.anova(*fits), {"My own": ucb}]
    html = written(tmp_path, ".html", *items, plots=False)
    headings = re.findall("<h2>(.*)</h2>", html)
    assert len(set(headings)) == len(items)
    assert headings[0] == "Loglinear model: ~ Admit + Gender + Dept (4,526 cases)"
    assert headings[-2].startswith("Analysis of deviance, from ~ Admit + Gender + Dept to")
    numbers = re.findall(r"<caption>Table (\d+)\. \w", html)
    assert numbers == [str(n + 1) for n in range(html.count("<table>"))]
    assert "<figcaption>Figure 1. " in written(tmp_path, ".html", tests[0])


def test_a_table_of_changes_is_still_a_frame(tmp_path):
    table = pickle.loads(pickle.dumps(results()["drop1"]))
    assert table._record.call == "mt.logit('Admit ~ Gender + Dept', data).drop1()"
    assert len(table.plot.barh(x="term", y="deviance").patches) == 2
    assert "Gender" in Page(written(tmp_path, ".html", table.set_index("term"))).texts
    assert results()["anova"]._record.seed == 0


def test_a_selection_states_its_error_rate_or_its_nearest_miss(titanic, ucb):
    assert "any false feature is held to 0.05" in conclusion(mt.mi_select("Survived ~ .", titanic))
    by_share = mt.mi_select("Survived ~ .", titanic, error="fdr", alpha=0.2)
    assert "share of false features is held to 0.2" in conclusion(by_share)
    empty = mt.mi_select("Admit ~ Gender | Dept", ucb, alpha=1e-9)
    assert "strongest candidate was Gender" in conclusion(empty)
