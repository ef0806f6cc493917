if (document.getElementById("explorer")) {
  const byId = (id) => document.getElementById(id);
  const [explorer, choice, slider] = ["explorer", "explored", "slider"].map(byId);
  const curves = JSON.parse(byId("sliders").textContent);
  const repeats = +explorer.dataset.repeats;

  // These format numbers as harness/report/formatting.py does.
  const fixed = (value, decimals) => value.toLocaleString("en", { maximumFractionDigits: decimals });
  const meanCount = (sum) => fixed(sum / repeats, sum / repeats < 1000 ? 1 : 0);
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
    const curve = curves[choice.selectedIndex];
    const step = +slider.value;
    const [tp, fp] = [curve.tp[step], curve.fp[step]];
    const [fn, tn] = [curve.positives - tp, curve.negatives - fp];
    const costFn = byId("cost-fn")?.value;
    const texts = {
      scale: curve.scale,
      threshold: String(curve.threshold[step]),
      tp: meanCount(tp),
      fp: meanCount(fp),
      fn: meanCount(fn),
      tn: meanCount(tn),
      precision: rate(tp / (tp + fp) || 0),
      recall: rate(tp / (tp + fn) || 0),
      f1: rate((2 * tp) / (2 * tp + fp + fn) || 0),
      cost: cost(byId("cost-fp").value * fp + (costFn === undefined ? curve.missed[step] : costFn * fn)),
      nothing: cost(costFn === undefined ? curve.at_stake : costFn * (tp + fn)),
    };
    for (const element of explorer.querySelectorAll("[data-show]")) {
      element.textContent = texts[element.dataset.show];
    }
    explorer.dataset.counts = choice.value;
    slider.setAttribute("aria-valuetext", texts.threshold);
  };

  const restart = () => {
    const { threshold, start } = curves[choice.selectedIndex];
    slider.max = threshold.length - 1;
    slider.value = start;
    show();
  };

  explorer.addEventListener("input", (event) => (event.target === choice ? restart() : show()));
  restart();
}
