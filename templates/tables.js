// Keeps tables readable on a narrow screen. The rules are in style/tables.css.
addEventListener("DOMContentLoaded", () => {
  // A long name wraps between its words, as in TX_AMOUNT.mean or NumberOfLoans.
  for (const name of document.querySelectorAll(".name bdi, .wraps bdi, .heat thead th")) {
    const words = name.textContent.split(/(?<=[_./(])|(?<=\p{Ll})(?=\p{Lu})/u);
    name.replaceChildren(...words.flatMap((word) => [document.createElement("wbr"), word]).slice(1));
  }

  // Part of a number reads as another number, so one that slides under the names is hidden whole.
  const hideCovered = (frame) => {
    const range = document.createRange();
    const rows = [...frame.firstElementChild.rows];
    const covered = rows.flatMap((row) => {
      const name = row.querySelector(":scope > .name")?.getBoundingClientRect().right ?? 0;
      const edge = Math.max(name, frame.getBoundingClientRect().left);
      return [...row.querySelectorAll(":scope > td:not(.rank, [colspan])")].map((cell) => {
        range.selectNodeContents(cell);
        const { left, width } = range.getBoundingClientRect();
        return [cell, frame.scrollLeft > 0 && width > 0 && left < edge - 0.5];
      });
    });
    for (const [cell, hide] of covered) cell.classList.toggle("covered", hide);
  };

  const observer = new ResizeObserver((tables) =>
    requestAnimationFrame(() => {
      for (const { target } of tables) {
        const frame = target.closest(".scroll");
        frame.classList.toggle("overflows", frame.scrollWidth > frame.clientWidth + 1);
        if (frame.scrollLeft || frame.querySelector(".covered")) hideCovered(frame);
      }
    }),
  );
  for (const frame of document.querySelectorAll(".scroll")) {
    [frame, frame.firstElementChild].forEach((each) => observer.observe(each));
    frame.addEventListener("scroll", () => hideCovered(frame));
  }
});
