//! Guesses which rows the handlers will read next, so that one query fetches thousands.
//!
//! Ids are mostly spelled from the event: `to`, or `${address}-${tokenId}`. When a row is not in memory, its id
//! is matched with the arguments of the event at hand, and the same spelling is applied to the events that wait.

use std::fmt::Write;
use std::rc::Rc;

use chainwake_schema::EntityId;
use chainwake_source::Block;
use chainwake_source::evm::{Arg, Event};

use crate::Context;

const MAX_PATTERNS: usize = 64;
const MAX_REACH: usize = 4096;

/// How one handler spells ids of one entity.
struct Pattern {
    key: Key,
    /// The height and position of the last event that it has been applied to.
    horizon: (u64, usize),
    /// To how many events it is applied next. It grows with use, so that a chance match costs little.
    reach: usize,
}

#[derive(PartialEq)]
struct Key {
    chain: usize,
    handler: usize,
    entity: EntityId,
    pieces: Vec<Piece>,
}

#[derive(PartialEq)]
enum Piece {
    Text(String),
    /// The log's address is 0, and its arguments follow.
    Value(usize),
}

/// Makes the context's store read ahead.
pub(crate) fn install(context: &Rc<Context>) {
    let (weak, mut patterns) = (Rc::downgrade(context), Vec::new());
    context.store().set_foresight(Box::new(move |entity, id, want| {
        weak.upgrade().and_then(|context| foresee(&context, &mut patterns, (entity, id), want));
    }));
}

fn foresee(
    context: &Context,
    patterns: &mut Vec<Pattern>,
    (entity, id): (EntityId, &str),
    want: &mut dyn FnMut(&str),
) -> Option<()> {
    let place = context.place.get()?;
    let (chain, here) = (&context.world.chains[place.chain], (place.block?.0.number, place.event));
    let (open, backlog) = (chain.open.try_borrow().ok()?, chain.backlog.try_borrow().ok()?);
    let mut blocks = (open.iter().chain(&*backlog).filter_map(|leg| leg.block.as_deref()))
        .skip_while(|block| block.number < here.0)
        .peekable();
    // Or else the search would go through every block of a chain that has no events.
    blocks.peek()?.events.get(here.1)?;
    let mut events = blocks
        .flat_map(|block| {
            block.events.iter().enumerate().map(move |(at, event)| ((block.number, at), block, event))
        })
        .skip_while(|(position, ..)| *position < here);
    let (_, block, event) = events.next().filter(|(position, ..)| *position == here)?;

    let key = Key { chain: place.chain, handler: event.handler, entity, pieces: learn(id, block, event)? };
    let known = patterns.iter().position(|pattern| pattern.key == key).map(|at| patterns.remove(at));
    patterns.truncate(MAX_PATTERNS - 1);
    patterns.insert(0, known.unwrap_or(Pattern { key, horizon: (0, 0), reach: 0 }));
    let Pattern { key, horizon, reach } = patterns.first_mut().filter(|pattern| pattern.horizon < here)?;

    let mut next = String::new();
    for (position, block, event) in events.take(*reach) {
        *horizon = position;
        if event.handler == key.handler {
            next.clear();
            key.pieces.iter().for_each(|piece| piece.spell(block, event, &mut next));
            want(&next);
        }
    }
    *reach = (4 * *reach).clamp(16, MAX_REACH);
    Some(())
}

/// `None` if nothing in the id comes from the event.
fn learn(id: &str, block: &Block, event: &Event) -> Option<Vec<Piece>> {
    let spell = |value: usize| {
        let mut text = String::new();
        Piece::Value(value).spell(block, event, &mut text);
        text
    };
    let values: Vec<_> = (0..=event.args.len()).map(spell).collect();
    let words =
        id.as_bytes().chunk_by(|left, right| left.is_ascii_alphanumeric() == right.is_ascii_alphanumeric());
    let piece = |word: &[u8]| {
        let value = values.iter().position(|value| value.as_bytes() == word);
        value.map_or_else(|| Piece::Text(String::from_utf8_lossy(word).into()), Piece::Value)
    };
    let pieces: Vec<_> = words.map(piece).collect();
    pieces.iter().any(|piece| matches!(piece, Piece::Value(_))).then_some(pieces)
}

impl Piece {
    /// As handlers would put it into a string.
    fn spell(&self, block: &Block, event: &Event, text: &mut String) {
        let _ = match self {
            Self::Text(literal) => text.write_str(literal),
            Self::Value(0) => write!(text, "{:#x}", block.logs[event.log].address),
            Self::Value(position) => match event.args.get(position - 1) {
                Some(Arg::Address(address)) => write!(text, "{address:#x}"),
                Some(Arg::Uint(number)) => write!(text, "{number}"),
                Some(Arg::Bytes(bytes)) if bytes.len() <= 32 => {
                    text.write_str(&alloy_primitives::hex::encode_prefixed(bytes))
                }
                _ => Ok(()),
            },
        };
    }
}
