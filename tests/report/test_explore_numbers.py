"""Every number that `explore` publishes, recomputed with pandas, SciPy and scikit-learn.

Each check strikes out the numbers that it has recomputed, in explore.html and in explore.json. At
the end no digit may be left, so a new number fails the test until it is recomputed here too.
"""

import json
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame, new_project
from imblearn.under_sampling import RandomUnderSampler
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.preprocessing import scale

from harness.arrays import stratified_sample

ROWS, POSITIVES, EMBEDDED, SEED = 3000, 300, 20, 3  # conftest.py sets the third
NUMBER = re.compile(r"[-\N{MINUS SIGN}+]?(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)%?")
PLUGIN = """
class Thin(Strategy):
    sampler = RandomUnderSampler(random_state=1)
    model = LogisticRegression()
"""


def loans():
    """Missing values that tell of the target, levels of every size, zoned dates, and free text."""
    frame, random = make_frame(ROWS, POSITIVES), np.random.default_rng(5)
    y = frame.pop("Class")

    def blanked(values, share):
        return pd.Series(values).mask(random.random(ROWS) < share)

    hours = 24 * random.integers(0, 300, ROWS) + np.where(y, 3, random.integers(0, 24, ROWS))
    when = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(hours, "h")
    jobs = np.where(random.random(ROWS) < 0.2 + 0.6 * y, "sales", "office")
    jobs = blanked(jobs, 0.9 - 0.5 * y)
    jobs[:39] = ["twenty"] * 20 + ["nineteen"] * 19
    vocabulary = ["secret" + first + second for first in "bcdfghklm" for second in "aeiou"]
    words = [" ".join(random.choice(vocabulary, n)) for n in random.integers(6, 12, ROWS) + y * 5]
    return pd.DataFrame({
        "debt": blanked(frame.a * 20_000 + 70_000, 0.1),
        "value": blanked(frame.b * 9000 + 100_000, 0.02 + 0.7 * y),
        "twin": frame.b + frame.c / 2,
        "job": jobs,
        "product": [vocabulary[n % 45][-2:] for n in random.geometric(0.1, ROWS)],
        "late": blanked(1.0 * (random.random(ROWS) < 0.1 + 0.5 * y), 0.3),
        "when": blanked(when.tz_convert("Asia/Tokyo"), 0.05),
        "note": blanked(words, 0.2),
        "Class": y,
    })  # fmt: skip


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.handle_endtag, self.handle_data = self.tree.end, self.tree.data

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))


def text_of(element):
    return "".join(element.itertext()).strip()


def assert_rounds(text, *values):
    """The text's numbers are these values, to the digits that it shows."""
    for shown, value in zip(NUMBER.findall(text), values, strict=True):
        digits = shown.replace(",", "").replace("\N{MINUS SIGN}", "-")
        if digits.endswith("%"):
            digits, value = digits[:-1], 100 * value
        slack = 0.5001 * 10.0 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value, abs=slack), text


def strike(element, *values):
    """Check the numbers of an element's text, and remove them."""
    assert_rounds(" ".join(element.itertext()), *values)
    for each in element.iter():
        each.text = NUMBER.sub("", each.text or "")
        each.tail = each.tail if each is element else NUMBER.sub("", each.tail or "")


def strike_text(element, text):
    assert text_of(element) == text
    element.text = ""


def strike_attribute(element, name, *values):
    assert_rounds(element.attrib.pop(name), *values)


