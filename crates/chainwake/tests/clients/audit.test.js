import assert from "node:assert/strict";
import { auditServer } from "graphql-http";

const results = await auditServer({ url: process.argv[2] });
const failed = results.filter(({ status }) => status !== "ok");
assert.ok(results.length > 40);
assert.deepEqual(
  failed.map(({ status, name, reason }) => `${status}: ${name}: ${reason}`),
  [],
);
