//! A simulated block. All that it holds is derived from its seed on demand, so long chains are small.

use alloy_primitives::{Address, B256, b256};
use fastrand::Rng;

use super::ChainSpec;

/// The first topic of `Transfer(address,address,uint256)`.
pub const TRANSFER_TOPIC: B256 = b256!("0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef");

const GENESIS_TIME: u64 = 1_700_000_000;
const BLOCK_SECONDS: u64 = 12;

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) number: u64,
    pub(super) seed: u64,
    pub(super) transfers: u32,
}

/// A `Transfer` log.
pub(super) struct Log {
    pub(super) index: u32,
    pub(super) transaction_index: u32,
    pub(super) transaction_hash: B256,
    pub(super) token: Address,
    pub(super) from: Address,
    pub(super) to: Address,
    pub(super) value: u128,
}

impl Block {
    /// Looks random, but its first two words give the height, so that finding a block needs no map.
    pub(super) fn hash(&self) -> B256 {
        let mut hash = random_word(&mut Rng::with_seed(!self.seed));
        let mask = u64::from_be_bytes(hash.0.as_chunks().0[0]);
        hash[8..16].copy_from_slice(&(self.number ^ mask).to_be_bytes());
        hash
    }

    /// The only height at which a block can have this hash.
    pub(super) fn height_in(hash: B256) -> u64 {
        let (words, _) = hash.0.as_chunks();
        u64::from_be_bytes(words[0]) ^ u64::from_be_bytes(words[1])
    }

    /// In seconds. It rises with the height, and differs between most forks.
    pub(super) fn timestamp(&self) -> u64 {
        GENESIS_TIME + self.number * BLOCK_SECONDS + self.seed % BLOCK_SECONDS
    }

    pub(super) fn logs(&self, spec: &ChainSpec) -> impl Iterator<Item = Log> + use<> {
        let ChainSpec { seed, accounts, tokens, children_per_block, .. } = *spec;
        let children = self.number as u32 * children_per_block;
        let mut rng = Rng::with_seed(self.seed);
        let (mut transaction_index, mut transaction_hash) = (0, random_word(&mut rng));
        (0..self.transfers).map(move |index| {
            // One log in five shares the transaction of the log before it.
            if index > 0 && rng.u8(..5) > 0 {
                transaction_index += 1;
                transaction_hash = random_word(&mut rng);
            }
            // Cubing gives a thousandth of the accounts a tenth of the traffic.
            let mut account = || {
                let share = rng.f64();
                address(seed, (share * share * share * f64::from(accounts)) as u64)
            };
            let (from, to) = (account(), account());
            let (token, to) = match children {
                0 => (rng.u32(..tokens), to),
                _ if index < children_per_block => (0, token_address(seed, children - index)),
                _ => (rng.u32(1..=children) + u32::from(rng.bool()) * (u32::MAX / 2), to),
            };
            let token = token_address(seed, token);
            let value = rng.u128(..) >> (128 - rng.u32(20..=90));
            Log { index, transaction_index, transaction_hash, token, from, to, value }
        })
    }
}

pub(super) fn token_address(chain_seed: u64, index: u32) -> Address {
    address(chain_seed, u64::MAX - u64::from(index))
}

pub(super) fn random_word(rng: &mut Rng) -> B256 {
    let mut word = B256::ZERO;
    rng.fill(&mut word.0);
    word
}

/// Chains with the same seed share their addresses.
fn address(chain_seed: u64, index: u64) -> Address {
    Address::from_word(random_word(&mut Rng::with_seed(chain_seed.rotate_left(32) ^ index)))
}
