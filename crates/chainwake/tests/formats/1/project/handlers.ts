import { on, onSetup, onSubmission, onTimer } from "chainwake";
import { Account, Note, Transfer } from "chainwake/model";

on("Token.Transfer", ({ id, args, block, transactionHash }, { store }) => {
  store.insert(new Transfer({ id, ...args, blockNumber: block.number, timestamp: new Date(block.timestamp), transactionHash }));
  for (const [account, change] of [[args.from, -args.value], [args.to, args.value]] as const) {
    store.upsert(new Account({ id: account, balance: (store.get(Account, account)?.balance ?? 0n) + change }));
  }
});

onSetup((ctx) => ctx.schedule("note", { block: 10 }, "due"));
onTimer("note", (text: string, { store }) => store.upsert(new Note({ id: "timer", text })));
onSubmission<string>("note", ({ data }, { store }) => store.upsert(new Note({ id: "submission", text: data })));
