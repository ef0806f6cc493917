// Keeps tables readable on a narrow screen. The rules are in style/tables.css.
addEventListener("DOMContentLoaded", () => {
  // A long name wraps between its words, as in TX_AMOUNT.mean or NumberOfLoans.
  const between = /(?<=_)|(?<=[\p{P}\p{Sm}])(?<!['’])(?=\p{L})|(?<=\p{Ll})(?=\p{Lu})/u;
  for (const name of document.querySelectorAll(":is(table, .chart) bdi, .heat thead th")) {
    const words = name.textContent.split(between);
    name.replaceChildren(...words.flatMap((word) => [document.createElement("wbr"), word]).slice(1));
  }

  // Part of a number reads as another number, so one that is cut, by the names or by the frame, is
  // hidden whole. A cell too wide ever to be seen whole is left alone.
  const hideCut = (frame) => {
    const [range, box] = [document.createRange(), frame.getBoundingClientRect()];
    const rows = frame.matches(".overflows") ? [...frame.firstElementChild.rows] : [];
    const cut = rows.flatMap((row) => {
      const names = row.querySelector(":scope > .name")?.getBoundingClientRect().right ?? 0;
      const edge = Math.max(names, box.left);
      return [...row.querySelectorAll(":scope > td:not(.rank, [colspan])")].filter((cell) => {
        range.selectNodeContents(cell);
        const { left, right, width } = range.getBoundingClientRect();
        const crosses = (x) => left < x - 0.5 && right > x + 0.5;
        return width < 0.7 * (box.right - edge) && (crosses(edge) || crosses(box.right));
      });
    });
    const before = frame.querySelectorAll(":scope > table > * > tr > .cut");
    for (const cell of before) cell.classList.remove("cut");
    for (const cell of cut) cell.classList.add("cut");
  };

  const observer = new ResizeObserver((resized) =>
    requestAnimationFrame(() => {
      const frames = [...new Set(resized.map(({ target }) => target.closest(".scroll")))];
      const overflowing = frames.map((frame) => frame.scrollWidth > frame.clientWidth + 1);
      frames.forEach((frame, index) => frame.classList.toggle("overflows", overflowing[index]));
      frames.forEach(hideCut);
    }),
  );
  for (const frame of document.querySelectorAll(".scroll")) {
    [frame, frame.firstElementChild].forEach((each) => observer.observe(each));
    frame.addEventListener("scroll", () => hideCut(frame));
  }
});
