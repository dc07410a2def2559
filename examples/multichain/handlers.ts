import { on } from "chainwake";
import { Balance, Holder, Transfer } from "chainwake/model";

on("Token.Transfer", (event, { store }) => {
  const { id, chain, args, block, transactionHash } = event;
  const timestamp = new Date(block.timestamp);
  store.insert(new Transfer({ id, chain, ...args, blockNumber: block.number, timestamp, transactionHash }));

  for (const [address, change] of [[args.from, -args.value], [args.to, args.value]] as const) {
    // Chains have no order among them. Both write this row, which is right because sums commute.
    const holder = store.get(Holder, address) ?? new Holder({ id: address, total: 0n });
    holder.total += change;
    store.upsert(holder);

    const key = `${chain}-${address}`;
    const balance = store.get(Balance, key) ?? new Balance({ id: key, holder, chain, amount: 0n });
    balance.amount += change;
    store.upsert(balance);
  }
});
