import { EvmBatchProcessor } from "@subsquid/evm-processor";
import { TypeormDatabase } from "@subsquid/typeorm-store";
import { Account, Transfer } from "./lib/model/index.ts";

const TRANSFER = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
const { BENCH_RPC = "", BENCH_TOKEN = "", BENCH_END } = process.env;

/** Every balance stays in memory, so a batch reads nothing. */
const known = new Map<string, Account>();

new EvmBatchProcessor()
  .setRpcEndpoint(BENCH_RPC)
  .setFinalityConfirmation(64)
  .setBlockRange({ from: 0, to: Number(BENCH_END) })
  .setFields({ log: { transactionHash: true } })
  .addLog({ address: [BENCH_TOKEN], topic0: [TRANSFER] })
  .run(new TypeormDatabase(), async ({ blocks, store }) => {
    const transfers: Transfer[] = [];
    const changed = new Set<Account>();
    const add = (id: string, amount: bigint): void => {
      const account = known.get(id) ?? Object.assign(new Account(), { id });
      account.balance += amount;
      known.set(id, account);
      changed.add(account);
    };
    for (const { header, logs } of blocks) {
      for (const { topics, data, logIndex, transactionHash } of logs) {
        const [from, to, value] = [`0x${topics[1].slice(26)}`, `0x${topics[2].slice(26)}`, BigInt(data)];
        const place = { id: `31337-${header.height}-${logIndex}`, blockNumber: header.height, timestamp: header.timestamp / 1000 };
        transfers.push(Object.assign(new Transfer(), place, { from, to, value, transactionHash }));
        add(from, -value);
        add(to, value);
      }
    }
    await store.insert(transfers);
    await store.upsert([...changed]);
  });
