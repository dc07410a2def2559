import { Balance, Holder } from "chainwake/model";
import { emit, expect, store, test } from "chainwake/test";

const alice = "0x00000000000000000000000000000000000000a1";
const bob = "0x00000000000000000000000000000000000000b0";

test("a holder's total is the sum of its balances on both chains", () => {
  emit("Token.Transfer", { from: alice, to: bob, value: 5n }, { chain: "mainnet" });
  emit("Token.Transfer", { from: alice, to: bob, value: 2n }, { chain: "base" });

  expect(store.get(Balance, `base-${bob}`)?.amount).toBe(2n);
  expect(store.get(Holder, bob)?.total).toBe(7n);
});
