import { onSubmission } from "chainwake";
import { Order } from "chainwake/model";

/** The data is whatever the buyer sent. */
type Contact = { name?: unknown; email?: unknown } | null;

const text = (value: unknown): string => (typeof value === "string" ? value.slice(0, 200) : "");

onSubmission<Contact>("order", ({ hash, from, data, status, final, events }, ctx) => {
  // If a speed-up replaced the payment, the data comes again under the new hash.
  if (status !== "pending" && status !== "succeeded") return ctx.store.remove(Order, hash);

  const purchase = events.find((event) => event.name === "Shop.Ordered")?.args;
  const order = new Order({
    id: hash,
    buyer: from ?? "",
    status: status === "pending" ? "Pending" : final ? "Final" : "Paid",
    item: purchase && BigInt(purchase.item),
    paid: purchase?.paid,
    name: text(data?.name),
    email: text(data?.email),
  });
  ctx.store.upsert(order);
});
