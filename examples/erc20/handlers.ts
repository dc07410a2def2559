import { on, type Store } from "chainwake";
import { Account, Transfer } from "chainwake/model";

on("Token.Transfer", (event, { store }) => {
  const { from, to, value } = event.args;
  store.insert(
    new Transfer({
      id: event.id,
      from,
      to,
      value,
      blockNumber: event.block.number,
      timestamp: new Date(event.block.timestamp),
      transactionHash: event.transactionHash,
    }),
  );
  addToBalance(store, from, -value);
  addToBalance(store, to, value);
});

function addToBalance(store: Store, id: string, amount: bigint): void {
  const account = store.get(Account, id) ?? new Account({ id, balance: 0n });
  account.balance += amount;
  store.upsert(account);
}
