//! The entity model, values and filters of chainwake.