@dataclass
class Drawing:
    """What a chart should show. Each series is a mark and its points, in the data's units."""

    x: tuple
    y: tuple
    series: list
    names: list = field(default_factory=list)  # of the rows, if the y axis has names
    caption: tuple = ()  # the numbers of its title and note
    tooltips: list = field(default_factory=list)

    def position(self, axis, values):
        low, high = getattr(self, axis)
        return 1000 * np.clip((np.asarray(values, float) - low) / (high - low), 0, 1)

    def assert_series(self, drawn):
        """Each point lies on the page's grid of thousandths, and none is missing or added."""
        assert [mark for mark, _ in drawn] == [mark for mark, _ in self.series]
        for (mark, shown), (_, points) in zip(drawn, self.series, strict=True):
            assert (len(shown) > 0) == (len(points) > 0), mark
            if len(points):
                x, y = np.transpose(points)
                wanted = np.column_stack([self.position("x", x), self.position("y", y)])
                distances = cdist(shown, wanted, "chebyshev")
                assert max(distances.min(0).max(), distances.min(1).max()) < 0.501, mark

    def assert_tick(self, axis, at, label):
        """A tick's label is the value at its place, which is in thousandths."""
        low, high = getattr(self, axis)
        value, slack = low + (high - low) * at / 1000, (high - low) * 0.000501
        if re.fullmatch(r"\d{4}-\d\d-\d\d", label):
            assert -slack <= value - pd.Timestamp(label).timestamp() < 86_400 + slack
        elif axis == "y":
            assert_rounds(label, value)  # the tallest bar's share
        else:
            number = float(
                label.replace(",", "").replace("\N{MINUS SIGN}", "-").replace("%", "e-2")
            )
            assert number == pytest.approx(value, abs=slack)

    def strike_from_page(self, figure, by_id):
        """`by_id` has the paths of earlier charts, which this one may repeat."""
        strike(figure.find("figcaption"), *self.caption)
        paths, drawn = figure.findall("div/svg/svg/*"), []
        grid = paths.pop(0).attrib.pop("d")
        for path in paths:
            if path.tag == "path":
                by_id[path.get("id")] = path.get("class").split()[0], path.attrib.pop("d")
            mark, d = by_id[path.get("id") if path.tag == "path" else path.get("href")[1:]]
            drawn.append(
                (mark, [(int(x), 1000 - int(y)) for x, y in re.findall(r"(\d+) (\d+)", d)])
            )
        self.assert_series(drawn)
        for title, tooltip in zip(figure.iter("title"), self.tooltips, strict=True):
            strike_text(title, tooltip)
        for name, wanted in zip(figure.findall("div/div/bdi"), self.names, strict=True):
            assert name.attrib.pop("title") == wanted
            strike_text(name, wanted)
        places = [0, 1000]
        for axis, group in zip("xy", figure.findall("div/svg/g"), strict=True):
            assert len(group) != 1
            for tick in group:
                places.append(at := 10 * float(tick.attrib.pop(axis)[:-1]))
                self.assert_tick(axis, at if axis == "x" else 1000 - at, tick.text)
                tick.text = ""
        assert all(min(abs(int(n) - at) for at in places) < 2 for n in re.findall(r"\d+", grid))

    def strike_from_json(self, chart):
        assert_rounds(f"{chart.pop('title')} {chart.pop('note', '')}", *self.caption)
        series = chart["series"]
        self.assert_series(
            [(s["mark"], [p for part in s.pop("parts") for p in part]) for s in series]
        )
        assert [each.pop("tooltip") for each in series if "tooltip" in each] == self.tooltips
        for axis in "xy":
            assert chart[axis].pop("high") == 1000
            ticks = chart[axis].pop("fixed_ticks")
            if chart[axis].pop("named", False):
                places = self.position("y", -np.arange(len(self.names)))
                assert ticks == [[round(at), n] for at, n in zip(places, self.names, strict=True)]
            else:
                for at, label in ticks:
                    self.assert_tick(axis, at, label)


def corners(left, bottom, right, top):
    return [(x, y) for x in (left, right) for y in (bottom, top)]


def around(*columns, tail=0.005):
    """The axis for some columns. Whole numbers have half a bar more at each end."""
    ends = pd.concat([column.quantile([tail, 1 - tail]) for column in columns])
    half = 0.5 * all(column.dropna().mod(1).eq(0).all() for column in columns)
    margin = half + 0.03 * (ends.max() - ends.min() + 2 * half)
    return ends.min() - margin, ends.max() + margin


def iqr_bounds(column):
    q1, q3 = column.quantile([0.25, 0.75])
    return q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)


def box_plot(column, x, y, half):
    q1, median, q3 = column.quantile([0.25, 0.5, 0.75])
    near = column.between(*iqr_bounds(column))
    whiskers = [(each, y) for each in (column[near].min(), q1, q3, column[near].max())]
    return [
        ("area", corners(q1, y - half, q3, y + half)),
        ("rule", [*whiskers, (median, y - half), (median, y + half)]),
        ("scatter", [(each, y) for each in column[~near & column.between(*x)]]),
    ]


