import { on, onTimer, type Context, type EventOf } from "chainwake";
import { Governor, Proposal, Vote } from "chainwake/model";

/** In the order of the contract's `state()`. */
const STATES = ["Pending", "Active", "Canceled", "Defeated", "Succeeded", "Queued", "Expired", "Executed"];
const TALLIES = ["againstVotes", "forVotes", "abstainVotes"] as const;
const PARENT_BLOCK_MILLISECONDS = 12_000;

/** Not every governor has every function, and a call of one that it lacks reverts. */
const optional = <T>(call: Promise<T>): Promise<T | undefined> => call.catch(() => undefined);

on("Governor.ProposalCreated", async (event, ctx) => {
  const { proposer, description, voteStart, voteEnd, targets, values, calldatas } = event.args;
  const proposal = await blankProposal(event, ctx);
  Object.assign(proposal, { proposer, description, voteStart, voteEnd, targets, values, calldatas, isComplete: true });
  await followClock(proposal, ctx);
});

on("Governor.VoteCast", countVote);
on("Governor.VoteCastWithParams", countVote);

// The timer that is set for the old end finds the vote still open, and sets itself again.
on("Governor.ProposalExtended", (event, ctx) => change(event, ctx, { voteEnd: event.args.extendedDeadline }));
on("Governor.ProposalExecuted", (event, ctx) => change(event, ctx, { status: "Executed" }));
on("Governor.ProposalCanceled", (event, ctx) => change(event, ctx, { status: "Canceled" }));
on("Governor.ProposalQueued", (event, ctx) => {
  const eta = new Date(Number(event.args.etaSeconds) * 1000);
  return change(event, ctx, { status: "Queued", eta: eta.getUTCFullYear() < 10_000 ? eta : null });
});

// No event says that a vote has begun or ended.
onTimer("clock", async (id: string, ctx) => {
  const proposal = ctx.store.get(Proposal, id);
  if (proposal?.status === "Pending" || proposal?.status === "Active") await followClock(proposal, ctx);
});

// Whoever has the role can cancel or execute on the timelock itself, and the governor says nothing.
on("Timelock.Cancelled", (_event, ctx) => checkQueued(ctx));
on("Timelock.CallExecuted", (_event, ctx) => checkQueued(ctx));
on("Governor.TimelockChange", async (event, ctx) => {
  const governor = await loadGovernor(event.address, ctx);
  governor.timelock = event.args.newTimelock;
  ctx.store.upsert(governor);
  ctx.track("Timelock", event.args.newTimelock);
  await checkQueued(ctx);
});

type ProposalEvent = { address: string; args: { proposalId: bigint } };

async function countVote(event: EventOf<"Governor.VoteCast" | "Governor.VoteCastWithParams">, ctx: Context): Promise<void> {
  const proposal = await loadProposal(event, ctx);
  const { voter, support, weight, reason } = event.args;
  const tally = TALLIES[support];
  proposal.hasSplitVotes ||= tally === undefined;
  // Where the votes do not tell the tallies, the contract does. Those include the rest of this block.
  const isCounted = (!proposal.isComplete || proposal.hasSplitVotes) && (await readTallies(proposal, ctx));
  if (!isCounted && tally !== undefined) proposal[tally] += weight;
  save(proposal, ctx);

  const params = "params" in event.args ? event.args.params : null;
  const { id, transactionHash, block } = event;
  const timestamp = new Date(block.timestamp);
  ctx.store.insert(new Vote({ id, proposal, voter, support, weight, reason, params, timestamp, transactionHash }));
}

/** Moves an open proposal to where the clock is, and sets a timer for its next step. */
async function followClock(proposal: Proposal, ctx: Context): Promise<void> {
  const { id: address, clock } = await loadGovernor(proposal.governor.id, ctx);
  const { number, timestamp } = ctx.block;
  const own = clock === "Seconds" ? timestamp / 1000 : number;
  const now = BigInt(clock === "ParentBlocks" ? await ctx.call("Governor.clock", { address }) : own);

  const before = proposal.status;
  if (now > proposal.voteStart) {
    proposal.quorum ??= await optional(ctx.call("Governor.quorum", { address, args: [proposal.voteStart] }));
    proposal.status = now <= proposal.voteEnd ? "Active" : await outcome(proposal, ctx);
  }
  if (proposal.status !== before || !ctx.store.get(Proposal, proposal.id)) save(proposal, ctx);
  if (now > proposal.voteEnd) return;

  const next = (now > proposal.voteStart ? proposal.voteEnd : proposal.voteStart) + 1n;
  // The parent's pace is not exact, so wait half of what is left, and at last look at every block.
  const wait = next - now > 4n ? (Number(next - now) * PARENT_BLOCK_MILLISECONDS) / 2 : 0;
  const due = { Blocks: { block: next }, Seconds: { time: next * 1000n }, ParentBlocks: { time: timestamp + wait } };
  ctx.schedule("clock", due[clock], proposal.id);
}

