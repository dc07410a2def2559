import { BigDecimal, hexToText, on, type Context, type Event } from "chainwake";
import { Pool, PoolHour, Swap, Token } from "chainwake/model";

const HOUR = 3_600_000;
const V2_FEE = 3000;

on("V2Factory.PairCreated", async ({ args }, ctx) => {
  ctx.track("V2Pair", args.pair);
  await addPool({ id: args.pair, version: 2, fee: V2_FEE, token0: args.token0, token1: args.token1 }, ctx);
});

on("V3Factory.PoolCreated", async ({ args }, ctx) => {
  ctx.track("V3Pool", args.pool);
  await addPool({ id: args.pool, version: 3, fee: args.fee, token0: args.token0, token1: args.token1 }, ctx);
});

on("V2Pair.Swap", (event, ctx) => {
  const { sender, to, amount0In, amount0Out, amount1In, amount1Out } = event.args;
  addSwap(event, { sender, recipient: to, amount0: amount0In - amount0Out, amount1: amount1In - amount1Out }, ctx);
});

on("V3Pool.Swap", (event, ctx) => {
  const { sender, recipient, amount0, amount1 } = event.args;
  addSwap(event, { sender, recipient, amount0, amount1 }, ctx);
});

type NewPool = { id: string; version: number; fee: number; token0: string; token1: string };

async function addPool(pool: NewPool, ctx: Context): Promise<void> {
  await addToken(pool.token0, ctx);
  await addToken(pool.token1, ctx);
  ctx.store.insert(new Pool({ ...pool, createdAt: new Date(ctx.block.timestamp), swapCount: 0 }));
}

/** Anyone can list any address: it may revert, be no contract, or give its symbol as `bytes32`. */
async function addToken(address: string, ctx: Context): Promise<void> {
  if (ctx.store.get(Token, address)) return;
  const symbol = await ctx
    .call("Token.symbol", { address })
    .catch(() => ctx.call("OldToken.symbol", { address }).then(hexToText))
    .catch(() => null);
  const decimals = await ctx.call("Token.decimals", { address }).catch(() => null);
  const isSound = decimals !== null && decimals < 256n;
  ctx.store.insert(new Token({ id: address, symbol: symbol?.slice(0, 100), decimals: isSound ? Number(decimals) : null }));
}

type Trade = Pick<Swap, "sender" | "recipient" | "amount0" | "amount1">;

function addSwap({ id, address, block, transactionHash }: Event<unknown>, trade: Trade, { store }: Context): void {
  const pool = store.get(Pool, address)!;
  pool.swapCount += 1;
  store.upsert(pool);
  store.insert(new Swap({ id, pool, ...trade, timestamp: new Date(block.timestamp), transactionHash }));

  const volume = (token: { id: string }, amount: bigint): BigDecimal =>
    BigDecimal(amount, store.get(Token, token.id)?.decimals ?? 0).abs();
  const number = Math.floor(block.timestamp / HOUR);
  const key = `${address}-${number}`;
  const hour = store.get(PoolHour, key);
  store.upsert(
    new PoolHour({
      id: key,
      pool,
      start: new Date(number * HOUR),
      swapCount: (hour?.swapCount ?? 0) + 1,
      volume0: volume(pool.token0, trade.amount0).plus(hour?.volume0 ?? 0),
      volume1: volume(pool.token1, trade.amount1).plus(hour?.volume1 ?? 0),
    }),
  );
}
