// The types of `ctx.store`.

import type { Operator } from "chainwake/where";

export interface Entity {
  id: string;
}

export type EntityClass<E extends Entity> = new (...fields: never[]) => E;

type Related<T> = T extends readonly (infer Item)[] ? Item : NonNullable<T>;
type Condition<T> = T | Operator<Related<T>> | null | (Related<T> extends Entity ? string | Where<Related<T>> : never);

/** All of an object's conditions, or any of an array's objects. */
export type Where<E> = { [Field in keyof E]?: Condition<E[Field]> } | Where<E>[];
export type Order<E> = { [Field in keyof E]?: "ASC" | "DESC" | Order<Related<E[Field]>> };
export type Relations<E> = { [Field in keyof E]?: boolean | Relations<Related<E[Field]>> };

export interface FindOptions<E> {
  where?: Where<E>;
  order?: Order<E>;
  relations?: Relations<E>;
  skip?: number;
  take?: number;
}

/** Every method answers at once and sees all earlier writes. What it returns is a copy. */
export interface Store {
  get<E extends Entity>(entity: EntityClass<E>, id: string | FindOptions<E>): E | undefined;
  insert<E extends Entity>(rows: E | E[]): void;
  upsert<E extends Entity>(rows: E | E[]): void;
  /** The same as `upsert`. */
  save<E extends Entity>(rows: E | E[]): void;
  remove<E extends Entity>(rows: E | E[]): void;
  remove<E extends Entity>(entity: EntityClass<E>, ids: string | string[]): void;
  find<E extends Entity>(entity: EntityClass<E>, options?: FindOptions<E>): E[];
  findBy<E extends Entity>(entity: EntityClass<E>, where: Where<E>): E[];
  findOne<E extends Entity>(entity: EntityClass<E>, options: FindOptions<E>): E | undefined;
  findOneBy<E extends Entity>(entity: EntityClass<E>, where: Where<E>): E | undefined;
  findOneOrFail<E extends Entity>(entity: EntityClass<E>, options: FindOptions<E>): E;
  findOneByOrFail<E extends Entity>(entity: EntityClass<E>, where: Where<E>): E;
  count<E extends Entity>(entity: EntityClass<E>, options?: FindOptions<E>): number;
  countBy<E extends Entity>(entity: EntityClass<E>, where: Where<E>): number;
}
