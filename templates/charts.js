// Saves a chart as an SVG that stands alone. A copy of the chart is laid out, and each of its
// shapes and lines of text is written with its place and style as plain attributes.
addEventListener("DOMContentLoaded", () => {
  const SVG = "http://www.w3.org/2000/svg";
  const round = (number) => +number.toFixed(1);
  const add = (parent, tag, attributes) => {
    const element = parent.appendChild(document.createElementNS(SVG, tag));
    for (const pair of Object.entries(attributes)) element.setAttribute(...pair);
    return element;
  };

  // Slide and drawing programs do not read the colour functions of CSS.
  const plainColour = (colour) => {
    if (colour === "none" || colour.startsWith("rgb(")) return colour;
    const pixel = new OffscreenCanvas(1, 1).getContext("2d");
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    const [red, green, blue, alpha] = pixel.getImageData(0, 0, 1, 1).data;
    return alpha ? `rgb(${red}, ${green}, ${blue})` : "none";
  };

  const addPath = (svg, path, style) => {
    const { a, d, e, f } = path.getScreenCTM();
    const placed = (_, x, y) => `${round(a * x + e)} ${round(d * y + f)}`;
    const attributes = { d: path.getAttribute("d").replace(/(\d+) (\d+)/g, placed) };
    for (const name of ["fill", "stroke"]) attributes[name] = plainColour(style[name]);
    for (const name of ["opacity", "stroke-width", "stroke-dasharray", "stroke-linecap", "stroke-linejoin"]) {
      attributes[name] = style.getPropertyValue(name).replaceAll("px", "");
    }
    add(svg, "path", attributes);
  };

  // A heat map's cell, or the gradient of its scale.
  const addBackground = (svg, element, style) => {
    let fill = plainColour(style.backgroundColor);
    const stops = element.matches(".scale span") && style.backgroundImage.match(/(rgb|color)\([^)]*\)/g);
    if (stops) {
      const gradient = add(svg, "linearGradient", { id: "scale" });
      stops.forEach((colour, index) =>
        add(gradient, "stop", { offset: index / (stops.length - 1), "stop-color": plainColour(colour) }),
      );
      fill = "url(#scale)";
    }
    const { x, y, width, height } = element.getBoundingClientRect();
    if (fill !== "none") add(svg, "rect", { x: round(x), y: round(y), width: round(width), height: round(height), fill });
  };

  const addText = (svg, node, style) => {
    const range = document.createRange();
    const upright = !style.writingMode.startsWith("vertical");
    const boxOf = (start, end) => {
      range.setStart(node, start);
      range.setEnd(node, end);
      return range.getBoundingClientRect();
    };
    const inSvg = node.parentElement.namespaceURI === SVG;
    const starts = [0]; // of each line
    for (let end = 2; upright && !inSvg && end <= node.length; end++) {
      if (boxOf(starts.at(-1), end).height > 2 * parseFloat(style.fontSize)) starts.push(end - 1);
    }
    starts.forEach((start, line) => {
      const end = starts[line + 1] ?? node.length;
      const text = node.data.slice(start, end).trim();
      if (!text) return;
      const box = inSvg ? node.parentElement.getBoundingClientRect() : boxOf(start, end);
      const [x, y] = [round(box.x + box.width / 2), round(box.y + box.height / 2)];
      add(svg, "text", {
        x,
        y: round(y + 0.35 * parseFloat(style.fontSize)),
        "text-anchor": "middle",
        fill: plainColour(inSvg ? style.fill : style.color),
        "font-size": parseFloat(style.fontSize),
        "font-weight": style.fontWeight > 500 ? "bold" : "normal",
        ...(upright ? {} : { transform: `rotate(90 ${x} ${y})` }),
      }).textContent = text;
    });
  };

  const draw = (svg, element) => {
    const style = getComputedStyle(element);
    if (style.display === "none" || element.localName === "title") return;
    if (element.localName === "path") return addPath(svg, element, style);
    if (element.matches("td, .scale span")) addBackground(svg, element, style);
    for (const node of element.childNodes) {
      if (node.nodeType === Node.ELEMENT_NODE) draw(svg, node);
      else if (node.data.trim()) addText(svg, node, style);
    }
  };

  const save = (figure, place) => {
    const copy = document.importNode(figure, true);
    copy.querySelectorAll(".save, wbr").forEach((each) => each.remove());
    copy.normalize();
    for (const use of copy.querySelectorAll("use")) {
      use.replaceWith(document.querySelector(use.getAttribute("href")).cloneNode());
    }
    if (copy.querySelector("[data-curve]")) {
      const keys = document.querySelectorAll(".key[data-curve]");
      copy.querySelector(".legend").prepend(...[...keys].map((key) => key.cloneNode(true)));
    }
    copy.classList.add("saving");
    place.append(copy);
    const names = copy.querySelector(".names")?.offsetWidth ?? 0;
    copy.style.width = `${Math.max(640, names + 420, (copy.querySelector("table")?.offsetWidth ?? 0) + 30)}px`;
    const { x, y, width, height } = copy.getBoundingClientRect();
    const title = copy.querySelector("figcaption").textContent.trim();
    const svg = add(document.createDocumentFragment(), "svg", {
      viewBox: [x, y, width, height].map(round).join(" "),
      width: round(width),
      height: round(height),
      "font-family": "system-ui, Helvetica, Arial, sans-serif",
    });
    add(svg, "title", {}).textContent = title;
    add(svg, "rect", { x, y, width, height, fill: "white" });
    draw(svg, copy);
    copy.remove();
    const file = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
    const link = document.createElement("a");
    link.download = `${title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80).toLowerCase()}.svg`;
    link.href = URL.createObjectURL(file);
    link.click();
  };

  for (const holder of document.querySelectorAll(".chart, .unshown")) {
    const figure = holder.querySelector("template")?.content.firstElementChild ?? holder;
    const button = holder.appendChild(document.createElement("button"));
    button.type = "button";
    button.className = "save screen-only";
    button.textContent = holder.dataset.save ?? "SVG";
    button.title = button.ariaLabel = `Save as SVG: ${figure.querySelector("figcaption").textContent}`;
    button.addEventListener("click", () => save(figure, holder.parentElement));
  }
});
