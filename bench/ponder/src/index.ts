import { ponder } from "ponder:registry";
import { account, transfer } from "ponder:schema";

ponder.on("Token:Transfer", async ({ event, context: { chain, db } }) => {
  const [from, to, value] = [event.args.from.toLowerCase(), event.args.to.toLowerCase(), event.args.value];
  await db.insert(transfer).values({
    id: `${chain.id}-${event.block.number}-${event.log.logIndex}`,
    from,
    to,
    value,
    blockNumber: Number(event.block.number),
    timestamp: Number(event.block.timestamp),
    transactionHash: event.transaction.hash,
  });
  const add = (id: string, amount: bigint): Promise<unknown> =>
    db
      .insert(account)
      .values({ id, balance: amount })
      .onConflictDoUpdate(({ balance }) => ({ balance: balance + amount }));
  await add(from, -value);
  await add(to, value);
});
