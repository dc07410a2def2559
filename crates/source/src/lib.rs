//! Reads blockchains through unreliable nodes for chainwake.
