import { Pool, PoolHour, Swap, Token } from "chainwake/model";
import { emit, expect, mine, mockCall, store, test } from "chainwake/test";

const [token0, token1, pair, trader] = ["a0", "a1", "b0", "c0"].map((last) => `0x${last.padStart(40, "0")}`);

function createPair(): void {
  emit("V2Factory.PairCreated", { token0, token1, pair, count: 1n });
}

function swap(address: string): void {
  const amounts = { amount0In: 1_500_000n, amount1In: 0n, amount0Out: 0n, amount1Out: 250_000n };
  emit("V2Pair.Swap", { sender: trader, to: trader, ...amounts }, { address });
}

test("swaps of a factory's pair add up by the hour, and those of others are ignored", () => {
  mockCall("Token.symbol", "USD");
  mockCall("Token.decimals", 6n);
  createPair();
  swap(pair);
  swap(pair);
  swap(trader);
  mine({ seconds: 3600 });
  swap(pair);

  expect(store.get(Pool, pair)?.swapCount).toBe(3);
  expect(store.find(Swap)[0]).toMatchObject({ amount0: 1_500_000n, amount1: -250_000n });
  expect(store.find(PoolHour).map((hour) => `${hour.volume0} ${hour.volume1}`)).toEqual(["3 0.5", "1.5 0.25"]);
});

test("a token may revert, or give its symbol as bytes32", () => {
  mockCall("Token.symbol", new Error("no such function"));
  mockCall("Token.decimals", new Error("no such function"));
  mockCall("OldToken.symbol", "0x4d4b52".padEnd(66, "0"), { address: token1 });
  createPair();

  expect(store.find(Token)).toMatchObject([{ symbol: null, decimals: null }, { symbol: "MKR" }]);
});
