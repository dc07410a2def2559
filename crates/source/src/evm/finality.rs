//! Which blocks will never be undone.

use std::sync::atomic::Ordering::Relaxed;

use super::node::{Node, header_call};
use super::wire::Header;
use crate::Finality;
use crate::rpc::{Cause, Failure};

/// For a node without the `finalized` tag. The deepest reorg known of a public chain undid 157 blocks.
const FALLBACK_DEPTH: u64 = 500;

/// Unfinalized blocks are held in memory, so a tag that is stuck cannot be waited for.
const MAX_DEPTH: u64 = 50_000;

impl Finality {
    /// The last final height, if there is one.
    pub(super) async fn height(self, node: &Node, head: &Header) -> Result<Option<u64>, Failure> {
        if let Self::Depth(depth) = self {
            return Ok(head.number.checked_sub(depth));
        }
        let finalized = match node.endpoint.call::<Header>(&header_call("finalized")).await {
            Ok(Some(finalized)) => finalized.number.min(head.number),
            Err(failure) if !matches!(failure.cause, Cause::Refused | Cause::Lagging) => return Err(failure),
            // On a node that has the tag, this is a passing fault.
            _ if node.has_finalized_tag.load(Relaxed) => return Ok(None),
            _ => return Ok(head.number.checked_sub(FALLBACK_DEPTH)),
        };
        node.has_finalized_tag.store(true, Relaxed);
        if head.number - finalized > MAX_DEPTH {
            node.warn_once(
                "its `finalized` block is far behind",
                format!("blocks count as final at a depth of {MAX_DEPTH}"),
            );
        }
        Ok(Some(finalized.max(head.number.saturating_sub(MAX_DEPTH))))
    }
}
