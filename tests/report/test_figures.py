"""Figures and LaTeX tables: what they show, and that they replace only their own files."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from helpers import ROOT, by_name, make_frame
from matplotlib.figure import Figure

import harness
from harness.formats.results import read_results
from harness.report import figure_drawing, figures, latex, leaderboard_charts
from harness.report.charts import Axis, Chart, Series
from harness.report.front import overall_ranking
from harness.report.site import Site

OLD = read_results(ROOT / "tests" / "formats" / "results-1-full.json")
ODD_NAMES = ["_a$x^2$", r"50% & #1 \b{c}~", "[x]--<y>|'z'", "*" + "long_name." * 8]
STRATEGIES = ["baseline-lr", "undersample-lr"]


def renamed(names):
    pairs = zip(OLD.passed, names, strict=False)
    return replace(OLD, strategies=[replace(each, name=name) for each, name in pairs])


def new_axes():
    return Figure().add_subplot()


def drawn(ax, label):
    return [line.get_xydata().tolist() for line in ax.lines if line.get_label() == label]


@pytest.fixture(scope="module")
def run():
    extras = {"explain": True, "learning_curves": True, "no_cache": True, "quiet": True}
    return harness.evaluate(make_frame(), strategies=STRATEGIES, folds=2, jobs=1, **extras)


@pytest.fixture
def one_chart(monkeypatch):
    """A site whose only figure is the ranking, as each takes a while to draw."""
    Path("leaderboard/data").mkdir(parents=True)
    Path("leaderboard/data/results.json").write_text(OLD.to_text())
    only = {"ranking": {"": leaderboard_charts.ranking(OLD)}}
    monkeypatch.setattr(figures, "leaderboard_figures", lambda *_: only)
    return lambda: figures.write_figures(Site("leaderboard"), Path("out"), "svg")


def test_the_points_in_a_figure_are_those_of_results_json(run):
    saved = by_name(json.loads(run.write_site("site").with_name("results.json").read_text()))
    axes = {kind: run.plot(kind, new_axes()) for kind in ("roc", "precision_recall", "calibration")}
    for name, strategy in saved.items():
        assert drawn(axes["roc"], name) == [strategy["curves"]["roc"]]
        assert drawn(axes["precision_recall"], name) == [strategy["curves"]["precision_recall"]]
        assert drawn(axes["calibration"], name)[0] == strategy["calibration"]["points"]
        learning = drawn(run.plot(f"learning_curve/{name}", new_axes()), "validation")[0]
        assert learning == [[p["rows"], p["validation"][0]] for p in strategy["curves"]["learning"]]
        cells = run.plot(f"confusion_matrix/{name}", new_axes()).texts
        counts = [strategy["confusion"][part] for part in ("tp", "fn", "fp", "tn")]
        assert [int(cell.get_text().split()[0]) for cell in cells] == counts
        importance = run.plot(f"importance/{name}", new_axes())
        assert list(importance.lines[-1].get_xdata()) == [
            i["drop"] for i in strategy["importances"]
        ]

    ax = run.plot("ranking", new_axes())
    names = {tick.get_position()[1]: tick.get_text() for tick in ax.get_yticklabels()}
    dots = {names[y]: x for line in ax.lines for x, y in line.get_xydata()}
    bars = {
        names[s[0, 1]]: s[:, 0].tolist() for each in ax.collections for s in each.get_segments()
    }
    assert dots == {name: each["metrics"]["average_precision"] for name, each in saved.items()}
    assert bars == {name: each["intervals"]["average_precision"] for name, each in saved.items()}
    for each in (ax, *axes.values()):
        assert all([each.get_xlabel(), each.get_ylabel(), each.get_title(), each.get_legend()])


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("rock", "Did you mean roc"),
        ("roc/baseline", "Did you mean baseline-lr"),
        ("training_loss", "needs a model that records its loss"),
    ],
)
def test_a_chart_that_does_not_exist_is_a_clear_error(run, kind, message):
    with pytest.raises(harness.UsageError, match=message):
        run.plot(kind)


def test_names_stay_text_and_the_users_settings_stay_as_they_are():
    results = renamed(ODD_NAMES[:3])
    with mpl.rc_context({"text.usetex": True, "pdf.fonttype": 3}):
        before = dict(dict.items(mpl.rcParams))
        for chart in leaderboard_charts.roc(results.passed), leaderboard_charts.ranking(results):
            svg = ElementTree.fromstring(figure_drawing.as_file(chart, "svg"))
            assert set(ODD_NAMES[:3]) <= {each.text for each in svg.findall(".//{*}text")}
        pdf = figure_drawing.as_file(chart, "pdf")
        assert dict(dict.items(mpl.rcParams)) == before
    assert b"/FontFile2" in pdf
    assert not re.search(rb"/Subtype\s*/(Type3|Image)", pdf)


def test_long_names_of_many_strategies_neither_overlap_nor_leave_the_figure():
    names = [f"{number}-" + "a-long-name-" * (number % 8) for number in range(45)]
    rows = [replace(OLD.passed[0], name=name, rank=n) for n, name in enumerate(names, 1)]
    figure = Figure()
    chart = leaderboard_charts.ranking(replace(OLD, strategies=rows))
    labels = figure_drawing._draw_alone(chart, figure).get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert ["".join(label.get_text().split()) for label in labels] == names
    assert all(box.count_overlaps(boxes) == 1 and box.x0 > 0 for box in boxes)


def test_the_numbers_of_the_time_chart_do_not_hide_each_other():
    first, rows = OLD.passed[0], []
    for rank, seconds in enumerate([9, 1.03, 1.02, 1.01, 1, 0.1], 10):
        metrics = first.metrics | {"average_precision": 0.9 - rank / 1000}
        rows.append(replace(first, name=f"s{rank}", rank=rank, seconds=seconds, metrics=metrics))
    chart = leaderboard_charts.score_against_time(replace(OLD, strategies=rows))
    numbers = figure_drawing._draw_alone(chart, Figure()).texts
    assert [each.get_text() for each in numbers] == [str(each.rank) for each in rows]
    assert list(chart.legend) == [f"{each.rank}: {each.name}" for each in rows]
    boxes = [each.get_window_extent() for each in numbers]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("axis", [Axis("", 15_000, 310_000), Axis("", 0.035, 0.66, log=True)])
def test_a_narrow_axis_has_two_ticks_to_give_its_scale(axis):
    assert len(axis.ticks(max_chars=10)) == 2


def test_a_script_that_no_font_has_is_reported():
    chart = leaderboard_charts.roc(renamed(["Ωмега", "x\U0003134a"]).passed)
    with pytest.warns(UserWarning, match="No installed font has \U0003134a "):
        figure_drawing.plot(chart, new_axes())


def test_latex_escapes():
    assert latex.escape("a_b $5 & 10% #1 {x}") == r"a\_b \$5 \& 10\% \#1 \{x\}"
    assert latex.escape("\\input ~^\n--") == (
        r"\textbackslash{}input \textasciitilde{}\textasciicircum{} -{}-"
    )
    assert latex.needs_unicode(latex.ranking_table(renamed(["模型"])))
    assert not latex.needs_unicode(latex.ranking_table(renamed(["modèle"])))


def test_the_tables_are_well_formed_and_compile_where_latex_is_installed():
    results = renamed(ODD_NAMES)
    boards = {
        name: replace(results, dataset=replace(OLD.dataset, sha256=name, source_id=name))
        for name in ODD_NAMES
    }
    tables = [latex.ranking_table(results), latex.datasets_table(overall_ranking(boards))]
    for source in tables:
        code = re.sub(r"(?m)\\[\\&%${}#_]|%.*$", lambda m: "\0" * (m[0] == r"\\"), source)
        assert not re.search("[#_]", code)
        tabulars = re.findall(r"(?s)\\begin\{tabular\}\{(\w+)\}(.*?)\\bottomrule", code)
        assert tabulars
        for alignment, body in tabulars:
            for row in body.split("\0")[:-1]:
                spans = [int(n) - 1 for n in re.findall(r"multicolumn\{(\d+)", row)]
                assert row.count("&") + 1 + sum(spans) == len(alignment)
                assert (row.count("{"), row.count("$") % 2) == (row.count("}"), 0)
    if not shutil.which("pdflatex"):  # CI has none
        return
    head = r"\documentclass{article}\usepackage[margin=1in]{geometry}\begin{document}"
    Path("paper.tex").write_text("\n\n".join([head, *tables, r"\end{document}"]))
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=100)
    assert done.returncode == 0, done.stdout
    assert "Overfull" not in done.stdout


def test_figures_replaces_only_what_it_wrote_and_is_unchanged(one_chart):
    Path("out/data").mkdir(parents=True)
    Path("out/data/ranking.svg").write_text("mine")
    with pytest.raises(harness.UsageError, match=r"ranking\.svg was not written by"):
        one_chart()
    assert [path.read_text() for path in Path("out").rglob("*.*")] == ["mine"]
    Path("out/data/ranking.svg").unlink()
    first = {path: path.read_bytes() for path in one_chart()[0]}
    assert {path: path.read_bytes() for path in one_chart()[0]} == first
    table = Path("out/data/ranking.tex")
    table.write_text(edited := table.read_text().replace("Strategy", "Method"))
    with pytest.raises(harness.UsageError, match="has been edited"):
        one_chart()
    assert table.read_text() == edited


def test_a_stored_chart_holds_only_what_the_page_draws():
    secret = 1234.56789
    chart = Chart("a", Axis.around("a", [0, secret]), Axis(), [Series("dots", [[(secret, 0.5)]])])
    shown = chart.as_shown()
    assert "1234" not in repr(shown)
    assert shown.svg_path(shown.series[0]) == chart.svg_path(chart.series[0])
    for ticks, original in zip(shown.ticks, (chart.x.ticks(), chart.y.ticks()), strict=True):
        assert [text for _, text in ticks] == [text for _, text in original]
        assert np.allclose([at for at, _ in ticks], [at for at, _ in original], atol=1e-3)


def test_the_command_draws_the_leaderboard_and_the_explore_page_with_no_data(project):
    make_frame()[["a", "Class"]].to_csv(project.path / "data.csv", index=False)
    assert "nothing to draw" in project.cli("figures", code=4)
    project.run("baseline-lr", "--folds=2", "-j1", "--out=site")
    project.plugin("odd", "class Broken(Strategy):\n    model = LogisticRegression(C=-1)")
    project.run("explore", "baseline-lr", "broken", "-j1", "--out=site")
    assert "broken is not drawn" in (project.path / "site/data/explore.html").read_text("utf-8")
    (project.path / "data.csv").unlink()
    project.cli("figures", "--out", "site", "-o", "paper", "--format", "svg")
    folder = project.path / "paper" / "data"
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} >= {
        *("ranking.svg", "ranking.tex", "ranking.csv", "roc.svg", "precision_recall.svg"),
        *("calibration.svg", "confusion_matrix/baseline-lr.svg", "explore/distributions/a.svg"),
        *("explore/correlations/Original rows.svg", "explore/decision_regions/baseline-lr.svg"),
    }
    assert (folder / "ranking.csv").read_text() == (
        project.path / "site/data/results.csv"
    ).read_text()
