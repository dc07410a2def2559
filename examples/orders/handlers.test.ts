import { Order } from "chainwake/model";
import { expect, store, submit, test } from "chainwake/test";

const buyer = "0x00000000000000000000000000000000000000a1";
const order = { hash: `0x${"11".repeat(32)}`, from: buyer, data: { name: "A buyer", email: "buyer@example.org" } };

test("an order waits for its payment", () => {
  submit("order", order);
  expect(store.get(Order, order.hash)).toMatchObject({ status: "Pending", email: "buyer@example.org", paid: null });

  submit("order", { ...order, status: "succeeded", events: [{ name: "Shop.Ordered", args: { buyer, item: 2, paid: 5n } }] });
  expect(store.get(Order, order.hash)).toMatchObject({ status: "Paid", item: 2n, paid: 5n });
});

test("an order whose payment fails is deleted", () => {
  submit("order", order);
  submit("order", { ...order, status: "reverted" });
  expect(store.count(Order)).toBe(0);
});
