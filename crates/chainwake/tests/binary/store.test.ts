import { ArrayContains, Between, BigDecimal, In, IsNull, MoreThan, Not, StartsWith, onSetup } from "chainwake";
import { Level, Mint, Owner, Pet, Sample } from "chainwake/model";

const show = (value) => JSON.stringify(value, (_, item) => (typeof item === "bigint" ? `${item}n` : item));
const ids = (rows) => rows.map((row) => row.id).join(" ");

function same(actual, expected) {
  if (show(actual) !== show(expected)) throw new Error(`got ${show(actual)}, expected ${show(expected)}`);
}

function throws(call, message) {
  try {
    call();
  } catch (error) {
    return same(error.message.slice(0, message.length), message);
  }
  throw new Error(`nothing was thrown, expected ${message}`);
}

onSetup(function writesAndReads({ store }) {
  const ann = new Owner({ id: "ann", name: "Ann", age: 30 });
  store.insert([ann, new Owner({ id: "bob", name: "Bob" })]);
  store.insert(new Pet({ id: "cat", owner: ann, weight: 4.5 }));
  store.insert([new Pet({ id: "dog", owner: "ann" }), new Pet({ id: "eel", owner: { id: "bob" } })]);

  store.get(Owner, "ann").age = 99;
  same(store.get(Owner, "ann"), { id: "ann", name: "Ann", age: 30 });
  same([store.get(Owner, "nobody"), store.get(Owner, "ann") instanceof Owner], [undefined, true]);
  same(store.get(Pet, "cat"), { id: "cat", owner: { id: "ann" }, weight: 4.5 });

  store.upsert([new Owner({ id: "ann", name: "Anne" }), new Owner({ id: "bob", name: "Bob", age: 20 })]);
  store.save(new Pet({ id: "cat", weight: null }));
  same([store.get(Owner, "ann").age, store.get(Pet, "cat")], [30, { id: "cat", owner: { id: "ann" }, weight: null }]);
});

onSetup(function finds({ store }) {
  same(ids(store.find(Owner, { order: { age: "ASC" } })), "bob ann");
  same(ids(store.find(Pet, { order: { owner: { name: "DESC" } }, skip: 1, take: 1 })), "cat");
  same(ids(store.findBy(Pet, { owner: { name: StartsWith("An") } })), "cat dog");
  same(ids(store.findBy(Pet, [{ owner: "bob" }, { id: In(["cat"]) }])), "cat eel");
  same(ids(store.findBy(Owner, { pets: { id: "eel" }, age: Between(20, 29) })), "bob");
  same(ids(store.findBy(Owner, { age: Not(MoreThan(25)) })), "bob");
  same([store.countBy(Pet, { weight: null }), store.countBy(Pet, { weight: Not(IsNull()) }), store.count(Pet)], [3, 0, 3]);
  same(store.findOneBy(Pet, { owner: store.get(Owner, "bob") }).id, "eel");
  same(store.findOneBy(Owner, { name: "nobody" }), undefined);
  const loaded = store.get(Pet, { where: { id: "dog" }, relations: { owner: { pets: true } } });
  same([loaded.owner.name, ids(loaded.owner.pets)], ["Anne", "cat dog"]);

  throws(() => store.findOneBy(Owner, { id: undefined }), "Owner.id: the condition is undefined");
  throws(() => store.findBy(Owner, { nme: "x" }), "Owner has no field `nme`; did you mean `name`?");
  throws(() => store.find(Owner, { name: "x" }), "`name` is not one of the options");
  throws(() => store.findOneByOrFail(Owner, { name: "x" }), "no Owner matches");
});

onSetup(function values({ store }) {
  const fields = {
    id: "s",
    text: "é😀",
    flag: false,
    at: new Date(-1),
    big: -(2n ** 255n),
    dec: BigDecimal(1_500_000n, 6),
    bytes: "0xab00",
    json: { a: [1, null], b: "x" },
    level: Level.HIGH,
    bigs: [1n, 2n ** 70n],
    actions: [new Mint({ amount: 5n }), { isTypeOf: "Note", text: null, at: new Date(0) }],
  };
  store.insert(new Sample(fields));
  same(store.get(Sample, "s"), fields);
  same(store.findBy(Sample, { bigs: ArrayContains([2n ** 70n]), dec: "1.50" }), [fields]);
  same(store.get(Sample, "s").dec.times("0.1").plus(2n).div(3, 4), "0.7167");

  store.insert(new Sample({ id: "a\0b", text: "\ud800", json: { "\0": "\0" } }));
  const cleaned = store.get(Sample, "a\0b");
  same([cleaned.id, cleaned.text.includes("\ufffd"), cleaned.json], ["a\ufffdb", true, { "\ufffd": "\ufffd" }]);

  const refuses = (wrong, message) => throws(() => store.upsert(new Sample({ id: "s", ...wrong })), `Sample.${message}`);
  refuses({ text: 5 }, "text: expected a string, got `5`");
  refuses({ big: 1.5 }, "big: expected a bigint");
  refuses({ at: new Date(NaN) }, "at: expected a valid Date");
  refuses({ at: 1700000000 }, "at: expected a valid Date");
  refuses({ dec: 0.1 }, "dec: expected a BigDecimal or a string");
  refuses({ bytes: "0xabc" }, "bytes: expected 0x and an even number");
  refuses({ json: { n: 1n } }, "json: it is not JSON");
  refuses({ level: "HIGHT" }, "level: expected a Level, got `HIGHT`; did you mean `HIGH`?");
  refuses({ bigs: [1n, null] }, "bigs[1]: a value is required");
  refuses({ actions: [{ isTypeOf: "Mint", amount: "x" }] }, "actions[0].amount: expected a bigint");
  refuses({ actions: [{}] }, "actions[0].isTypeOf: expected a variant of Action");
  same(store.get(Sample, "s"), fields);
});

onSetup(async function refusals({ store }) {
  throws(() => store.insert(new Owner({ id: "ann", name: "Other" })), "Owner.id: a row with the id");
  throws(() => store.upsert(new Owner({ id: "ann" })), "Owner.name: a value is required");
  throws(() => store.upsert(new Owner({ id: "cy", name: "Cy", age: 2 ** 31 })), "Owner.age: expected a whole number");
  throws(() => store.insert(new Pet({ id: "fox" })), "Pet.owner: a value is required");
  throws(() => store.insert(new Pet({ id: "fox", owner: "nobody" })), "Pet.owner: there is no Owner");
  throws(() => store.insert({ id: "plain" }), "expected an entity");
  throws(() => store.upsert([store.get(Pet, "cat"), store.get(Pet, "cat")]), "Pet.id: the array holds");
  throws(() => store.remove(Owner, "bob"), "Pet.owner: the row");

  await store.remove(store.get(Pet, "eel"));
  await store.remove(Owner, ["bob", "nobody"]);
  await store.remove(Owner, []);
  same(ids(await store.find(Owner)), "ann");
  await store.insert(new Owner({ id: "done", name: "Done" }));
});
