import { Proposal, Vote } from "chainwake/model";
import { emit, expect, mine, mockCall, store, test } from "chainwake/test";

const voter = "0x00000000000000000000000000000000000000a1";
const timelock = "0x00000000000000000000000000000000000000b0";
const proposalId = 7n;
const status = (): string | undefined => store.get(Proposal, "7")?.status;

function setUpGovernor(): void {
  mockCall("Governor.name", "Council");
  mockCall("Governor.CLOCK_MODE", "mode=timestamp");
  mockCall("Governor.clock", 0);
  mockCall("Governor.token", new Error("no such function"));
  mockCall("Governor.timelock", timelock);
  mockCall("Governor.quorum", 100n);
}

/** Voting starts in a minute and lasts ten. */
function propose(): void {
  setUpGovernor();
  const voteStart = BigInt(mine().timestamp / 1000 + 60);
  const actions = { targets: [], values: [], signatures: [], calldatas: [] };
  const times = { voteStart, voteEnd: voteStart + 600n };
  emit("Governor.ProposalCreated", { proposalId, proposer: voter, description: "Fund it", ...actions, ...times });
}

function vote(support: number, weight: bigint): void {
  emit("Governor.VoteCast", { voter, proposalId, support, weight, reason: "" });
}

test("a proposal opens and succeeds without an event", () => {
  propose();
  expect(status()).toBe("Pending");
  mine({ seconds: 60 });
  expect(status()).toBe("Active");
  vote(1, 60n);
  vote(2, 40n);
  mine({ seconds: 600 });
  expect(status()).toBe("Succeeded");
});

test("votes against do not count towards the quorum", () => {
  propose();
  mine({ seconds: 60 });
  vote(1, 60n);
  vote(0, 50n);
  mine({ seconds: 600 });
  expect(status()).toBe("Defeated");
});

test("a cancel on the timelock itself is noticed", () => {
  propose();
  emit("Governor.ProposalQueued", { proposalId, etaSeconds: 0n });
  mockCall("Governor.state", 2);
  emit("Timelock.Cancelled", { id: `0x${"11".repeat(32)}` }, { address: timelock });
  expect(status()).toBe("Canceled");
});

test("a vote on a proposal from before the index takes the contract's tallies", () => {
  setUpGovernor();
  mockCall("Governor.proposalProposer", voter);
  mockCall("Governor.proposalSnapshot", 1n);
  mockCall("Governor.proposalDeadline", BigInt(mine().timestamp / 1000 + 600));
  mockCall("Governor.proposalVotes", [5n, 30n, 0n]);
  vote(1, 10n);
  expect(store.get(Proposal, "7")).toMatchObject({ status: "Active", forVotes: 30n, isComplete: false });
  expect(store.count(Vote)).toBe(1);
});
