//! Which blocks will never be undone.

use super::node::{Node, header_call};
use super::wire::Header;
use crate::rpc::{Cause, Failure};

/// For a node without the `finalized` tag. The deepest reorg known of a public chain undid 157 blocks.
const FALLBACK_DEPTH: u64 = 500;

/// When a block counts as final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finality {
    /// When the node says so.
    #[default]
    Finalized,
    /// When this many blocks follow it.
    Depth(u64),
}

impl Finality {
    /// The last final height, if there is one.
    pub(super) async fn height(self, node: &Node, head: &Header) -> Result<Option<u64>, Failure> {
        let Self::Depth(depth) = self else {
            return match node.endpoint.call::<Header>(&header_call("finalized")).await {
                Ok(Some(finalized)) => Ok(Some(finalized.number.min(head.number))),
                Err(failure) if !matches!(failure.cause, Cause::Refused | Cause::Lagging) => Err(failure),
                _ => Ok(head.number.checked_sub(FALLBACK_DEPTH)),
            };
        };
        Ok(head.number.checked_sub(depth))
    }
}
