//! Uniswap's own factories.

use super::Anvil;
use super::contracts::{compiled, published};

const V2_FACTORY: &str = "@uniswap/v2-core/build/UniswapV2Factory.json";
const V3_FACTORY: &str = "@uniswap/v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json";

/// A V2 and a V3 factory, with tokens to make pools of.
pub struct Exchange<'a> {
    /// The V2 factory and the V3 factory.
    pub factories: [String; 2],
    /// `USD` with 6 decimals, `MKR` as `bytes32` with 18, and one that reverts for both.
    pub tokens: [String; 3],
    anvil: &'a Anvil,
    trader: String,
}

impl<'a> Exchange<'a> {
    /// Deploys it all.
    pub fn deploy(anvil: &'a Anvil) -> Self {
        let v2 = anvil.deploy(&published(V2_FACTORY), "(address)", &[&anvil.accounts()[0]]);
        let factories = [v2, anvil.deploy(&published(V3_FACTORY), "()", &[])];
        let deploy = |name| anvil.deploy(compiled(name), "()", &[]);
        Self {
            factories,
            tokens: ["PlainToken", "OldToken", "MuteToken"].map(deploy),
            trader: deploy("Trader"),
            anvil,
        }
    }

    /// Makes a pool of version 2 or 3 for the tokens at these positions, with a swap in the same transaction.
    pub fn open(&self, version: usize, tokens: [usize; 2]) {
        let [first, second] = tokens.map(|position| &*self.tokens[position]);
        self.trade(
            &format!("openV{version}(address,address,address)"),
            &[&self.factories[version - 2], first, second],
        );
    }

    /// Swaps on the pool of this version that was made at this position.
    pub fn swap(&self, version: usize, pool: usize, amount: u64) {
        self.trade(&format!("swapV{version}(uint256,uint256)"), &[&pool.to_string(), &amount.to_string()]);
    }

    fn trade(&self, signature: &str, arguments: &[&str]) {
        self.anvil.send(&self.anvil.accounts()[1], &self.trader, signature, arguments);
    }
}
