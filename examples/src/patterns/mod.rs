//! The agent patterns. Each is a function that returns a flow, so that one can nest another.
