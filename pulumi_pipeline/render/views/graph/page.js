// Search, the chosen step and the keyboard. The chosen step is in the address, so Back works.

const MOST_STEPS_ON_A_MAP = 40;
const ORIGINS = {
  config: "declared in the config",
  python: "declared in Python",
  plan: "read by the preview",
  state: "read in deployed state",
  source: "found in source",
  environment: "found in an ESC environment",
};

const PARTS = ["search", "summary", "reach", "indirect", "view", "details", "data"];
const [search, summary, reach, indirect, view, details, data] = PARTS.map((id) => document.getElementById(id));
const { steps, edges, warnings } = JSON.parse(data.textContent);
for (const step of steps) {
  Object.assign(step, { needs: [], feeds: [], hash: `#${new URLSearchParams({ step: step.id })}` });
}
for (const edge of edges) {
  Object.assign(edge, { producer: steps[edge.from], consumer: steps[edge.to] });
  edge.consumer.needs.push(edge);
  edge.producer.feeds.push(edge);
}

const chosenStep = () => steps.find((step) => step.hash === location.hash);

function reachable(start, next) {
  const found = new Set(next(start));
  for (const step of found) for (const other of next(step)) found.add(other);
  found.delete(start);
  return found;
}

function matches() {
  const words = search.value.toLowerCase().split(/\s+/);
  return steps.filter((step) => {
    const text = [step.id, step.project, step.task, ...step.looseEnds.map((end) => `${end.kind} ${end.name}`)];
    return words.every((word) => text.join(" ").toLowerCase().includes(word));
  });
}

function section(title, items) {
  if (!items.length) return [];
  return [element("h3", "", title), element("ul", "", items.map((item) => element("li", "", item)))];
}

function neighbours(title, role, found) {
  const describe = (edge) => [
    link(edge[role], role, edge[role].id),
    edge.cycle && element("small", "cycle", "closes a cycle"),
    ...edge.reasons.map(({ origin, where }) =>
      element("small", "", ORIGINS[origin], where && [" at ", element("code", "", where)]),
    ),
  ];
  if (!found.length) return [element("h3", "", title), element("p", "quiet", "None known.")];
  return section(`${title} · ${found.length}`, found.map(describe));
}

function stepDetails(step) {
  const back = element("a", "back", "← All steps");
  back.href = "#";
  const looseEnds = (kind) =>
    step.looseEnds
      .filter((end) => end.kind === kind)
      .map((end) => [element("span", "warning", end.name), element("small", "", element("code", "", end.where))]);
  return [
    back,
    element("h2", "", step.id),
    step.project && element("p", "quiet", `Project ${step.project}`),
    !step.listed && element("p", "quiet", "Not selected: it is here because an edge names it."),
    step.task && [element("h3", "", "Task"), element("code", "command", step.task)],
    section("Selected because", step.why),
    neighbours("Producers", "producer", step.needs),
    neighbours("Consumers", "consumer", step.feeds),
    section("External stacks", looseEnds("external")),
    section("Unresolved references", looseEnds("unresolved")),
  ];
}

function overviewDetails() {
  const key = (name, meaning) => [element("kbd", "", name), ` ${meaning}`];
  const cycles = edges.filter((edge) => edge.cycle);
  return [
    element("h2", "", "Choose a step"),
    element("p", "quiet", "See what it needs and what needs it. A step runs after its producers, which are on earlier levels."),
    section("Warnings", warnings.map((warning) => element("span", "warning", warning))),
    section("Cycles", cycles.map(({ producer, consumer }) => [link(consumer, "", consumer.id), ` needs ${producer.id}`])),
    section("Marks", [
      [element("span", "chip loose", "dot"), " has external or unresolved references"],
      [element("span", "chip unlisted", "dashed"), " is not selected"],
    ]),
    section("Keys", [key("/", "search"), key("↑ ↓ ← →", "move"), key("Enter", "choose"), key("Esc", "all steps")]),
  ];
}

