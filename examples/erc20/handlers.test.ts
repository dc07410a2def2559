import { Account, Transfer } from "chainwake/model";
import { emit, expect, store, test } from "chainwake/test";

const alice = "0x00000000000000000000000000000000000000a1";
const bob = "0x00000000000000000000000000000000000000b0";

test("a transfer is recorded and moves both balances", () => {
  emit("Token.Transfer", { from: alice, to: bob, value: 5n });
  const { id } = emit("Token.Transfer", { from: bob, to: alice, value: 2n });

  expect(store.get(Transfer, id)).toMatchObject({ from: bob, to: alice, value: 2n });
  expect(store.get(Account, alice)?.balance).toBe(-3n);
  expect(store.get(Account, bob)?.balance).toBe(3n);
});
