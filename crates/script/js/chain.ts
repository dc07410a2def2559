// The types of what comes from a chain.

export interface Block {
  number: number;
  hash: string;
  /** In milliseconds. */
  timestamp: number;
}

export interface Event<Args> {
  /** `<chain id>-<block>-<transaction index>-<log index>`, which sorts in chain order. */
  id: string;
  chain: string;
  address: string;
  args: Args;
  /** Only if a string in `args` is not UTF-8: the same arguments, with each string as 0x bytes. */
  rawArgs?: Args;
  logIndex: number;
  transactionHash: string;
  block: Block;
}

/** A field that the chain does not have is null. */
export interface Transaction {
  hash: string;
  from: string;
  to: string | null;
  value: bigint;
  input: string;
  nonce: number;
  gas: bigint;
  gasPrice: bigint | null;
  maxFeePerGas: bigint | null;
  maxPriorityFeePerGas: bigint | null;
}

export interface Receipt {
  transactionHash: string;
  /** 1 for success. */
  status: number | null;
  contractAddress: string | null;
  gasUsed: bigint;
  cumulativeGasUsed: bigint;
  effectiveGasPrice: bigint | null;
  l1Fee: bigint | null;
  logs: { address: string; topics: string[]; data: string; logIndex: number }[];
}

/** A block as `onBatch` gets it. */
export interface RawBlock {
  header: Header;
  logs: RawLog[];
}

export interface Header extends Block {
  id: string;
  height: number;
}

export interface RawLog {
  id: string;
  logIndex: number;
  transactionIndex: number;
  transactionHash: string;
  address: string;
  topics: string[];
  data: string;
  block: Header;
}
