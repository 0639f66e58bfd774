"use strict";
// Names come from users' data, so they enter the page as text nodes only.
const data = JSON.parse(document.getElementById("policies").textContent);
const byId = (id) => document.getElementById(id);
const slider = byId("preference");
const chooser = byId("method");
const TINTS = ["#ececec", "#9fd3f2", "#f5cf7f", "#8fd8c2", "#e6bcd3", "#f7f1a0", "#f0b08a", "#b9b2dd"];
const shown = (value) => (value === null ? "unknown" : value.toLocaleString("en", { maximumSignificantDigits: 5 }));

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function drawing(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function cell(action, className, ...children) {
  const node = element("span", `cell ${className}`, ...children);
  node.style.background = TINTS[action % TINTS.length];
  node.title = data.actions[action];
  return node;
}

function showPolicy(method, stop) {
  const actions = method.actions[stop];
  const usual = method.actions[data.learning];
  const cells = actions.flatMap((action, place) => {
    if (action < 0) return [];
    const kind = (data.states ? "state" : "step") + (action === usual[place] ? "" : " changed");
    const where = data.states ? data.states[place] : String(place);
    return [cell(action, kind, element("span", "", where), element("b", "", data.actions[action]))];
  });
  byId("policy").replaceChildren(...cells);
  const counts = data.actions.map((_, action) => actions.filter((taken) => taken === action).length);
  const unit = data.states ? "states" : data.time;
  byId("legend").replaceChildren(
    ...counts.flatMap((count, action) =>
      count ? [cell(action, "", `${data.actions[action]}: ${count} of ${cells.length} ${unit}`)] : [],
    ),
  );
  const changed = byId("policy").querySelectorAll(".changed").length;
  byId("changes").textContent = cells.length
    ? `Decisions that differ from those at the learning preference are outlined: ${changed}.`
    : "The actions are continuous, and are drawn below.";
}

function showOutcomes(chosen, stop) {
  const titles = ["model", "return", ...(data.optimum ? ["regret"] : []), ...data.bases];
  const rows = data.methods.map((method) => {
    const total = method.returns[stop];
    const regret = data.optimum ? [Math.round(1000 * (data.optimum[stop] - total)) / 1000 + 0] : [];
    const cells = [total, ...regret, ...method.bases[stop]].map((value) => element("td", "", shown(value)));
    return element("tr", method === chosen ? "chosen" : "", element("th", "", method.name), ...cells);
  });
  const head = element("tr", "", ...titles.map((title) => element("th", "", title)));
  byId("outcomes").replaceChildren(element("thead", "", head), element("tbody", "", ...rows));
}

function chart(methods, stop, feature) {
  // The scale covers every preference, so that moving the slider moves the curve and not the axes.
  const all = methods.flatMap((method) => method.course.flat().map((step) => step[feature])).filter((v) => v !== null);
  const low = all.reduce((a, b) => Math.min(a, b));
  const high = all.reduce((a, b) => Math.max(a, b));
  const last = Math.max(...methods.map((method) => method.course[stop].length - 1), 1);
  const place = (value, time) => `${44 + (170 * time) / last},${96 - (88 * (value - low)) / (high - low || 1)}`;
  const lines = methods.map((method, index) => {
    const points = method.course[stop].flatMap((step, time) => (step[feature] === null ? [] : [place(step[feature], time)]));
    return drawing("polyline", { points: points.join(" "), stroke: method.colour, "stroke-dasharray": index ? "none" : "2 2" });
  });
  const label = (x, y, anchor, text) => drawing("text", { x, y, "text-anchor": anchor }, text);
  const tick = (value) => String(Number(value.toPrecision(3)));
  return drawing(
    "svg",
    { viewBox: "0 0 220 116", role: "img", "aria-label": data.features[feature] },
    drawing("path", { d: "M44 6V98H214", fill: "none", stroke: "#888" }),
    label(40, 12, "end", tick(high)),
    label(40, 98, "end", tick(low)),
    label(44, 111, "middle", "0"),
    label(129, 111, "middle", `time (${data.time})`),
    label(214, 111, "end", String(last)),
    ...lines,
  );
}

function update() {
  const stop = Number(slider.value);
  const method = data.methods[chooser.selectedIndex];
  const weights = data.bases.map((name, basis) => `${name}: ${Number(data.weights[stop][basis].toFixed(3))}`).join(", ");
  byId("weights").textContent = weights;
  slider.setAttribute("aria-valuetext", weights);
  showPolicy(method, stop);
  showOutcomes(method, stop);
  byId("courses").replaceChildren(
    ...data.features.map((name, feature) => element("div", "", name, chart([data.methods[0], method], stop, feature))),
  );
}

chooser.append(...data.methods.map((method) => element("option", "", method.name)));
chooser.selectedIndex = data.methods.findIndex((method) => method.name === "RDF");
slider.max = data.weights.length - 1;
slider.value = data.learning;
slider.addEventListener("input", update);
chooser.addEventListener("change", update);
update();
