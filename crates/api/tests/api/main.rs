//! The API on every store, through its public interface and its sockets.

mod extensions;
mod fixture;
mod limits;
mod openreader;
mod subscriptions;
