//! The notices of one chain. Their ids are `chain:height:position`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use alloy_primitives::{Address, B256};
use chainwake_source::BlockId;
use chainwake_source::evm::ReceiptLog;
use chainwake_store::{Ids, Store, StoreError};
use serde::{Deserialize, Serialize};

const NOTICES_PER_PAGE: usize = 2000;

type Result<T> = std::result::Result<T, StoreError>;

/// What has become of a submission, and where on the chain handlers hear of it.
#[derive(Serialize, Deserialize)]
pub(super) struct Notice {
    pub(super) pinned_to: B256,
    /// Whether it comes after that block's events, or only after all of the block.
    pub(super) is_inside: bool,
    /// The claim's id.
    pub(super) submission: String,
    pub(super) news: News,
}

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    Accepted { hash: B256, kind: String, data: String, is_signed: bool, from: Option<Address> },
    Mined { block: (BlockId, u64), from: Address, has_succeeded: bool, logs: Vec<ReceiptLog> },
    Replaced { block: (BlockId, u64), from: Address, by: B256 },
    Dropped,
    Final,
}

/// A window that moves up the chain. By default there are no notices.
#[derive(Default)]
pub(crate) struct History {
    chain: String,
    /// By height and position.
    loaded: BTreeMap<(u64, u64), Rc<Notice>>,
    unread: Option<Ids>,
}

impl History {
    /// The notices from this height up.
    pub(crate) fn open(chain: &str, height: u64) -> Self {
        let unread = Ids::starting(&format!("{chain}:")).after(&format!("{chain}:{height:012}"));
        Self { chain: chain.to_owned(), loaded: BTreeMap::new(), unread: Some(unread) }
    }

    /// The first height from this one on that has a notice.
    pub(crate) fn first_height(&mut self, store: &mut Store, from: u64) -> Result<Option<u64>> {
        self.read_past(store, from)?;
        Ok(self.loaded.range((from, 0)..).next().map(|((height, _), _)| *height))
    }

    /// The notices at a height that have these positions, of any fork.
    pub(super) fn at(
        &mut self,
        store: &mut Store,
        height: u64,
        positions: Range<u64>,
    ) -> Result<Vec<(u64, Rc<Notice>)>> {
        self.read_past(store, height)?;
        let notices = self.loaded.range((height, positions.start)..(height, positions.end));
        Ok(notices.map(|((_, position), notice)| (*position, notice.clone())).collect())
    }

    /// The position of the next notice at this height.
    pub(crate) fn next_position(&mut self, store: &mut Store, height: u64) -> Result<u64> {
        self.read_past(store, height)?;
        Ok(self.loaded.range((height, 0)..(height + 1, 0)).next_back().map_or(0, |((_, last), _)| last + 1))
    }

    pub(super) fn add(&mut self, store: &mut Store, height: u64, notice: Notice) -> Result<()> {
        let (position, text) = (
            self.next_position(store, height)?,
            serde_json::to_string(&notice).expect("a notice has string keys"),
        );
        self.loaded.insert((height, position), Rc::new(notice));
        store.add_to_history(&format!("{}:{height:012}:{position:010}", self.chain), &text);
        Ok(())
    }

    /// The submissions that have been heard of from this height up.
    pub(super) fn submissions_from(&self, height: u64) -> impl Iterator<Item = &String> {
        self.loaded.range((height, 0)..).map(|(_, notice)| &notice.submission)
    }

    pub(crate) fn forget_below(&mut self, height: u64) {
        while let Some(oldest) = self.loaded.first_entry().filter(|oldest| oldest.key().0 < height) {
            oldest.remove();
        }
    }

    fn read_past(&mut self, store: &mut Store, height: u64) -> Result<()> {
        while let Some(ids) =
            self.unread.take_if(|_| self.loaded.last_key_value().is_none_or(|((last, _), _)| *last <= height))
        {
            let page = store.history(&ids, NOTICES_PER_PAGE)?;
            self.unread = page.get(NOTICES_PER_PAGE - 1).map(|(last, _)| ids.after(last));
            for (id, text) in page {
                let mut numbers = id.split(':').skip(1).map(|number| number.parse().ok());
                let notice = numbers
                    .next()
                    .flatten()
                    .zip(numbers.next().flatten())
                    .zip(serde_json::from_str(&text).ok());
                let (key, notice) = notice
                    .ok_or_else(|| StoreError::Refused(format!("the history's record {id} is damaged")))?;
                self.loaded.insert(key, Rc::new(notice));
            }
        }
        Ok(())
    }
}
