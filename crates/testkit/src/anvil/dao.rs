//! OpenZeppelin's governor, and a story that takes its proposals through every state.

use alloy_primitives::{Address, B256, U256, keccak256};
use serde_json::{Value, json};

use super::contracts::compiled;
use super::{Anvil, lower_case, transaction};

const STATES: [&str; 8] =
    ["Pending", "Active", "Canceled", "Defeated", "Succeeded", "Queued", "Expired", "Executed"];
const ACTIONS: &str = "address[],uint256[],bytes[]";
const AGAINST: u8 = 0;
const FOR: u8 = 1;
const ABSTAIN: u8 = 2;

/// What a governor's clock counts.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// Its chain's blocks.
    Blocks,
    /// Seconds.
    Seconds,
    /// The blocks of a slower chain, as on Arbitrum.
    ParentBlocks,
}

/// A token, a timelock and a governor. Six accounts hold 30,000 to 180,000 votes, and the quorum is 126,000.
pub struct Dao<'a> {
    /// The governor's address.
    pub governor: String,
    /// The id and the description of each proposal so far.
    pub proposals: Vec<(String, String)>,
    anvil: &'a Anvil,
    timelock: String,
    accounts: Vec<String>,
    after_block: Box<dyn FnMut(&Self) + 'a>,
}

impl<'a> Dao<'a> {
    /// Deploys the contracts. From now on, blocks are 4 seconds apart.
    pub fn deploy(anvil: &'a Anvil, clock: Clock) -> Self {
        anvil.rpc("anvil_setBlockTimestampInterval", json!([4]));
        let accounts = anvil.accounts();
        let (admin, holders) = (&accounts[0], format!("[{}]", accounts[1..7].join(",")));
        let token = anvil.deploy(
            compiled("VotingToken"),
            "(uint8,address[])",
            &[&(clock as u8).to_string(), &holders],
        );
        let roles = ["10", &format!("[{admin}]"), &format!("[{}]", Address::ZERO), admin];
        let timelock =
            anvil.deploy(compiled("TimelockController"), "(uint256,address[],address[],address)", &roles);
        // In seconds, votes start and end between blocks.
        let unit = ["3", "13", "1"][clock as usize];
        let governor = anvil.deploy(compiled("Dao"), "(address,address,uint48)", &[&token, &timelock, unit]);
        anvil.send(
            admin,
            &timelock,
            "grantRole(bytes32,address)",
            &[&keccak256("PROPOSER_ROLE").to_string(), &governor],
        );
        Self { governor, proposals: Vec::new(), anvil, timelock, accounts, after_block: Box::new(|_| {}) }
    }

    /// Calls this after each block that it makes.
    pub fn watch(&mut self, after_block: impl FnMut(&Self) + 'a) {
        self.after_block = Box::new(after_block);
    }

    /// What the contract says of each proposal that exists at a block, in the shape of the API, by id.
    pub fn truth(&self, block: u64) -> Value {
        let call = |signature, id: &str| self.anvil.call(&self.governor, signature, &[id], block);
        let mut ids: Vec<_> = self.proposals.iter().map(|(id, _)| id).collect();
        ids.retain(|id| !call("proposalSnapshot(uint256)", id)[0].is_zero());
        ids.sort();
        let describe = |id: &String| {
            let votes: Vec<_> = call("proposalVotes(uint256)", id).iter().map(U256::to_string).collect();
            let status = STATES[call("state(uint256)", id)[0].to::<usize>()];
            json!({ "id": id, "status": status, "againstVotes": votes[0], "forVotes": votes[1], "abstainVotes": votes[2] })
        };
        ids.into_iter().map(describe).collect()
    }

