import { createConfig } from "ponder";
import { erc20Abi, type Address } from "viem";

const { BENCH_RPC, BENCH_TOKEN, BENCH_END, BENCH_RANGE } = process.env;

export default createConfig({
  chains: {
    bench: {
      id: 31337,
      // Ponder holds each URL to 20 requests a second at first.
      rpc: Array.from({ length: 100 }, (_, copy) => `${BENCH_RPC}/${copy}`),
      ethGetLogsBlockRange: Number(BENCH_RANGE),
      disableCache: true,
    },
  },
  contracts: {
    Token: { chain: "bench", abi: erc20Abi, address: BENCH_TOKEN as Address, startBlock: 0, endBlock: Number(BENCH_END) },
  },
});