def box_plots(groups, caption=(), tail=0.005):
    x = around(*groups.values(), tail=tail)
    series = [s for n, c in enumerate(groups.values()) for s in box_plot(c.dropna(), x, -n, 0.28)]
    return Drawing(x, (-1.5, 0.5), series, list(groups), caption)


def histogram(column, x, bins):
    """The bars, and the tallest one's share. A few whole numbers have a bar each."""
    if (column % 1 == 0).all() and x[1] - x[0] < bins:
        bins = np.arange(column.min() - 1.5, column.max() + 2)
    counts, edges = np.histogram(column[column.between(*x)], bins, x)
    shares = counts / len(column)
    bars = [corners(edges[n], 0, edges[n + 1], shares[n]) for n in np.flatnonzero(shares)]
    return ("area", np.concatenate(bars)), shares.max()


def distribution(column, caption):
    bars, tallest = histogram(column, x := around(column), 36)
    top = tallest / 0.76
    return Drawing(x, (0, top), [bars, *box_plot(column, x, 0.9 * top, 0.06 * top)], [], caption)


def normal_fit(column):
    bars, tallest = histogram(column, x := around(column, tail=0), 24)
    xs = np.linspace(*x, 80)
    heights = norm.pdf(xs, column.mean(), column.std()) * (x[1] - x[0]) / 24
    return Drawing(x, (0, tallest / 0.7), [bars, ("rule", np.column_stack([xs, heights]))])


def before_and_after(column):
    bounds = iqr_bounds(column)
    drawing = box_plots({"before": column, "after": column[column.between(*bounds)]}, tail=0)
    inside = [x for x in bounds if drawing.x[0] < x < drawing.x[1]]
    drawing.series.append(("chance", [(x, y) for x in inside for y in drawing.y]))
    return drawing


def level_bars(column, groups, order=None):
    """Each level's share of all the rows of a group. With no `order`, the top ten are named."""
    shares = pd.crosstab(column.fillna("(missing)"), groups, normalize="columns")
    if order is None:
        common = [level for level in column.dropna().unique() if column.eq(level).sum() >= 20]
        order = list(shares.loc[common].max(axis=1).nlargest(10).index)
    others = shares.drop([*order, "(missing)"], errors="ignore")
    if len(others):
        order.append(f"({len(others)} other{'s' * (len(others) > 1)})")
        shares.loc[order[-1]] = others.sum()
    shares = shares.loc[order + ["(missing)"] * bool(column.isna().any())]
    height, series, tooltips = 0.8 / shares.shape[1], [], []
    for n, group in enumerate(shares):
        for row, (level, share) in enumerate(shares[group].items()):
            top = 0.4 - row - n * height
            series.append(("area", corners(0, top - height, share, top)))
            tooltips.append(f"{level}, {group}: {share:.{2 if 0 < share < 0.0005 else 1}%}")
    y = 0.5 - len(shares), 0.5
    return Drawing((0, shares.max(axis=None)), y, series, list(shares.index), (), tooltips)


def scatter(points, y, low, high, caption=()):
    inside = ((points >= low) & (points <= high)).all(axis=1)
    series = [("scatter", points[inside & (y == label)]) for label in (0, 1)]
    return Drawing(*zip(low, high, strict=True), series, [], caption)


def sample(rows, negatives, positives):
    """Which rows are drawn is no figure of the page, so this alone is the harness's own code."""
    drawn = rows.iloc[stratified_sample(rows.Class.to_numpy(), (negatives, positives), SEED)]
    assert list(drawn.Class.value_counts().sort_index()) == [negatives, positives]
    return drawn


def target_encoded(levels, y):
    """A level's rate of positives in the other four folds, with balanced and smoothed classes."""
    levels = levels.astype(object).fillna("(missing)")
    lots = pd.Series(np.random.default_rng(SEED).random(len(y)), y.index)
    folds = ((lots + y).rank() - 1) % 5
    encoded = []
    for _, held in levels.groupby(folds):
        shares = pd.crosstab(levels.drop(held.index), y, normalize="columns")
        shares = shares.reindex(held, fill_value=0) + 1 / y.sum()
        encoded.append((shares[1] / shares.sum(axis=1)).set_axis(held.index))
    return pd.concat(encoded).sort_index()