    /// Leaves proposals in every state, with a late quorum, a tie, and a cancel and an execute on the timelock itself.
    pub fn play(&mut self) {
        let audit = self.propose(
            "# Fund a security audit of the bridge\nTwo firms review the bridge before it opens to deposits.",
        );
        let grants = self.propose("# Open a second round of grants\nThe first round funded eleven teams. This one has the same budget.");
        let fee = self.propose("# Double the swap fee\nThe fee rises from 0.1% to 0.2%, and the difference goes to the treasury.");
        let logo =
            self.propose("# Commission a new logo\nA contest with three prizes, judged by token holders.");
        let oracle = self.propose("# Replace the price oracle\nThe new feed updates ten times as often.");
        let bounty =
            self.propose("# Raise the bug bounty\nThe top reward doubles for faults that put funds at risk.");
        let mistake =
            self.propose("# Move the treasury\nWithdrawn by its proposer, since it named the wrong address.");
        self.act(mistake, "cancel");
        self.mine_while(audit, "Pending");
        self.vote(audit, 6, FOR, "No deposits until it has been audited.");
        self.vote(audit, 3, FOR, "");
        self.vote(audit, 1, ABSTAIN, "");
        self.mine_while(bounty, "Pending");
        self.vote(grants, 5, FOR, "The first round paid for itself.");
        self.vote(grants, 2, AGAINST, "");
        self.vote(fee, 5, FOR, "");
        self.vote(fee, 4, AGAINST, "");
        self.vote(fee, 1, AGAINST, "Volume would leave for cheaper pools.");
        self.vote(logo, 3, FOR, "");
        self.vote(logo, 6, AGAINST, "The logo is fine.");
        self.vote(oracle, 6, FOR, "");
        self.vote(oracle, 2, ABSTAIN, "");
        self.vote(bounty, 2, FOR, "");
        (0..12).for_each(|_| self.mine());
        self.vote(bounty, 3, ABSTAIN, "Late, but it should reach the quorum.");
        self.mine_while(bounty, "Active");

        self.act(audit, "queue");
        let [oracle_id, _] = self.queue(oracle);
        let [_, bounty_salt] = self.queue(bounty);
        self.transact(0, &self.timelock.clone(), "cancel(bytes32)", &[&oracle_id]);
        self.mine();
        self.act(audit, "execute");
        let ([targets, values, data], none) = (self.actions(), B256::ZERO.to_string());
        let execute = format!("executeBatch({ACTIONS},bytes32,bytes32)");
        self.transact(0, &self.timelock.clone(), &execute, &[&targets, &values, &data, &none, &bounty_salt]);
        self.act(grants, "queue");

        let council =
            self.propose("# Elect a security council\nFive members can pause the bridge for up to a week.");
        let party = self.propose("# Sponsor a conference\nA stand and two talks at the spring conference.");
        self.mine_while(party, "Pending");
        self.vote(council, 4, FOR, "");
        self.vote(council, 6, FOR, "A week is long enough to hold a vote.");
        self.vote(council, 3, AGAINST, "");
        self.vote(party, 2, FOR, "");
        self.mine_while(party, "Active");
        let rewards = self
            .propose("# Extend liquidity rewards by six months\nRewards continue at half of today's rate.");
        self.mine_while(rewards, "Pending");
        self.vote(rewards, 5, FOR, "");
        self.vote(rewards, 1, ABSTAIN, "");
        self.vote(rewards, 3, AGAINST, "Half is still too much.");
        self.propose(
            "# Deploy to a second chain\nThe same contracts, governed from here through the bridge.",
        );
    }

    /// Makes a proposal, and gives its position.
    fn propose(&mut self, description: &str) -> usize {
        let [targets, values, data] = self.actions();
        let hash = keccak256(description).to_string();
        let signature = format!("hashProposal({ACTIONS},bytes32)");
        let id = self.anvil.call(
            &self.governor,
            &signature,
            &[&targets, &values, &data, &hash],
            self.anvil.head(),
        )[0];
        self.proposals.push((id.to_string(), description.to_owned()));
        let (signature, description) = (format!("propose({ACTIONS},string)"), format!("\"{description}\""));
        self.transact(
            1 + self.proposals.len() % 6,
            &self.governor.clone(),
            &signature,
            &[&targets, &values, &data, &description],
        );
        self.proposals.len() - 1
    }

    fn vote(&mut self, proposal: usize, voter: usize, support: u8, reason: &str) {
        self.anvil.transact(self.unsent_vote(proposal, voter, support, reason));
        self.report();
    }

    /// The transaction of a vote by one of the accounts 1 to 6. The first three add parameters.
    pub fn unsent_vote(&self, proposal: usize, voter: usize, support: u8, reason: &str) -> Value {
        let (id, params) = (&self.proposals[proposal].0, if voter <= 3 { "0x01" } else { "0x" });
        let arguments = [id, &*support.to_string(), &format!("\"{reason}\""), params].map(str::to_owned);
        let signature = "castVoteWithReasonAndParams(uint256,uint8,string,bytes)";
        transaction(
            &self.accounts[voter],
            &self.governor,
            signature,
            &arguments.each_ref().map(String::as_str),
        )
    }

    /// Mines empty blocks until a proposal leaves this state.
    fn mine_while(&mut self, proposal: usize, state: &str) {
        let id = self.proposals[proposal].0.clone();
        while STATES
            [self.anvil.call(&self.governor, "state(uint256)", &[&id], self.anvil.head())[0].to::<usize>()]
            == state
        {
            self.mine();
        }
    }

    fn actions(&self) -> [String; 3] {
        [format!("[{}]", self.accounts[9]), "[0]".into(), "[0x]".into()]
    }

    /// Gives the id and the salt of the timelock's operation.
    fn queue(&mut self, proposal: usize) -> [String; 2] {
        let salted = &self.act(proposal, "queue")["logs"][1];
        [&salted["topics"][1], &salted["data"]].map(lower_case)
    }

    /// Its proposer queues, executes or cancels a proposal.
    fn act(&mut self, proposal: usize, action: &str) -> Value {
        let ([targets, values, data], hash) =
            (self.actions(), keccak256(&self.proposals[proposal].1).to_string());
        let signature = format!("{action}({ACTIONS},bytes32)");
        self.transact(
            1 + (proposal + 1) % 6,
            &self.governor.clone(),
            &signature,
            &[&targets, &values, &data, &hash],
        )
    }

    fn transact(&mut self, account: usize, to: &str, signature: &str, arguments: &[&str]) -> Value {
        let receipt = self.anvil.send(&self.accounts[account], to, signature, arguments);
        self.report();
        receipt
    }

    fn mine(&mut self) {
        self.anvil.rpc("evm_mine", json!([]));
        self.report();
    }

    fn report(&mut self) {
        let mut after_block = std::mem::replace(&mut self.after_block, Box::new(|_| {}));
        after_block(self);
        self.after_block = after_block;
    }
}
