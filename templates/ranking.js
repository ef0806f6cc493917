{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const table = document.querySelector("#ranking .ranking");
  const filter = document.getElementById("filter");
  const strategies = () => [...table.tBodies];

  // The button lies over its heading, because a printed page loses the text inside a button.
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = heading.appendChild(document.createElement("button"));
    button.type = "button";
    button.setAttribute("aria-label", `Sort by ${heading.textContent}`);
    const isText = heading.matches(".text, .name");
    const value = (strategy) => strategy.rows[0].cells[column]?.dataset.value ?? "";
    button.addEventListener("click", () => {
      const before = heading.getAttribute("aria-sort");
      const ascending = before ? before === "descending" : isText || column === 0;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const sorted = strategies().sort((first, second) => {
        const [a, b] = [value(first), value(second)];
        if (a === "" || b === "") return (a === "") - (b === ""); // no value sorts last
        return (isText ? a.localeCompare(b) : a - b) * (ascending ? 1 : -1);
      });
      table.append(...sorted);
    });
  });

  // Ticked strategies take the colours in rank order, so that any seven can be told apart.
  // The filter plays no part, so that strategies can be found and ticked one after another.
  const overlayCurves = () => {
    const boxes = all("[data-overlay]:checked");
    const ranks = boxes.map((box) => +box.dataset.overlay).sort((a, b) => a - b);
    for (const curve of all("[data-curve]")) {
      const index = ranks.indexOf(+curve.dataset.curve);
      curve.setAttribute("class", `${curve.classList[0]} ${index < 0 ? "off" : `c${index % 7}`}`);
    }
  };

  const applyFilter = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    const rows = strategies();
    for (const row of rows) {
      row.hidden = !words.every((word) => row.dataset.words.toLowerCase().includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    document.getElementById("shown").value = filter.value && `${shown} of ${rows.length}`;
  };

  const openDetails = (hash) => {
    const named = (row) => `#${row.id}` === decodeURIComponent(hash.replace(/%(?![\da-f]{2})/gi, "%25"));
    const row = strategies().find(named);
    if (!row) return;
    if (row.hidden) {
      filter.value = "";
      applyFilter();
    }
    row.querySelector("details").open = true;
    row.scrollIntoView();
  };

  // A second click on a link changes no address, so listen for the click as well.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link?.dataset.columns) all(`[name=columns][value=${link.dataset.columns}]`)[0].checked = true;
    if (link) openDetails(link.hash);
  });
  addEventListener("hashchange", () => openDetails(location.hash));
  filter.addEventListener("input", applyFilter);
  table.addEventListener("change", overlayCurves);
  overlayCurves();
  openDetails(location.hash);
}
