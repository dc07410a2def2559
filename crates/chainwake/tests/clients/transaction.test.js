// Arguments: the API, and a transaction that is about to become final.

import assert from "node:assert/strict";
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const [url, hash] = process.argv.slice(2);
const client = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket });
const query = `subscription { chainTransaction(chain: "mainnet", hash: "${hash}") { final } }`;
const heard = [];
for await (const { data } of client.iterate({ query })) {
  if (heard.push(data.chainTransaction.final) === 2) break;
}
assert.deepEqual(heard, [false, true]);
await client.dispose();
