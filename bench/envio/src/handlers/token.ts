import { indexer } from "envio";

indexer.onEvent({ contract: "Token", event: "Transfer" }, async ({ event, context }) => {
  const { from, to, value } = event.params;
  // Reading both at once lets Envio's preload pass fetch a whole batch's accounts together.
  const [sender, receiver] = await Promise.all([context.Account.get(from), context.Account.get(to)]);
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
});
