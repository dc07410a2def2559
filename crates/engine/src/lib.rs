//! The loop that keeps a chainwake store in step with its chains.
