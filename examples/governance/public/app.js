// The proposals, kept current by subscriptions. Text from the chain is only ever set as text.

/**
 * @typedef {{ voter: string, reason: string }} Vote
 * @typedef {Record<"id" | "proposer" | "description" | "status" | "createdAt" | Tally, string> &
 *   { quorum: string | null, governor: { name: string, decimals: number }, votes: Vote[] }} Proposal
 * @typedef {"forVotes" | "againstVotes" | "abstainVotes"} Tally
 * @typedef {{ proposals?: Proposal[], chainStatus?: { height: number | null }[] }} Data
 */

const SUBSCRIPTIONS = [
  `subscription {
    proposals(orderBy: [blockNumber_DESC, id_ASC], limit: 200) {
      id proposer description status createdAt forVotes againstVotes abstainVotes quorum
      governor { name decimals }
      votes(where: { reason_not_eq: "" }, orderBy: id_DESC, limit: 1) { voter reason }
    }
  }`,
  "subscription { chainStatus { height } }",
];
const STATUSES = ["Pending", "Active", "Succeeded", "Queued", "Executed", "Defeated", "Canceled"];
/** @type {Tally[]} */
const TALLIES = ["forVotes", "againstVotes", "abstainVotes"];
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @type {Proposal[]} */
let proposals = [];
let chosen = "All";
/** @type {Map<string, HTMLElement>} */
const cards = new Map();

/** @type {(selector: string, within?: ParentNode) => HTMLElement} */
const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));
/** @type {(address: string) => string} */
const short = (address) => (address ? `${address.slice(0, 6)}…${address.slice(-4)}` : "an unknown account");

/** @type {(proposal: Proposal) => HTMLElement} */
function drawCard(proposal) {
  const template = /** @type {HTMLTemplateElement} */ (find("#card"));
  const card = cards.get(proposal.id) ?? /** @type {HTMLElement} */ (find("article", template.content).cloneNode(true));
  cards.set(proposal.id, card);
  /** @type {(amount: string | number) => string} */
  const tokens = (amount) => compact.format(Number(amount) / 10 ** proposal.governor.decimals);
  const [title, ...rest] = proposal.description.split("\n").map((line) => line.replace(/^#+/, "").trim()).filter(Boolean);
  const [vote] = proposal.votes;
  const missing = BigInt(proposal.quorum ?? 0) - BigInt(proposal.forVotes) - BigInt(proposal.abstainVotes);
  const quorum = missing > 0n ? `${tokens(Number(missing))} short of the quorum of` : "Reached the quorum of";
  const day = new Date(proposal.createdAt).toLocaleDateString("en", { dateStyle: "medium" });
  const texts = {
    title: title?.slice(0, 140) ?? `Proposal ${proposal.id.slice(0, 10)}`,
    status: proposal.status,
    meta: `By ${short(proposal.proposer)} · ${day}`,
    summary: rest.join(" ").slice(0, 400),
    reason: vote ? `“${vote.reason.slice(0, 300)}” ${short(vote.voter)}` : "",
    quorum: proposal.quorum === null ? "" : `${quorum} ${tokens(proposal.quorum)}`,
    ...Object.fromEntries(TALLIES.map((tally) => [tally, tokens(proposal[tally])])),
  };
  for (const [part, text] of Object.entries(texts)) find(`[data-part="${part}"]`, card).textContent = text;
  const total = TALLIES.reduce((sum, tally) => sum + Number(proposal[tally]), 0) || 1;
  for (const tally of TALLIES) find(`[data-bar="${tally}"]`, card).style.width = `${(100 * Number(proposal[tally])) / total}%`;
  card.dataset.status = proposal.status;
  return card;
}

/** @type {(status: string) => Proposal[]} */
const withStatus = (status) => proposals.filter((proposal) => status === "All" || proposal.status === status);

/** @type {(status: string) => HTMLElement} */
function drawFilter(status) {
  const button = document.createElement("button");
  button.textContent = `${status} ${withStatus(status).length}`;
  button.ariaPressed = String(status === chosen);
  button.addEventListener("click", () => {
    chosen = status;
    draw();
  });
  return button;
}

/** @type {() => void} */
function draw() {
  find("#name").textContent = document.title = proposals[0]?.governor.name ?? "Proposals";
  const offered = ["All", ...STATUSES].filter((status) => status === chosen || withStatus(status).length > 0);
  find("#filters").replaceChildren(...offered.map(drawFilter));
  const [list, shown] = [find("#proposals"), withStatus(chosen).map(drawCard)];
  // Cards that stay in place let their bars glide.
  if (shown.length !== list.children.length || shown.some((card, at) => card !== list.children[at])) {
    list.replaceChildren(...shown);
  }
}

/** @type {(text: string, isLive: boolean) => void} */
function showLink(text, isLive) {
  find("#link").textContent = text;
  find("#link").classList.toggle("live", isLive);
}

/** @type {() => void} */
function connect() {
  const socket = new WebSocket(new URL("../graphql", location.href).href.replace("http", "ws"), "graphql-transport-ws");
  /** @type {(message: object) => void} */
  const send = (message) => socket.send(JSON.stringify(message));
  socket.addEventListener("open", () => send({ type: "connection_init" }));
  socket.addEventListener("message", (message) => {
    /** @type {{ type: string, payload?: { data?: Data } }} */
    const { type, payload } = JSON.parse(message.data);
    if (type === "ping") send({ type: "pong" });
    if (type === "error") socket.close();
    if (type === "connection_ack") {
      SUBSCRIPTIONS.forEach((query, id) => send({ type: "subscribe", id: String(id), payload: { query } }));
    }
    const height = payload?.data?.chainStatus?.[0]?.height;
    if (typeof height === "number") showLink(`Live at block ${height.toLocaleString("en")}`, true);
    if (payload?.data?.proposals) {
      proposals = payload.data.proposals;
      draw();
    }
  });
  socket.addEventListener("close", () => {
    showLink("Reconnecting", false);
    setTimeout(connect, 1000);
  });
}

connect();
