// The status page. Whatever comes from the server is only ever set as text.

/**
 * @typedef {string | true | null} Problem Without the token, `true` stands for its text.
 * @typedef {{
 *   name: string, start: number, height: number | null, lag: number | null, events: number, skipped: number, undecodable: number,
 *   ready: boolean, running: boolean, stalled: boolean, problem: Problem, blocksPerSecond: number, eventsPerSecond: number,
 *   vitals: {
 *     bottleneck: keyof typeof VERDICTS, speeds: [number, number][], recentReorgs: { first: number, last: number, time: number }[],
 *     endpoints: { origin: string, calls: number, errors: number, isFailing: boolean }[],
 *   },
 * }} Chain
 * @typedef {{
 *   chains: Chain[], rebuild: Chain[], skipped: Problem[], openSubmissions: number,
 *   sinks: { topic: string, backlog: number, problem: Problem }[],
 * }} Report
 * @typedef {Node | string} Child
 */

const VERDICTS = {
  idle: "Nothing holds it up.",
  node: "The node is the bottleneck.",
  handlers: "The handlers are the bottleneck.",
  database: "The database is the bottleneck.",
};
const token = /** @type {HTMLInputElement} */ (document.querySelector("input"));

/** @type {(tag: string, properties: object, ...children: Child[]) => HTMLElement} */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return Object.assign(made, properties);
}

/** @type {(count: number) => string} */
const whole = (count) => count.toLocaleString("en", { maximumFractionDigits: count < 10 ? 1 : 0 });
/** @type {(className: string, text: string) => Node} */
const badge = (className, text) => element("span", { className }, text);

/** @type {(problem: Problem) => string} */
function explain(problem) {
  if (problem === true) /** @type {HTMLElement} */ (token.parentElement).hidden = false;
  return problem === true ? "There is an error, which `chainwake status` shows." : (problem ?? "");
}

/** @type {(title: string, head: string[], rows: Child[][]) => Node[]} */
function table(title, head, rows) {
  /** @type {(tag: string) => (cells: Child[]) => Node} */
  const line = (tag) => (cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  return rows.length === 0 ? [] : [element("table", {}, line("th")([title, ...head]), ...rows.map(line("td")))];
}

/** @type {(chain: Chain, title: string) => Node} */
function card(chain, title) {
  const { height, lag, vitals } = chain;
  const [done, highest] = [(height ?? chain.start) - chain.start, Math.max(1, ...vitals.speeds.map(([, events]) => events))];
  const [mood, state] = chain.ready ? ["good", "up to date"] : chain.stalled ? ["bad", "stalled"] : chain.running ? ["busy", "indexing"] : ["bad", "no indexer"];
  const left = lag && chain.blocksPerSecond > 0 ? `, about ${whole(lag / chain.blocksPerSecond / 60)} min` : "";
  const bars = vitals.speeds.map(([blocks, events]) =>
    element("div", { title: `${whole(events)} events/s, ${whole(blocks)} blocks/s`, style: `height: ${(100 * events) / highest}%` }));
  return element("section", {},
    element("div", { className: "row" }, element("h2", {}, title), badge(mood, state), chain.running ? VERDICTS[vitals.bottleneck] : ""),
    element("progress", { max: done + (lag ?? 1) || 1, value: lag === 0 ? done || 1 : done }),
    element("div", { className: "row" }, ...[
      height === null ? "No block yet" : `Block ${whole(height)}`,
      lag ? `${whole(lag)} to go${left}` : "",
      `${whole(chain.events)} events`,
      chain.skipped ? `${whole(chain.skipped)} failed` : "",
      chain.undecodable ? `${whole(chain.undecodable)} undecodable` : "",
    ].filter(Boolean).map((text) => element("span", {}, text))),
    element("p", { hidden: !chain.problem }, explain(chain.problem)),
    element("h3", {}, `${whole(chain.eventsPerSecond)} events and ${whole(chain.blocksPerSecond)} blocks a second`),
    element("div", { className: "chart" }, ...bars),
    ...table("Endpoint", ["Calls", "Errors", "State"], vitals.endpoints.map((it) =>
      [it.origin, whole(it.calls), whole(it.errors), it.isFailing ? badge("bad", "failing") : badge("good", "working")])),
    ...table("Reorg", ["Blocks undone"], vitals.recentReorgs.toReversed().map(({ first, last, time }) =>
      [new Date(time).toLocaleString(), `${whole(first)} to ${whole(last)}`])),
  );
}

/** @type {(report: Report) => Node[]} */
function render({ chains, rebuild, sinks, skipped, openSubmissions }) {
  const rest = [
    ...table("Sink", ["Waiting", "Problem"], sinks.map((sink) => [sink.topic, whole(sink.backlog), explain(sink.problem)])),
    ...table("Submissions that are not final", [], openSubmissions ? [[whole(openSubmissions)]] : []),
    ...table("Failed events", [], [...new Set(skipped)].map((error) => [explain(error)])),
  ];
  const cards = [...chains.map((chain) => card(chain, chain.name)), ...rebuild.map((chain) => card(chain, `Rebuild of ${chain.name}`))];
  return [...cards, element("section", { hidden: rest.length === 0 }, ...rest)];
}

async function refresh() {
  const response = await fetch("status.json", { headers: { authorization: `Bearer ${token.value}` } }).catch(() => null);
  const waiting = element("section", {}, response ? "Waiting for the database." : "The server does not answer.");
  document.querySelector("main")?.replaceChildren(...(response?.ok ? render(await response.json()) : [waiting]));
  setTimeout(refresh, 1000);
}

refresh();
