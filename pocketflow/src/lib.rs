//! Workflows and agents for LLMs, with the graph checked at compile time.
