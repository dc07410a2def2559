// QuickJS adds a property fast only if some living object already has the shape that results.
// Events and rows die young, so each would build its shapes from nothing.

// It also frees a page of small blocks once that is empty. A string of each size keeps one page of each.
const kept: unknown[] = Array.from({ length: 60 }, (_, size) => "x".repeat(8 * size + 2));

/** Keeps every shape alive that an object like this one passes through while it is made. */
export function keepShapes(sample: object): void {
  const keys = Object.keys(sample).slice(0, 32);
  for (let count = 1; count <= keys.length; count++) {
    const shaped: object = Object.create(Object.getPrototypeOf(sample));
    for (const key of keys.slice(0, count)) {
      Object.defineProperty(shaped, key, { writable: true, enumerable: true, configurable: true });
    }
    kept.push(shaped);
  }
}
