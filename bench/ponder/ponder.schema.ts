import { index, onchainTable } from "ponder";

export const account = onchainTable("account", (column) => ({
  id: column.text().primaryKey(),
  balance: column.bigint().notNull(),
}));

export const transfer = onchainTable(
  "transfer",
  (column) => ({
    id: column.text().primaryKey(),
    from: column.text().notNull(),
    to: column.text().notNull(),
    value: column.bigint().notNull(),
    blockNumber: column.integer().notNull(),
    timestamp: column.integer().notNull(),
    transactionHash: column.text().notNull(),
  }),
  (table) => ({ senders: index().on(table.from), receivers: index().on(table.to) }),
);
