"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

function makeSortable(table) {
  const headings = [...table.tHead.rows[table.tHead.rows.length - 1].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.type = "button";
    button.append(...heading.childNodes);
    heading.append(button);
    const words = heading.classList.contains("text");
    button.addEventListener("click", () => {
      const before = heading.getAttribute("aria-sort");
      const rising = before ? before === "descending" : words || column === 0;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
      const value = (row) => {
        const cell = row.cells[column];
        return cell?.dataset.value ?? (words ? cell.textContent.trim() : "");
      };
      const rows = [...table.tBodies[0].rows].sort((first, second) => {
        const [a, b] = [value(first), value(second)];
        if (a === "" || b === "") return (a === "") - (b === ""); // no score sorts last
        return (words ? a.localeCompare(b) : a - b) * (rising ? 1 : -1);
      });
      table.tBodies[0].append(...rows);
    });
  });
}

function filterRanking() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const rows = all(".ranking tbody tr");
  for (const row of rows) {
    row.hidden = !words.every((word) => row.dataset.words.toLowerCase().includes(word));
  }
  byId("shown").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

// Ticked rows take the colours in rank order, so that any seven can be told apart.
function overlayCurves() {
  const ticked = all("[data-overlay]:checked").map((box) => +box.dataset.overlay);
  ticked.sort((a, b) => a - b);
  for (const curve of all("[data-curve]")) {
    const place = ticked.indexOf(+curve.dataset.curve);
    curve.classList.toggle("off", place < 0);
    curve.querySelector(".line").setAttribute("class", `line c${place % 7}`);
  }
}

function setUpExplorer(explorer) {
  const sweeps = JSON.parse(byId("sliders").textContent);
  const [choice, slider] = [byId("explored"), byId("slider")];
  const repeats = +explorer.dataset.repeats;
  const counts = (stop) => {
    const { tp, fp, total } = sweeps[choice.selectedIndex];
    const [fn, tn] = [total.tp + total.fn - tp[stop], total.fp + total.tn - fp[stop]];
    return { tp: tp[stop], fp: fp[stop], fn, tn };
  };
  const f1 = ({ tp, fp, fn }) => (2 * tp) / (2 * tp + fp + fn);
  const amount = (value) => (value / repeats).toLocaleString("en", { maximumFractionDigits: 2 });

  function show() {
    const sweep = sweeps[choice.selectedIndex];
    const stop = +slider.value;
    const now = counts(stop);
    const { tp, fp, fn, tn } = now;
    const miss = byId("cost-fn")?.value;
    const missed = miss === undefined ? sweep.missed[stop] : miss * fn;
    const texts = {
      threshold: String(sweep.threshold[stop]),
      tp: amount(tp),
      fp: amount(fp),
      fn: amount(fn),
      tn: amount(tn),
      precision: (tp / (tp + fp) || 0).toFixed(3),
      recall: (tp / (tp + fn)).toFixed(3),
      f1: f1(now).toFixed(3),
      cost: amount(byId("cost-fp").value * fp + missed),
      nothing: amount(miss === undefined ? sweep.at_stake : miss * (tp + fn)),
    };
    for (const place of all("[data-show]", explorer)) place.textContent = texts[place.dataset.show];
    slider.setAttribute("aria-valuetext", texts.threshold);
  }

  function restart() {
    const scores = sweeps[choice.selectedIndex].tp.map((_, stop) => f1(counts(stop)));
    slider.max = scores.length - 1;
    slider.value = scores.indexOf(Math.max(...scores));
    show();
  }

  explorer.addEventListener("input", (event) => (event.target === choice ? restart() : show()));
  restart();
}

function openLinkedStrategy() {
  for (const details of all("details")) {
    if (`#${details.id}` === decodeURIComponent(location.hash)) details.open = true;
  }
}

all("table.sortable").forEach(makeSortable);
byId("filter").addEventListener("input", filterRanking);
all("[data-overlay]").forEach((box) => box.addEventListener("change", overlayCurves));
if (byId("explorer")) setUpExplorer(byId("explorer"));
addEventListener("hashchange", openLinkedStrategy);
openLinkedStrategy();
overlayCurves();
