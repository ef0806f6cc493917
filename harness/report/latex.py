"""Tables as LaTeX for a paper. They need no package, and use booktabs if it is loaded."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from harness.formats.results import GENERATOR, Results
from harness.report.formatting import MINUS, NO_VALUE, printable, score
from harness.report.front import OverallRanking
from harness.score.metrics import shown_metrics

ESCAPES = {
    **{each: f"\\{each}" for each in "#$%&_{}"},
    # At the start of a row, these would be read as arguments of the line break before it.
    **{each: f"{{{each}}}" for each in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    MINUS: "$-$",
    NO_VALUE: r"\textendash{}",
}
RULES = "".join(rf"\providecommand{{\{at}rule}}{{\hline}}" for at in ("top", "mid", "bottom"))
LINE_EMS, CHAR_EMS = 55, 0.48  # the widths of a page with one-inch margins, and of a character
NAME_CHARS, HEADING_CHARS = 22, 12  # the lengths at which a row's name and a heading wrap


def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    plain = unicodedata.normalize("NFC", " ".join(printable(text).split()))
    escaped = "".join(ESCAPES.get(each, each) for each in plain)
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # two would join into another character


def needs_unicode(source: str) -> bool:
    """Whether it has characters, outside its comments, beyond the Latin ones of pdfLaTeX."""
    return bool(re.search(r"(?m)^(?!%).*[^\x00-\xff]", source))


def _wrapped(text: str, chars: int, heading: bool = False) -> str:
    """Escaped text, in a box that wraps it if it is longer than `chars`."""
    if len(text) <= chars:
        return escape(text)
    words = [re.findall(rf"[^_./-]{{1,{chars}}}[_./-]?|.", word) for word in text.split()]
    body = " ".join(r"\allowbreak{}".join(map(escape, pieces)) for pieces in words)
    place, side = ("b", "left") if heading else ("t", "right")
    return rf"\parbox[{place}]{{{(chars + 1) * CHAR_EMS:.1f}em}}{{\ragged{side} {body}\strut}}"


def _bold(cell: str, best: bool) -> str:
    return rf"\textbf{{{cell}}}" if best else cell


def _tabular(alignment: str, *groups: Sequence[Sequence[str]]) -> str:
    """Groups of rows, with a rule between them."""
    body = "\\midrule\n".join("".join(" & ".join(row) + " \\\\\n" for row in g) for g in groups)
    return f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n"


def _source(comments: Sequence[str], tabulars: Sequence[str]) -> str:
    head = "".join(f"% {' '.join(printable(text).split())}\n" for text in comments)
    body = "\\par\\medskip\\noindent\n".join(tabulars)
    size = r"\footnotesize\setlength{\tabcolsep}{4pt}\noindent"
    return f"% Written by {GENERATOR}.\n{head}{{{RULES}{size}\n{body}}}\n"


def ranking_table(results: Results) -> str:
    """The ranking, with the confidence interval of the metric that ranks and the best in bold."""
    first = results.run.rank_by
    metrics = {first: results.run.metrics[first], **shown_metrics(results)}
    best = {
        name: (max if metric.higher_is_better else min)(
            (each.metrics[name] for each in results.passed), default=None
        )
        for name, metric in metrics.items()
    }
    titles = [_wrapped(metric.title, HEADING_CHARS - 2, True) for metric in metrics.values()]
    rows = []
    for each in results.passed:
        values = {name: each.metrics[name] for name in metrics}
        lead, *rest = (_bold(escape(score(v)), v == best[name]) for name, v in values.items())
        interval = escape(" to ".join(map(score, each.intervals[first])))
        name = _wrapped(each.name, NAME_CHARS) + r"$^\dagger$" * each.undecided
        rows.append([str(each.rank), name, lead, interval, *rest])
    rows += [
        [
            "",
            _wrapped(s.name, NAME_CHARS),
            rf"\multicolumn{{{len(metrics) + 1}}}{{l}}{{{s.status}}}",
        ]
        for s in results.strategies
        if s.rank is None
    ]
    if any(each.undecided for each in results.passed):
        text = r"$^\dagger$ Not shown to be behind the leader."
        rows.append([rf"\multicolumn{{{len(metrics) + 3}}}{{l}}{{{text}}}"])
    heading = [r"\#", "Strategy", titles[0], r"95\% CI", *titles[1:]]
    comment = f"{results.dataset.name}, ranked by {metrics[first].words}. The best is in bold."
    return _source([comment], [_tabular("rl" + "r" * (len(metrics) + 1), [heading], rows)])


def datasets_table(overall: OverallRanking, notes: Sequence[str] = ()) -> str:
    """Data sets by strategies, in as many parts as it takes for each to fit across a page."""
    tabulars = []
    for names in _parts(overall):
        heading = ["Data set", *(_wrapped(name, HEADING_CHARS, True) for name in names)]
        rows = [
            [_wrapped(dataset, NAME_CHARS)]
            + [_bold(escape(score(row[name])), name in overall.best(dataset)) for name in names]
            for dataset, row in overall.scores.items()
        ]
        ranks, records = dict(overall.mean_ranks.ranks), list(map(overall.records.get, names))
        summary = [
            ["Mean rank", *(_bold(f"{ranks[n]:.2f}", n in overall.winners) for n in names)],
            ["Wins/ties/losses", *(each.text if each else "--" for each in records)],
            [
                "Control",
                *(_wrapped(r.control, HEADING_CHARS, True) if r else "--" for r in records),
            ],
        ]
        tabulars.append(_tabular("l" + "r" * len(names), [heading], rows, summary))
    comment = f"{overall.metric.title} on each data set. The best is in bold."
    return _source([comment, overall.test, *overall.remarks, *notes], tabulars)


def _parts(overall: OverallRanking) -> Iterator[list[str]]:
    first = min(NAME_CHARS, max(len("Wins/ties/losses"), *map(len, overall.scores)))
    names = [name for name, _ in overall.mean_ranks.ranks]
    room = LINE_EMS - (first + 1) * CHAR_EMS - 1  # a column's padding is about 1 em
    size = int(room / ((HEADING_CHARS + 1) * CHAR_EMS + 1))
    return (names[start : start + size] for start in range(0, len(names), size))
