// Draws steps: as a map with arrows, or as cards when there are too many for arrows to help.
// page.js follows this file in the same script.

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

// Children that are strings become text, so a name is never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean).flatMap(breakable));
  return made;
}

// A long name wraps between its parts.
function breakable(child) {
  if (typeof child !== "string") return child;
  return child.split(/(?<=[/.])(?=\w)/).flatMap((part) => [document.createElement("wbr"), part]).slice(1);
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function link(step, className, ...children) {
  const made = element("a", className, ...children);
  made.href = step.hash;
  made.title = step.id;
  made.setAttribute("aria-label", step.id);
  made.classList.toggle("unlisted", !step.listed);
  made.classList.toggle("loose", step.looseEnds.length > 0);
  return made;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups];
}

function byLevel(steps) {
  return groupBy(steps, (step) => step.level)
    .sort(([one], [other]) => one - other)
    .map(([level, members]) => [`Level ${level + 1}`, members]);
}

function drawCards(view, steps) {
  const card = ([scope, members]) =>
    element("div", "card", element("h3", "", scope), members.map((step) => link(step, "chip", step.stack)));
  view.replaceChildren(
    ...byLevel(steps).map(([title, members]) =>
      element(
        "section",
        "",
        element("h2", "", `${title} · ${count(members.length, "step")}`),
        element("div", "cards", groupBy(members, (step) => step.scope).map(card)),
      ),
    ),
  );
}

// `groups` is a [title, steps] for each column. `role` gives a step's class: "producer", "consumer" or "".
function drawMap(view, groups, edges, chosen, role = () => "") {
  const nodes = new Map();
  const rows = new Map();
  // Beside its producers, a step's arrows cross fewer others.
  const height = (step) => {
    const placed = step.needs.map((edge) => rows.get(edge.producer)).filter((row) => row !== undefined);
    return placed.reduce((sum, row) => sum + row, 0) / (placed.length || 1);
  };
  const columns = groups.map(([title, members]) => {
    const heights = new Map(members.map((step) => [step, height(step)]));
    members.sort((one, other) => heights.get(one) - heights.get(other));
    members.forEach((step, row) => {
      const label = [element("b", "", step.scope), element("small", "", step.stack)];
      rows.set(step, row);
      nodes.set(step, link(step, `node ${role(step)}`, label));
    });
    return element("div", "column", element("h2", "", title), members.map((step) => nodes.get(step)));
  });
  const arrowhead = shape(
    "marker",
    { id: "head", markerUnits: "userSpaceOnUse", markerWidth: 7, markerHeight: 8, refX: 7, refY: 4 },
    shape("path", { d: "M0 0L7 4L0 8z" }),
  );
  const canvas = shape("svg", { "aria-hidden": "true" }, arrowhead);
  view.replaceChildren(element("div", "map", canvas, columns));
  drawArrows(canvas, nodes, edges, chosen);
  nodes.get(chosen)?.setAttribute("aria-current", "true");
  nodes.get(chosen)?.scrollIntoView({ block: "nearest", inline: "center" });
}

function drawArrows(canvas, nodes, edges, chosen) {
  const arrows = new Map();
  for (const edge of edges) {
    if (!nodes.has(edge.producer) || !nodes.has(edge.consumer)) continue;
    const role = edge.consumer === chosen ? "producer" : edge.producer === chosen ? "consumer" : "";
    const d = curve(nodes.get(edge.producer), nodes.get(edge.consumer));
    arrows.set(edge, shape("path", { d, class: `arrow ${edge.cycle ? "cycle" : role}`, "marker-end": "url(#head)" }));
  }
  // Added after all the measuring, so that the browser lays the page out once.
  for (const arrow of arrows.values()) canvas.append(arrow);
  for (const [step, node] of nodes) {
    const light = (on) => () => {
      for (const edge of [...step.needs, ...step.feeds]) arrows.get(edge)?.classList.toggle("lit", on);
    };
    node.onmouseenter = node.onfocus = light(true);
    node.onmouseleave = node.onblur = light(false);
  }
}

function curve(from, to) {
  const [x1, y1] = [from.offsetLeft + from.offsetWidth, from.offsetTop + from.offsetHeight / 2];
  const [x2, y2] = [to.offsetLeft, to.offsetTop + to.offsetHeight / 2];
  if (x2 > x1 && x2 - x1 < 100) return `M${x1} ${y1}C${x1 + 32} ${y1} ${x2 - 32} ${y2} ${x2} ${y2}`;
  // One that passes a column runs below its producer's row; straight on, it would look like a chain.
  const lane = from.offsetTop + from.offsetHeight + 5;
  const [start, end] = x2 > x1 ? [x1 + 56, x2 - 56] : [x1, x2];
  return (
    `M${x1} ${y1}C${x1 + 28} ${y1} ${x1 + 28} ${lane} ${start} ${lane}` +
    `H${end}C${x2 - 28} ${lane} ${x2 - 28} ${y2} ${x2} ${y2}`
  );
}
