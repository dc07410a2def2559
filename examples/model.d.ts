// The types of "chainwake/model" in these examples, so that their handlers can be type-checked.

type Class<Fields> = new (fields: { id: string } & Fields) => { id: string } & Fields;

export const Account: Class<{ balance: bigint }>;
export const Holder: Class<{ total: bigint }>;
export const Balance: Class<{ holder: { id: string }; chain: string; amount: bigint }>;
export const Transfer: Class<{
  chain?: string;
  from: string;
  to: string;
  value: bigint;
  blockNumber: number;
  timestamp: Date;
  transactionHash: string;
}>;