def most_correlated(numbers, frame, balanced):
    """Each column's form that is most correlated with the target, and a table of them."""
    y, forms, table = numbers.Class, {}, {}
    for name, column in numbers.drop(columns="Class").items():
        if name in ("job", "product"):
            tried = {"by level": target_encoded(column, y)}
        else:
            tried = {"by length in words" * (name == "note"): column}
            tried["by missing values"] = column.isna() * 1.0
        signed = set(tried) - {"by level"}
        if name == "when":
            dates = frame.when[y.index].dt
            parts = {"month": dates.month, "weekday": dates.day_of_week, "hour (UTC)": dates.hour}
            tried |= {f"by {part}": target_encoded(levels, y) for part, levels in parts.items()}
        rows = pd.DataFrame(tried).loc[balanced.index]
        found = pd.DataFrame({"r": rows.assign(y=y).corr().y.drop("y"), "rows": rows.count()})
        found["r"] = found.r.where(found.index.isin(signed), found.r.clip(0)).fillna(0)
        z = found.r.abs() * found.rows**0.5
        label = z.idxmax() if z.max() > z.iloc[0] + 2 else z.index[0]
        forms[name], table[name] = tried[label], (label, *found.loc[label], z[label])
    table = pd.DataFrame.from_dict(table, "index", columns=["label", "r", "rows", "z"])
    forms = pd.DataFrame(forms)
    return forms.fillna(forms.median()).assign(Class=y), table.sort_values("z", ascending=False)


def embeddings(rows):
    X, y = rows.drop(columns="Class"), rows.Class.to_numpy()
    tsne = TSNE(perplexity=(len(X) - 1) / 3, max_iter=400, init="random", random_state=SEED)
    found = {
        "t-SNE": tsne.fit_transform(scale(X)),
        "PCA": PCA(2).fit_transform(scale(X)),
        "Truncated SVD": TruncatedSVD(2, random_state=SEED).fit_transform(
            scale(X, with_mean=False)
        ),
    }
    return {name: scatter(xy, y, xy.min(axis=0), xy.max(axis=0)) for name, xy in found.items()}


def decision_regions(rows):
    """The rows that the sampler leaves, and the cells of a grid where the model then alerts."""
    points = scale(PCA(2).fit_transform(scale(rows.drop(columns="Class"))))
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    low, high = low - 0.1 * (high - low + 1), high + 0.1 * (high - low + 1)
    X, y = RandomUnderSampler(random_state=1).fit_resample(points, rows.Class.to_numpy())
    model, (xs, ys) = LogisticRegression().fit(X, y), np.linspace(low, high, 70).T
    (dx, dy), region = (high - low) / 69 / 2, []
    for at in ys:
        if len(alerts := xs[model.predict([(x, at) for x in xs]) == 1]):
            region += corners(alerts.min() - dx, at - dy, alerts.max() + dx, at + dy)
    fitted = scatter(X, y, low, high)
    fitted.series.insert(0, ("band", region))
    return scatter(X, y, low, high, np.bincount(y)), fitted