function drawAround(chosen) {
  const producers = (step) => step.needs.map((edge) => edge.producer);
  const consumers = (step) => step.feeds.map((edge) => edge.consumer);
  const [upstream, downstream] = [reachable(chosen, producers), reachable(chosen, consumers)];
  const role = (step) => (upstream.has(step) ? "producer" : downstream.has(step) ? "consumer" : "");
  summary.textContent = `${upstream.size} upstream, ${downstream.size} downstream`;
  if (indirect.checked) {
    drawMap(view, byLevel([chosen, ...steps.filter(role)]), edges, chosen, role);
    return;
  }
  // In a cycle a step can be both, and is drawn once.
  const before = producers(chosen).filter((step) => step !== chosen);
  const after = consumers(chosen).filter((step) => step !== chosen && !before.includes(step));
  const groups = [["Producers", before], ["Step", [chosen]], ["Consumers", after]];
  const side = (step) => (after.includes(step) ? "consumer" : role(step));
  const touching = [...chosen.needs, ...chosen.feeds];
  drawMap(view, groups.filter(([, members]) => members.length), touching, chosen, side);
}

function drawView() {
  const chosen = chosenStep();
  reach.hidden = !chosen || Boolean(search.value.trim());
  view.scrollTo(0, 0);
  if (search.value.trim()) {
    const found = matches();
    summary.textContent = `${found.length} of ${count(steps.length, "step")}`;
    drawCards(view, found);
  } else if (chosen) {
    drawAround(chosen);
  } else {
    summary.textContent = `${count(steps.length, "step")}, ${count(edges.length, "edge")}`;
    if (steps.length > MOST_STEPS_ON_A_MAP || !edges.length) drawCards(view, steps);
    else drawMap(view, byLevel(steps), edges);
  }
  if (!view.querySelector("a")) view.replaceChildren(element("p", "quiet", "No steps to show."));
}

function show() {
  const chosen = chosenStep();
  search.value = "";
  document.title = chosen ? `${chosen.id} · Pipeline graph` : "Pipeline graph";
  details.replaceChildren(...(chosen ? stepDetails(chosen) : overviewDetails()).flat().filter(Boolean));
  details.scrollTo(0, 0);
  drawView();
  view.querySelector("[aria-current]")?.focus({ preventScroll: true });
}

function go(hash) {
  if (hash !== location.hash) history.pushState(null, "", hash || "#");
  show();
}

// To the nearest step in that direction, preferring one in line with this one.
function move(from, [dx, dy]) {
  const here = from.getBoundingClientRect();
  let [nearest, least] = [null, Infinity];
  for (const other of view.querySelectorAll("a")) {
    const there = other.getBoundingClientRect();
    const [x, y] = [there.left - here.left, there.top - here.top];
    const [ahead, aside] = [x * dx + y * dy, Math.abs(x * dy + y * dx)];
    if (ahead > 1 && ahead + 4 * aside < least) [nearest, least] = [other, ahead + 4 * aside];
  }
  nearest?.focus();
}

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const modified = (event) => event.ctrlKey || event.metaKey || event.altKey;

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const first = view.querySelector("a");
  if (modified(event) || event.isComposing) return;
  if (key === "Escape") go(search.value ? location.hash : "");
  else if (key === "/" && target !== search) search.focus();
  else if (key === "Enter" && target === search && search.value.trim() && first) {
    go(steps.find((step) => step.id === search.value.trim())?.hash ?? first.hash);
  } else if (key === "ArrowDown" && (target === search || target === document.body)) first?.focus();
  else if (key in DIRECTIONS && target.matches("main a")) move(target, DIRECTIONS[key]);
  else return;
  event.preventDefault();
});
// Left to the browser, a link to the step that is already chosen would leave a search on screen.
document.addEventListener("click", (event) => {
  const followed = event.target.closest("a");
  if (!followed || modified(event) || event.shiftKey) return;
  event.preventDefault();
  go(followed.hash);
});
search.addEventListener("input", drawView);
indirect.addEventListener("change", drawView);
window.addEventListener("popstate", show);
show();
