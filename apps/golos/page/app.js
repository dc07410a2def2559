// The list, and with a name after `#` that account's page. Whatever comes from the chain is only ever set as text.

import { english, russian } from "./words.js";

/**
 * @typedef {keyof typeof english} Word
 * @typedef {typeof MEASURES[number]} Measure
 * @typedef {Record<Measure, number> & { rank: number, name: string, lastActive: number | null, isLikelyABot: boolean }} Standing
 * @typedef {{ height: number, time: number, isMadeUp: boolean }} Answer
 * @typedef {Answer & { pages: number, rows: Standing[] }} List
 * @typedef {Answer & {
 *   standing: Standing, created: number | null, hours: number[], months: { month: string, counts: number[] }[],
 *   signals: Record<string, { share: number, fires: boolean }>, posts: { title: string, created: number, voters: number }[],
 * }} Details
 */

const MEASURES = /** @type {const} */ (["liveFollowers", "followers", "posts", "comments", "votes"]);
const REFRESH = 10_000;

/** @type {(selector: string) => HTMLElement} */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const form = /** @type {HTMLFormElement} */ (find("form"));
let language = localStorage.getItem("language") ?? (navigator.language.startsWith("ru") ? "ru" : "en");
let [page, requests] = [0, 0];

/** @type {(word: string) => string} */
const say = (word) => (language === "ru" ? russian : english)[/** @type {Word} */ (word)];
/** @type {(count: number) => string} */
const number = (count) => count.toLocaleString(language);
/** @type {(seconds: number | null) => string} */
const date = (seconds) => (seconds ? new Date(seconds * 1000).toLocaleDateString(language) : say("unknown"));

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {(shows: boolean, word: Word) => Node | string} */
const tag = (shows, word) => (shows ? make("span", { className: "tag" }, say(word)) : "");

/** @type {(answer: List, by: string) => Node[]} */
function list({ rows, pages }, by) {
  if (rows.length === 0) return [make("p", {}, say("nobody"))];
  /** @type {(kind: string, rank: string, name: (Node | string)[], cell: (measure: Measure) => string) => Node} */
  const line = (kind, rank, name, cell) =>
    make("tr", {}, make(kind, {}, rank), make(kind, { className: "name" }, ...name),
      ...MEASURES.map((measure) => make(kind, { className: measure === by ? "measure chosen" : "measure" }, cell(measure))));
  /** @type {(row: Standing) => Node} */
  const standing = (row) =>
    line("td", number(row.rank), [make("a", { href: `#${row.name}` }, row.name), tag(row.isLikelyABot, "bot")], (it) => number(row[it]));
  /** @type {(word: Word, to: number) => Node} */
  const turn = (word, to) => make("button", { disabled: to < 0 || to >= pages, onclick: () => ((page = to), show()) }, say(word));
  return [
    make("table", {}, line("th", "№", [say("account")], say), ...rows.map(standing)),
    make("nav", {}, turn("previous", page - 1), `${number(page + 1)} / ${number(pages)}`, turn("next", page + 1)),
  ];
}

/** @type {(bars: { label: string, parts: number[] }[]) => Node[]} */
function chart(bars) {
  const highest = Math.max(1, ...bars.map(({ parts }) => parts.reduce((sum, part) => sum + part)));
  /** @type {(count: number, position: number) => Node} */
  const part = (count, position) => {
    const element = make("div", { className: `part${position}` });
    element.style.height = `${(100 * count) / highest}%`;
    return element;
  };
  const columns = bars.map(({ label, parts }) => make("div", { title: `${label}: ${parts.join(", ")}` }, ...parts.map(part)));
  const ends = [bars[0], bars.at(-1)].map((bar) => make("span", {}, bar?.label ?? ""));
  return [make("div", { className: "chart" }, ...columns), make("nav", { className: "axis" }, ...ends)];
}

/** @type {(answer: Details) => Node[]} */
function details({ standing, created, months, hours, signals, posts }) {
  const figures = /** @type {const} */ (["rank", ...MEASURES]).map((it) => make("div", {}, make("b", {}, number(standing[it])), say(it)));
  const keys = ["posts", "comments", "votes"].flatMap((word, at) => [make("span", { className: `key part${at}` }), say(word)]);
  const signs = Object.entries(signals).map(([word, { share, fires }]) =>
    make("li", {}, `${say(word)}: `, make("b", {}, `${Math.round(100 * share)}%`), tag(fires, "fires")));
  const titles = posts.map((post) => make("li", {}, post.title, make("small", {}, ` · ${date(post.created)} · ▲ ${number(post.voters)}`)));
  return [
    make("h2", {}, `@${standing.name}`, tag(standing.isLikelyABot, "bot")),
    make("p", {}, `${say("created")}: ${date(created)} · ${say("lastActive")}: ${date(standing.lastActive)}`),
    make("div", { className: "figures" }, ...figures),
    make("h3", {}, say("months")),
    ...chart(months.map(({ month, counts }) => ({ label: month, parts: counts }))),
    make("small", {}, ...keys),
    make("h3", {}, say("hours")),
    ...chart(hours.map((count, hour) => ({ label: `${hour}:00`, parts: [count] }))),
    make("h3", {}, say("signals")),
    make("small", {}, say("heuristic")),
    make("ul", {}, ...signs),
    make("h3", { hidden: posts.length === 0 }, say("latest")),
    make("ul", {}, ...titles),
  ];
}

async function show() {
  const [request, name, fields] = [++requests, location.hash.slice(1), new FormData(form)];
  [document.documentElement.lang, document.title, find("#search").hidden] = [language, say("title"), name !== ""];
  for (const element of document.querySelectorAll("[data-word]")) element.textContent = say(element.getAttribute("data-word") ?? "");
  if (!form.checkValidity()) return;
  const query = new URLSearchParams({ ...Object.fromEntries(fields), page: String(page) });
  const response = await fetch(`api/${name ? `accounts/${encodeURIComponent(name)}` : "ratings"}?${query}`).catch(() => null);
  const answer = response?.ok ? await response.json() : null;
  if (request !== requests) return;
  if (!answer) return find("main").replaceChildren(say(response?.status === 404 ? "nobody" : "failed"));
  find("main").replaceChildren(...(name ? details(answer) : list(answer, String(fields.get("by")))));
  find("footer").textContent = `${say("asOf")} ${number(answer.height)}, ${date(answer.time)}`;
  find("#made-up").hidden = !answer.isMadeUp;
}

form.addEventListener("input", () => ((page = 0), show()));
form.addEventListener("submit", (submit) => submit.preventDefault());
find("#language").addEventListener("click", () => {
  localStorage.setItem("language", (language = language === "ru" ? "en" : "ru"));
  show();
});
addEventListener("hashchange", show);
setInterval(show, REFRESH);
show();