async function outcome(proposal: Proposal, ctx: Context): Promise<string> {
  const { forVotes, againstVotes, abstainVotes, quorum } = proposal;
  const succeeded = forVotes + abstainVotes >= (quorum ?? 0n) && forVotes > againstVotes;
  return (typeof quorum === "bigint" ? undefined : await readState(proposal, ctx)) ?? (succeeded ? "Succeeded" : "Defeated");
}

async function checkQueued(ctx: Context): Promise<void> {
  for (const proposal of ctx.store.findBy(Proposal, { status: "Queued" })) {
    const status = await readState(proposal, ctx);
    if (status !== undefined && status !== proposal.status) save(Object.assign(proposal, { status }), ctx);
  }
}

async function change(event: ProposalEvent, ctx: Context, fields: Partial<Proposal>): Promise<void> {
  save(Object.assign(await loadProposal(event, ctx), fields), ctx);
}

function save(proposal: Proposal, ctx: Context): void {
  proposal.updatedAt = new Date(ctx.block.timestamp);
  ctx.store.upsert(proposal);
}

const about = (proposal: Proposal) => ({ address: proposal.governor.id, args: [BigInt(proposal.id)] as const });

async function readState(proposal: Proposal, ctx: Context): Promise<string | undefined> {
  return STATES[(await optional(ctx.call("Governor.state", about(proposal)))) ?? -1];
}

async function readTallies(proposal: Proposal, ctx: Context): Promise<boolean> {
  const votes = await optional(ctx.call("Governor.proposalVotes", about(proposal)));
  if (votes) [proposal.againstVotes, proposal.forVotes, proposal.abstainVotes] = votes;
  return votes !== undefined;
}

/** One from before the index starts is made from what the contract still knows of it. */
async function loadProposal(event: ProposalEvent, ctx: Context): Promise<Proposal> {
  const known = ctx.store.get(Proposal, String(event.args.proposalId));
  if (known) return known;
  const proposal = await blankProposal(event, ctx);
  proposal.proposer = (await optional(ctx.call("Governor.proposalProposer", about(proposal)))) ?? "";
  proposal.voteStart = (await optional(ctx.call("Governor.proposalSnapshot", about(proposal)))) ?? 0n;
  proposal.voteEnd = (await optional(ctx.call("Governor.proposalDeadline", about(proposal)))) ?? 0n;
  await readTallies(proposal, ctx);
  if (proposal.voteEnd > 0n) await followClock(proposal, ctx);
  else proposal.status = "Active";
  return proposal;
}

async function blankProposal(event: ProposalEvent, ctx: Context): Promise<Proposal> {
  const now = new Date(ctx.block.timestamp);
  return new Proposal({
    id: String(event.args.proposalId),
    governor: await loadGovernor(event.address, ctx),
    proposer: "",
    description: "",
    status: "Pending",
    forVotes: 0n,
    againstVotes: 0n,
    abstainVotes: 0n,
    voteStart: 0n,
    voteEnd: 0n,
    targets: [],
    values: [],
    calldatas: [],
    isComplete: false,
    hasSplitVotes: false,
    createdAt: now,
    updatedAt: now,
    blockNumber: ctx.block.number,
  });
}

async function loadGovernor(address: string, ctx: Context): Promise<Governor> {
  const known = ctx.store.get(Governor, address);
  if (known) return known;
  const mode = await optional(ctx.call("Governor.CLOCK_MODE", { address }));
  const isOwnBlock = ((await optional(ctx.call("Governor.clock", { address }))) ?? ctx.block.number) === ctx.block.number;
  const token = await optional(ctx.call("Governor.token", { address }));
  const governor = new Governor({
    id: address,
    name: (await optional(ctx.call("Governor.name", { address }))) ?? "Governor",
    clock: mode?.includes("mode=timestamp") ? "Seconds" : isOwnBlock ? "Blocks" : "ParentBlocks",
    decimals: (token === undefined ? 0 : await optional(ctx.call("Token.decimals", { address: token }))) ?? 0,
    timelock: await optional(ctx.call("Governor.timelock", { address })),
  });
  if (governor.timelock) ctx.track("Timelock", governor.timelock);
  ctx.store.insert(governor);
  return governor;
}
