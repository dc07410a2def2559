//! Strings that need no allocation while they are short.

use std::fmt;
use std::ops::Deref;

/// Immutable text. The default capacity holds an address or an event's id in place, so that a
/// typical row is one allocation and one trip to memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Text<const INLINE: usize = 46>(Storage<INLINE>);

/// Text that fits is always inline, so equal text has equal storage.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Storage<const INLINE: usize> {
    Inline(heapless::String<INLINE, u8>),
    Heap(Box<str>),
}

impl<const INLINE: usize> Text<INLINE> {
    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Storage::Inline(text) => text,
            Storage::Heap(text) => text,
        }
    }
}

impl<const INLINE: usize> From<&str> for Text<INLINE> {
    #[inline]
    fn from(text: &str) -> Self {
        Self(text.try_into().map_or_else(|_| Storage::Heap(text.into()), Storage::Inline))
    }
}

impl<const INLINE: usize> From<String> for Text<INLINE> {
    fn from(text: String) -> Self {
        if text.len() <= INLINE { text.as_str().into() } else { Self(Storage::Heap(text.into())) }
    }
}

impl<const INLINE: usize> Deref for Text<INLINE> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<const INLINE: usize> fmt::Debug for Text<INLINE> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(formatter)
    }
}
