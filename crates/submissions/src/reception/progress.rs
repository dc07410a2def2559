//! How far a transaction has got, whether or not anyone submitted it.

use alloy_primitives::{Address, B256};
use chainwake_source::BlockId;
use chainwake_source::evm::Wanted;
use chainwake_store::{Book, ChainStatus, Ids, Reader};
use serde::Serialize;

use super::{Reception, Rejection, parse_hash, unknown};
use crate::{Claim, Status, Submission};

/// What anyone may know of a transaction.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// What has become of it.
    pub status: Status,
    /// Whether the rows of its block can be read, and those that its submissions make of that.
    pub indexed: bool,
    /// Whether none of that can change.
    pub r#final: bool,
    /// The height of the block that decided it.
    pub block: Option<u64>,
    /// The transaction that used its nonce.
    pub replaced_by: Option<B256>,
    /// What handlers were last told, if it was submitted.
    pub submission: Option<Status>,
}

impl Progress {
    fn undecided(status: Status) -> Self {
        Self { status, indexed: false, r#final: false, block: None, replaced_by: None, submission: None }
    }
}

impl Reception {
    /// A submitted transaction is answered from the database, and any other with the node's help.
    pub async fn progress(&self, reader: &Reader, chain: &str, hash: &str) -> Result<Progress, Rejection> {
        let hash = parse_hash(hash)?;
        // First, so that a claim which the snapshot does not have yet is not overlooked.
        let open =
            if self.takes_submissions() { self.registry.open_ids(chain, hash).await? } else { Vec::new() };
        let mut snapshot = reader.snapshot(usize::MAX).await?;
        snapshot.hold().await?;
        let chains = snapshot.chains().await?;
        let records = snapshot
            .records(Book::Submissions, &Ids::starting(&Claim::prefix(chain, hash)), usize::MAX)
            .await?;
        snapshot.release().await;
        let status = chains.iter().find(|status| status.name == chain);
        let status =
            status.ok_or_else(|| unknown("chain", chain, chains.iter().map(|status| &status.name)))?;
        let submissions = records.iter().map(|(id, text)| Ok((id, Submission::parse(id, text)?)));
        let submissions = submissions.collect::<Result<Vec<_>, Rejection>>()?;

        // A stranger's claim holds up nothing.
        let awaits_a_claim = |sender: Option<Address>| {
            let own = sender.map_or_else(|| ":".into(), |sender| format!(":{sender:#x}"));
            let is_decided =
                |id: &String| submissions.iter().any(|(known, it)| *known == id && !it.is_open());
            open.iter().any(|id| (id.ends_with(':') || id.ends_with(&own)) && !is_decided(id))
        };
        let Some((_, first)) = submissions.iter().max_by_key(|(_, it)| it.block.is_some()) else {
            return self.ask_node(status, hash, !open.is_empty(), awaits_a_claim).await;
        };
        Ok(Progress {
            status: if first.lacks_event { Status::Succeeded } else { first.status },
            indexed: first.block.is_some() && !awaits_a_claim(first.from),
            r#final: submissions.iter().all(|(_, it)| it.is_final) && !awaits_a_claim(first.from),
            block: first.block.map(|(block, _)| block.number),
            replaced_by: first.replaced_by,
            submission: Some(first.status),
        })
    }

    async fn ask_node(
        &self,
        chain: &ChainStatus,
        hash: B256,
        is_claimed: bool,
        awaits_a_claim: impl Fn(Option<Address>) -> bool,
    ) -> Result<Progress, Rejection> {
        let Some(lookups) = self.lookups.get(&chain.name) else {
            let no_node = Rejection::Unavailable(
                "this server has no `rpc` for the chain, so it knows only submitted transactions",
            );
            return if is_claimed { Ok(Progress::undecided(Status::Pending)) } else { Err(no_node) };
        };
        self.lookup_rate.take()?;
        let tip = chain.height.zip(chain.hash.as_ref().and_then(|hash| hash.parse().ok()));
        let sighting = lookups
            .ask(Wanted { hash, sent: None, tip: tip.map(|(number, hash)| BlockId { number, hash }) })
            .await?;
        let Some(inclusion) = sighting.inclusion else {
            let is_expected = sighting.is_pending || awaits_a_claim(None);
            return Ok(Progress::undecided(if is_expected { Status::Pending } else { Status::Unknown }));
        };
        let (height, sender) = (Some(inclusion.block.number), Some(inclusion.sent.from));
        let indexed = height <= chain.height && sighting.has_tip && !awaits_a_claim(sender);
        let status = if inclusion.receipt.has_succeeded() { Status::Succeeded } else { Status::Reverted };
        Ok(Progress {
            indexed,
            r#final: indexed && height <= chain.finalized_height,
            block: height,
            ..Progress::undecided(status)
        })
    }
}
