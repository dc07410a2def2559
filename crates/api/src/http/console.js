// Starts GraphiQL. Where its files could not be had, a plain console runs queries and subscriptions.

/**
 * @typedef {{ name: string | null, kind: string, ofType?: TypeRef }} TypeRef
 * @typedef {{ name: string, type: TypeRef, args: { name: string }[] }} Field
 * @typedef {{ data: { __schema: { types: { name: string, fields: Field[] | null }[] } } }} Introspection
 */

const url = location.origin + location.pathname;
const subscriptionUrl = url.replace("http", "ws");
const defaultQuery = "subscription {\n  chainStatus {\n    name\n    height\n    ready\n  }\n}\n";
const INTROSPECTION = `{ __schema { types { name fields { name args { name }
  type { name kind ofType { name kind ofType { name kind ofType { name kind } } } } } } } }`;

/** @type {(id: string) => HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const editor = /** @type {HTMLTextAreaElement} */ (element("query"));
/** @type {WebSocket | undefined} */
let running;

/** @type {(query: string, receive: (payload: unknown) => void) => WebSocket} */
function execute(query, receive) {
  const socket = new WebSocket(subscriptionUrl, "graphql-transport-ws");
  socket.addEventListener("open", () => socket.send('{"type":"connection_init"}'));
  socket.addEventListener("error", () => receive("The server cannot be reached."));
  socket.addEventListener("message", (message) => {
    /** @type {{ type: string, payload: unknown }} */
    const { type, payload } = JSON.parse(message.data);
    if (type === "connection_ack") socket.send(JSON.stringify({ type: "subscribe", id: "1", payload: { query } }));
    if (type === "next" || type === "error") receive(payload);
    if (type === "complete" || type === "error") socket.close();
  });
  return socket;
}

/** @type {() => void} */
function run() {
  running?.close();
  running = execute(editor.value, (payload) => (element("result").textContent = JSON.stringify(payload, null, 2)));
}

/** @type {(type: TypeRef) => TypeRef} */
const named = (type) => (type.ofType ? named(type.ofType) : type);

/** @type {(payload: unknown) => void} */
function offerQueries(payload) {
  const types = /** @type {Partial<Introspection>} */ (payload).data?.["__schema"].types ?? [];
  /** @type {(name: string | null) => Field[]} */
  const fieldsOf = (name) => types.find((type) => type.name === name)?.fields ?? [];
  for (const list of fieldsOf("Query").filter((field) => field.args.some((arg) => arg.name === "limit"))) {
    const plain = fieldsOf(named(list.type).name).filter((field) => ["SCALAR", "ENUM"].includes(named(field.type).kind));
    const button = element("fields").appendChild(document.createElement("button"));
    button.textContent = list.name;
    button.addEventListener("click", () => {
      editor.value = `{\n  ${list.name}(limit: 10) {\n${plain.map((field) => `    ${field.name}\n`).join("")}  }\n}\n`;
      run();
    });
  }
}

const [GraphiQL, React, ReactDOM] = ["GraphiQL", "React", "ReactDOM"].map((name) => Reflect.get(globalThis, name));
if (GraphiQL && React && ReactDOM) {
  const fetcher = GraphiQL.createFetcher({ url, subscriptionUrl });
  element("root").style.height = "100dvh";
  ReactDOM.createRoot(element("root")).render(React.createElement(GraphiQL, { fetcher, defaultQuery }));
} else {
  element("console").hidden = false;
  editor.value = defaultQuery;
  element("run").addEventListener("click", run);
  editor.addEventListener("keydown", (key) => key.key === "Enter" && (key.ctrlKey || key.metaKey) && run());
  execute(INTROSPECTION, offerQueries);
}
