//! The engine, with real sources and stores, on simulated chains.

mod abilities;
mod providers;
mod reorgs;
mod rig;
mod simulation;
