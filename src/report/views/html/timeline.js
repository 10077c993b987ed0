// When each stage of each suite ran.

import { evaluations, grouped, page } from "./data.js";
import { count, duration, el, paged, span, tone } from "./dom.js";

/** Bars that lie closer than this share of the run are drawn as one. */
const GRAIN = 0.002;

/** @typedef {{name: string, stage: string, note: string, bars: [tone: string, start: number, end: number][]}} Lane */

/** @param {Lane["bars"]} bars @param {number} total */
function merged(bars, total) {
  /** @type {Lane["bars"]} */
  const joined = [];
  const layer = (/** @type {string} */ name) => ["good", "weak", "plain", "warn", "bad"].indexOf(name);
  for (const [name, start, end] of bars.sort((a, b) => layer(a[0]) - layer(b[0]) || a[1] - b[1])) {
    const last = joined.at(-1);
    if (last?.[0] === name && start - last[2] <= total * GRAIN) last[2] = Math.max(last[2], end);
    else joined.push([name, start, end]);
  }
  return joined.map(([name, start, end]) => span(name, start / total, end / total));
}

/** @param {Evaluation} evaluation @returns {Lane[]} */
function lanesOf({ id, runner, all }) {
  const timed = all.flatMap(({ detail, arm, outcome }) =>
    detail ? [{ detail, name: arm === "clean" || outcome === "fault" ? tone(outcome) : "weak" }] : [],
  );
  const stages = grouped(timed, ({ detail }) => detail[0]);
  return ["preflight", "qualify", "trials"]
    .filter((stage) => stages.has(stage))
    .map((stage, index) => {
      const trials = stages.get(stage) ?? [];
      const bars = trials.map(({ detail, name }) => /** @type {Lane["bars"][number]} */ ([name, detail[1], detail[2]]));
      return { name: index ? "" : `${id} on ${runner.name}`, stage, note: count(trials.length, "trial"), bars };
    });
}

export function timeline() {
  if (!page.opening) return false;
  const [digest, check] = page.opening;
  const measured = evaluations.flatMap(lanesOf);
  const last = measured.flatMap(({ bars }) => bars).reduce((latest, bar) => Math.max(latest, bar[2]), digest + check);
  const total = Math.max(page.result.duration_ms, last, 1);
  /** @type {(stage: string, start: number, end: number) => Lane} */
  const whole = (stage, start, end) => ({
    name: "",
    stage,
    note: duration(end - start),
    bars: [["plain", start, end]],
  });
  const lanes = [
    whole("digest", 0, digest),
    whole("check", digest, digest + check),
    ...measured,
    whole("score", last, total),
  ];
  const draw = (/** @type {Lane} */ { name, stage, note, bars }) =>
    el(
      "div",
      name || bars[0]?.[0] === "plain" ? "lane first" : "lane",
      el("b", "", name),
      el("span", "muted", stage),
      el("span", "track", merged(bars, total)),
      el("span", "muted", note),
    );
  const holder = el("div", "");
  const more = paged(holder, lanes, draw, 33);
  const axis = el(
    "div",
    "lane",
    el("b", ""),
    el("span", ""),
    el(
      "span",
      "axis muted",
      [0, 0.5, 1].map((share) => el("span", "", duration(share * total))),
    ),
  );
  const key = [
    ["good", "passed"],
    ["bad", "failed"],
    ["warn", "fault"],
    ["weak", "for a probe or a control"],
  ].map(([name, meaning]) => el("span", `key ${name}`, meaning));
  return el(
    "div",
    "card body",
    axis,
    holder,
    more,
    el("p", "legend", key, "Each part of a resumed or merged run is timed from its own start."),
  );
}
