import { EntitySchema, type EntitySchemaColumnOptions } from "typeorm";

export class Account {
  id = "";
  balance = 0n;
}

export class Transfer {
  id = "";
  from = "";
  to = "";
  value = 0n;
  blockNumber = 0;
  timestamp = 0;
  transactionHash = "";
}

const text: EntitySchemaColumnOptions = { type: "text" };
const integer: EntitySchemaColumnOptions = { type: "int4" };
const bigint: EntitySchemaColumnOptions = { type: "numeric", transformer: { to: String, from: BigInt } };
const id = { ...text, primary: true };

export const accounts = new EntitySchema<Account>({ name: "Account", target: Account, columns: { id, balance: bigint } });

export const transfers = new EntitySchema<Transfer>({
  name: "Transfer",
  target: Transfer,
  columns: { id, from: text, to: text, value: bigint, blockNumber: integer, timestamp: integer, transactionHash: text },
});