class Published:
    """The page and its JSON, and the table that they should describe."""

    def __init__(self, folder, frame, sample_size):
        page = (folder / "explore.html").read_text(encoding="utf-8")
        assert page.count("<script") == page.partition("</head>")[0].count("<script>")
        (parser := Parser()).feed(re.search("(?s)<main>.*</main>", page)[0])
        self.page = parser.tree.close()
        self.json = json.loads((folder / "explore.json").read_text())
        self.frame = frame = frame.assign(when=frame.when.dt.tz_convert("UTC").dt.tz_localize(None))
        seconds = (frame.when - pd.Timestamp(0)).dt.total_seconds()
        self.numbers = frame.assign(when=seconds, note=frame.note.str.split().str.len())
        self.original = sample(self.numbers, sample_size * 9 // 10, sample_size // 10)
        self.balanced = sample(self.numbers, POSITIVES, POSITIVES)
        self.both = self.numbers.loc[self.original.index.union(self.balanced.index)]
        self.forms, self.strongest = most_correlated(self.both, frame, self.balanced)
        self.outlying = [n for n in self.strongest.index if n in ("debt", "value", "twin")]

    def rows(self, label):
        rows = self.page.findall(f".//*[@aria-label='{label}']/table/tbody/tr")
        return {row.findtext("th/bdi"): row for row in rows}

    def strike_sentences(self):
        def sampled(rows):
            return [len(rows)] * (len(rows) < ROWS)

        missing = self.frame.isna().sum()
        for words, values in {
            "positives (": [ROWS, self.frame.shape[1] - 1, POSITIVES, POSITIVES / ROWS, 1],
            "may be chance": [50, 50, 2 * POSITIVES, SEED, 2 / (2 * POSITIVES) ** 0.5],
            "of a class": [0.99, *sampled(self.both)],
            "rows that have both": sampled(self.original),
            "Every column": [20, 0.99, *sampled(self.original)],
            "quartiles": [1.5],
            "embeddings of": [2 * EMBEDDED],
            "Missing or infinite": missing[missing > 0],
        }.items():
            texts = *self.page.iter("p"), *self.page.iter("li")
            [sentence] = (each for each in texts if words in text_of(each))
            strike(sentence, *values)

    def strike_tables(self):
        frame = self.frame
        for name, row in self.rows("Class balance").items():
            rows = frame.Class == (name == "Positive")
            strike(row, rows.sum(), rows.mean())
            strike_attribute(row.find("td/span"), "style", rows.mean())
        rows = self.rows("Most correlated")
        assert list(rows) == list(self.strongest.index)
        for name, found in self.strongest.iterrows():
            assert text_of(rows[name].find("th/span")) == found.label
            strike(rows[name], found.r, found.rows)
            strike_attribute(rows[name].find("td/span"), "style", abs(found.r))
        for name, row in self.rows("Summary statistics").items():
            column, sizes = frame[name], frame[name].value_counts()
            if name == "when":
                for cell, day in zip(row[5:], column.describe()[2:], strict=True):
                    strike_text(cell, f"{day:%Y-%m-%d}")
                values = []
            elif name in ("job", "product"):
                assert f"commonest, {sizes.index[0]}," in text_of(row)
                values = len(sizes), sizes.max(), sizes.max() / ROWS
            elif name == "late":
                values = 1, sizes[1], sizes[1] / ROWS
            else:
                values = [self.numbers.note.median()] if name == "note" else column.describe()[1:]
            strike(row, column.isna().sum(), *values)
        strike(self.page.find(".//*[@aria-label='Summary statistics']//thead"), 0.25, 0.75)
        rows = self.rows("IQR bounds")
        assert list(rows) == self.outlying
        for name, row in rows.items():
            column = frame[name][frame.Class == 1].dropna()
            kept = column.between(*iqr_bounds(column))
            strike(row, *iqr_bounds(column), len(column), (~kept).sum(), kept.sum())

    def strike_matrices(self):
        names = ["debt", "value", "twin", "late", "when", "Class"]
        figures = self.page.findall(".//*[@class='charts two']/figure")
        samples = {"Original rows": self.original, "50:50 undersample": self.balanced}
        for figure, (title, rows) in zip(figures, samples.items(), strict=True):
            matrix, shown = rows[names].corr(), self.rows(f"Correlations: {title}")
            assert list(shown) == names
            assert matrix.value.twin > 0.85  # which that of its missing values is not
            for number, (name, row) in enumerate(shown.items(), 1):
                strike(row, number, *matrix[name])
                for cell, r in zip(row[1:], matrix[name], strict=True):
                    strike_attribute(cell, "title", r)
                    strike_attribute(cell, "style", 0.7 * abs(r))
            strike_text(figure.find("figcaption"), title)
            strike(figure, -1, 1, *range(1, len(names) + 1))
            stored = self.json["heat_maps"]["correlations"][title]
            assert (stored.pop("note"), stored["scale"].pop("low")) == (title, -1)
            assert stored.pop("values") == matrix.round(2).to_numpy().tolist()
            assert_rounds(" ".join(np.ravel(stored.pop("texts"))), *matrix.to_numpy().ravel())

    def drawings(self):
        """What each chart should show, by kind and name, in the page's order."""
        frame, everyone = self.frame, pd.Series("all rows", self.frame.index)
        classes = frame.Class.map({0: "negatives", 1: "positives"})
        late = frame.late.map({0: "0", 1: "1"})
        hours = [f"{hour:02}:00" for hour in range(24)]

        def missing(name):
            return [frame[name].isna().mean()] * bool(frame[name].isna().any())

        def by_class(name):
            if name in ("job", "product", "late", "value", "when"):
                levels, order = {
                    "late": (late, ["0", "1"]),
                    "value": (frame.value.notna().map({True: "present"}), ["present"]),
                    "when": (frame.when.dt.strftime("%H:00"), hours),
                }.get(name, (frame[name], None))
                return level_bars(levels, classes, order)
            negative, positive = (column for _, column in self.both.groupby("Class")[name])
            return box_plots({"neg.": negative, "pos.": positive}, missing(name))

        def of_all(name):
            if name == "late":
                return level_bars(late, everyone, ["0", "1"])
            if name in ("job", "product"):
                return level_bars(frame[name], everyone)
            return distribution(self.original[name].dropna(), missing(name))

        positives = {name: frame[name][frame.Class == 1].dropna() for name in self.outlying}
        balanced = self.forms.loc[self.balanced.index]
        negatives = min(1200, (self.forms.Class == 0).sum())
        resampled, fitted = decision_regions(sample(self.forms, negatives, 100))
        return {
            "by_class": {name: by_class(name) for name in self.strongest.query("z > 2").index},
            "distributions": {name: of_all(name) for name in frame.columns[:-1]},
            "normal_fits": {name: normal_fit(column) for name, column in positives.items()},
            "before_and_after": {name: before_and_after(c) for name, c in positives.items()},
            "embeddings": embeddings(sample(balanced, EMBEDDED, EMBEDDED)),
            "resampled": {"RandomUnderSampler()": resampled},
            "decision_regions": {"thin": fitted},
        }

    def strike_charts(self):
        drawings = [
            (kind, *pair) for kind, named in self.drawings().items() for pair in named.items()
        ]
        figures, by_id = self.page.findall(".//figure/div/svg/../.."), {}
        for figure, (kind, name, drawing) in zip(figures, drawings, strict=True):
            assert kind == "resampled" or figure.findtext("figcaption/bdi") == name
            if kind in ("by_class", "distributions") and not drawing.tooltips:
                title = self.json["charts"][kind][name]["x"].pop("title")
                assert title == f"{name} (middle 99%)"
                strike_text(figure.find("p[@class='axis x repeated']"), title)
            drawing.strike_from_page(figure, by_id)
            drawing.strike_from_json(self.json["charts"][kind][name])

    def numbers_left(self):
        """Every text, attribute and JSON value that has a digit and is not only for layout."""
        layout = "class", "id", "href", "viewbox", "colspan", "tabindex", "dy", "aria-label"
        legends = self.page.findall(".//*[@class='legend']//path")
        texts = [*self.page.itertext(), *leaves(self.json)]
        for each in (each for each in self.page.iter() if each not in legends):
            texts += [value for name, value in each.items() if name not in layout]
        constants = r"--(gutter|rows):.*|-6|100%|c[01]|rows-\d-\d|(Principal c|C)omponent [12]"
        return [t for t in texts if re.search(r"\d", t) and not re.fullmatch(constants, t)]


def leaves(value):
    if isinstance(value, dict | list):
        return [
            x for v in (value.values() if isinstance(value, dict) else value) for x in leaves(v)
        ]
    return [str(value)]


@pytest.mark.pitfall(116)
@pytest.mark.pitfall(117)
@pytest.mark.parametrize("sample_size", [ROWS, 1000], ids=["whole", "sampled"])
def test_every_number_of_the_explore_page_is_recomputed(tmp_path, monkeypatch, sample_size):
    monkeypatch.setattr("harness.report.explore.profile.MAX_ROWS", sample_size)
    project, frame = new_project(tmp_path), loans()
    frame.to_parquet(tmp_path / "loans.parquet")
    project.plugin("thin", PLUGIN)
    project.cli("explore", "thin", "--data=loans.parquet", "--keep=when", f"--seed={SEED}", "-j1")
    assert not re.search(b"secret|nineteen", b"".join(project.site().values()))

    published = Published(tmp_path / "leaderboard" / "loans", frame, sample_size)
    assert published.json.pop("format") == 1
    labels = published.strongest.label
    assert (labels.value, labels.when) == ("by missing values", "by hour (UTC)")
    published.strike_sentences()
    published.strike_tables()
    published.strike_matrices()
    published.strike_charts()
    assert published.numbers_left() == []
