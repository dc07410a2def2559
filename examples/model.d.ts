// The types of "chainwake/model" in these examples, so that their handlers can be type-checked.

export class Account {
  constructor(fields: Account);
  id: string;
  balance: bigint;
}

export class Transfer {
  constructor(fields: Transfer);
  id: string;
  from: string;
  to: string;
  value: bigint;
  blockNumber: number;
  timestamp: Date;
  transactionHash: string;
}
