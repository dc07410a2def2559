import assert from "node:assert/strict";
import { Client, fetchExchange, subscriptionExchange } from "@urql/core";
import { buildClientSchema, getIntrospectionQuery, validateSchema } from "graphql";
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const url = process.argv[2];
const newest = "subscription { transfers(orderBy: id_DESC, limit: 1) { blockNumber } }";
const sockets = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 });

function assertGrows(results) {
  const [first, second] = results.map(({ data }) => data.transfers[0].blockNumber);
  assert.ok(second > first, `${first}, then ${second}`);
}

const results = [];
for await (const result of sockets.iterate({ query: newest })) {
  if (results.push(result) === 2) break;
}
assertGrows(results);
await assert.rejects(sockets.iterate({ query: "subscription { nope }" }).next(), ([error]) => /nope/.test(error.message));

const forwardSubscription = (request) => ({ subscribe: (sink) => ({ unsubscribe: sockets.subscribe(request, sink) }) });
const urql = new Client({ url, exchanges: [fetchExchange, subscriptionExchange({ forwardSubscription })] });
const accounts = await urql.query("query ($limit: Int) { accounts(limit: $limit) { id } }", { limit: 3 });
assert.equal(accounts.data.accounts.length, 3);
assert.match((await urql.query("{ nope }", {})).error.graphQLErrors[0].message, /nope/);
const introspection = await urql.query(getIntrospectionQuery(), {});
assert.deepEqual(validateSchema(buildClientSchema(introspection.data)), []);

const pushed = [];
await new Promise((resolve) => urql.subscription(newest, {}).subscribe((result) => pushed.push(result) === 2 && resolve()));
assertGrows(pushed);
await sockets.dispose();
