// Pays, submits the contact details, waits until the order can be read, and shows it.

/**
 * @typedef {{ request(call: { method: string, params?: unknown[] }): Promise<string> }} Wallet
 * @typedef {{ id: number, contracts: { Shop: string[] }, typedData: object }} Chain
 * @typedef {{ status: string, indexed: boolean, replacedBy: string | null }} Progress
 */

const CHAIN = "mainnet";
const PRICE = 10n ** 16n;
/** The selector of `buy(uint32)`. */
const BUY = "0x7db5bd52";

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const button = /** @type {HTMLButtonElement} */ (form.querySelector("button"));
/** A payment whose details have not reached the shop yet. Trying again must not pay twice. */
let unsubmitted = sessionStorage.getItem("unsubmitted");

/** @type {(id: "step" | "order", text: string) => void} */
function show(id, text) {
  /** @type {HTMLElement} */ (document.getElementById(id)).textContent = text;
}

/** @type {(hash: string | null) => void} */
function remember(hash) {
  unsubmitted = hash;
  sessionStorage.setItem("unsubmitted", hash ?? "");
  button.textContent = hash ? "Send my details again" : "Pay 0.01 ETH";
}

/** @type {<Answer>(path: string, body?: object) => Promise<Answer>} */
async function ask(path, body) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`../${path}`, body && post);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error ?? response.statusText);
  return answer;
}

/** @type {(hash: string, unseen?: number) => Promise<string>} Gives the hash that was mined, which a speed-up changes. */
async function waitFor(hash, unseen = 0) {
  /** @type {Progress} */
  const { status, indexed, replacedBy } = await ask(`transactions/${CHAIN}/${hash}?wait=indexed`);
  if (status === "dropped" || status === "reverted") throw new Error(`The payment was ${status}.`);
  if (unseen > 10) throw new Error("The shop has not seen the payment. Look in your wallet.");
  return indexed && !replacedBy ? hash : waitFor(replacedBy ?? hash, status === "unknown" ? unseen + 1 : 0);
}

/** @type {(wallet: Wallet, fields: FormData) => Promise<void>} */
async function order(wallet, fields) {
  /** @type {{ chains: Record<string, Chain> }} */
  const { chains } = await ask("submissions");
  const { id, contracts, typedData } = chains[CHAIN];
  const [from] = await wallet.request({ method: "eth_requestAccounts" });
  if (Number(await wallet.request({ method: "eth_chainId" })) !== id) throw new Error(`Switch your wallet to chain ${id}.`);

  show("step", "Confirm the payment in your wallet.");
  const item = Number(fields.get("item")).toString(16).padStart(64, "0");
  const payment = { from, to: contracts.Shop[0], value: `0x${PRICE.toString(16)}`, data: BUY + item };
  const hash = unsubmitted || (await wallet.request({ method: "eth_sendTransaction", params: [payment] }));
  remember(hash);

  show("step", "Sign your details, to show that the payment is yours.");
  const data = { name: fields.get("name"), email: fields.get("email") };
  const signed = JSON.stringify({ ...typedData, message: { hash, kind: "order", data: JSON.stringify(data) } });
  const signature = await wallet.request({ method: "eth_signTypedData_v4", params: [from, signed] });
  await ask("submissions", { chain: CHAIN, hash, kind: "order", data, signature });
  remember(null);

  show("step", "Waiting for the payment.");
  const query = "query ($id: String!) { orderById(id: $id) { id status item } }";
  /** @type {{ data: { orderById: { id: string, status: string, item: string } | null } }} */
  const { data: { orderById } } = await ask("graphql", { query, variables: { id: await waitFor(hash) } });
  if (!orderById) throw new Error("The payment was cancelled.");
  show("step", "");
  show("order", `${orderById.status}: item ${orderById.item}, order ${orderById.id}`);
}

remember(unsubmitted);
form.addEventListener("submit", (submit) => {
  submit.preventDefault();
  /** @type {Wallet | undefined} */
  const wallet = Reflect.get(window, "ethereum");
  if (!wallet) return show("step", "This page needs a wallet in the browser.");
  button.disabled = true;
  show("order", "");
  order(wallet, new FormData(form))
    .catch((error) => show("step", error.message))
    .finally(() => (button.disabled = false));
});
