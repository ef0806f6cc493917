{
  const root = document.documentElement;
  const key = "imbalance-harness-theme";
  root.classList.add("scripted");
  // A browser may refuse storage. The choice then lasts as long as the page.
  try {
    if (localStorage[key]) root.dataset.theme = localStorage[key];
  } catch {}
  addEventListener("click", (event) => {
    if (event.target.id !== "theme") return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    try {
      localStorage[key] = root.dataset.theme;
    } catch {}
  });
}
