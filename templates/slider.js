if (document.getElementById("explorer")) {
  const byId = (id) => document.getElementById(id);
  const [explorer, choice, slider] = ["explorer", "explored", "slider"].map(byId);
  const sweeps = JSON.parse(byId("sliders").textContent);
  const repeats = +explorer.dataset.repeats;

  const counts = (stop) => {
    const { tp, fp, positives, negatives } = sweeps[choice.selectedIndex];
    return { tp: tp[stop], fp: fp[stop], fn: positives - tp[stop], tn: negatives - fp[stop] };
  };
  const f1 = ({ tp, fp, fn }) => (2 * tp) / (2 * tp + fp + fn) || 0;

  // These spell numbers as harness/report/numbers.py does.
  const fixed = (value, most) => value.toLocaleString("en", { maximumFractionDigits: most });
  const cases = (sum) => fixed(sum / repeats, 1);
  const cost = (sum) => {
    const value = sum / repeats;
    return value < 1000 ? value.toLocaleString("en", { maximumSignificantDigits: 4 }) : fixed(value, 0);
  };
  const rate = (value) => {
    let decimals = 3;
    while (value > 0 && value < 1 && value.toFixed(decimals) % 1 === 0) decimals++;
    return value.toFixed(decimals);
  };

  const show = () => {
    const sweep = sweeps[choice.selectedIndex];
    const stop = +slider.value;
    const now = counts(stop);
    const { tp, fp, fn, tn } = now;
    const miss = byId("cost-fn")?.value;
    const texts = {
      scale: sweep.scale,
      threshold: String(sweep.threshold[stop]),
      tp: cases(tp),
      fp: cases(fp),
      fn: cases(fn),
      tn: cases(tn),
      precision: rate(tp / (tp + fp) || 0),
      recall: rate(tp / (tp + fn) || 0),
      f1: rate(f1(now)),
      cost: cost(byId("cost-fp").value * fp + (miss === undefined ? sweep.missed[stop] : miss * fn)),
      nothing: cost(miss === undefined ? sweep.at_stake : miss * (tp + fn)),
    };
    for (const place of explorer.querySelectorAll("[data-show]")) {
      place.textContent = texts[place.dataset.show];
    }
    explorer.dataset.counts = choice.value;
    slider.setAttribute("aria-valuetext", texts.threshold);
  };

  const restart = () => {
    const scores = sweeps[choice.selectedIndex].tp.map((_, stop) => f1(counts(stop)));
    slider.max = scores.length - 1;
    slider.value = scores.indexOf(Math.max(...scores));
    show();
  };

  explorer.addEventListener("input", (event) => (event.target === choice ? restart() : show()));
  restart();
}
