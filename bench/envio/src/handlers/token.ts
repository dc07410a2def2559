import { createEffect, indexer, S } from "envio";
import { http, numberToHex, type Hex } from "viem";

const workload = process.env.ENVIO_BENCH_WORKLOAD;
const node = http(process.env.ENVIO_BENCH_RPC, { batch: { batchSize: 100 }, timeout: 60_000 })({});

/** `quote(uint256)`. Envio's preload pass starts all of a batch's effects at once. */
const quote = createEffect(
  { name: "quote", input: { to: S.string, amount: S.bigint, block: S.number }, output: S.bigint, rateLimit: false },
  async ({ input: { to, amount, block } }) => {
    const data = `0xed1bd76c${amount.toString(16).padStart(64, "0")}`;
    return BigInt((await node.request({ method: "eth_call", params: [{ to, data }, numberToHex(block)] })) as Hex);
  },
);

indexer.onEvent({ contract: "Token", event: "Transfer" }, async ({ event, context }) => {
  const { from, to } = event.params;
  // Reading all at once lets the preload pass fetch a whole batch's rows together.
  const [sender, receiver, total, value] = await Promise.all([
    context.Account.get(from),
    context.Account.get(to),
    workload === "snapshots" ? context.Snapshot.get("now") : undefined,
    workload === "calls"
      ? context.effect(quote, { to: event.srcAddress, amount: event.params.value, block: event.block.number })
      : event.params.value,
  ]);
  if (context.isPreload) return;

  context.Transfer.set({
    id: `${event.chainId}-${event.block.number}-${event.logIndex}`,
    from,
    to,
    value,
    blockNumber: event.block.number,
    timestamp: event.block.timestamp,
    transactionHash: event.transaction.hash,
  });
  const moved = from === to ? 0n : value;
  context.Account.set({ id: from, balance: (sender?.balance ?? 0n) - moved });
  context.Account.set({ id: to, balance: (receiver?.balance ?? 0n) + moved });
  if (workload === "snapshots") context.Snapshot.set({ id: "now", volume: (total?.volume ?? 0n) + value });
});

if (workload === "factory") {
  indexer.contractRegister({ contract: "Factory", event: "Transfer" }, async ({ event, context }) => {
    context.chain.Token.add(event.params.to);
  });
}

if (workload === "snapshots") {
  indexer.onBlock({ name: "hourly", where: () => ({ block: { number: { _every: 300 } } }) }, async ({ block, context }) => {
    const total = await context.Snapshot.get("now");
    context.Snapshot.set({ id: String(block.number), volume: total?.volume ?? 0n });
  });
}
