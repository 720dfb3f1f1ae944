//! Everything that the expansions of the macros name.

pub use std::boxed::Box;
pub use std::future::ready;
pub use std::sync::Arc;
pub use std::vec::Vec;

pub use pocketflow_json::{Answer, Saved, Saver, Shown};
pub use serde::de::IgnoredAny;

pub use crate::base::edge_data::{Data, DataType, WithoutSerde, field};
pub use crate::base::label::*;
pub use crate::base::{Awaits, Halt, Phase};
pub use crate::check::{
    branch::*, cause::*, data::*, function::*, graph::*, label::*, operand::*, phase::*, saved::*,
    threads::*, work::*,
};
pub use crate::flow::{Next, Pair, Tree, always, carrying, lead, lead_error};
pub use crate::node::blocking::{blocking, blocking_with_permit, unshare};
pub use crate::node::branch::{MaybeBranch, OutputCodec};
pub use crate::node::data_node::DataNode;
pub use crate::node::futures::{at_once, now};
pub use crate::node::outline::{
    Edge, MaybeCodec, OnSignal, Outline, Outliner, Saves, Site, Wait, Work,
};
pub use crate::node::permit::{Permit, forced_failure, may_try, must_fail, permit, unless_forced};
pub use crate::node::policy::{Policy, Retry};
pub use crate::node::returns::{IntoCause, PostResult};
pub use crate::node::step::{Phases, prep_then, step, sync_step};
pub use crate::node::tries::{end_try, limit, only_try, or_fallback, prep_then_try, tries};
pub use crate::node::try_error::TryError;
pub use crate::runtime::hooks::{SavingOption, WorkShape};
pub use crate::runtime::{Scope, context, end_call};
pub use crate::work::batch::{batch, keep, unzip};
pub use crate::work::checkpoint::{Checkpoints, InputTypes};
pub use crate::work::gate::{
    Missable, WakeTime, question, receive, receive_within, refused, signal, sleep, wake_time,
};
pub use crate::work::interruption::{hold, interruptible, unless_interrupted};
pub use crate::work::recorded::{recall_call, record_call};

/// The traits whose methods `#[node]` calls. One import of them all is the quickest to compile.
pub mod node_methods {
    pub use crate::check::cause::{AnyCaught as _, AnyErrorType as _, PermitErrorType as _};
    pub use crate::check::phase::ReturnedBare as _;
    pub use crate::check::saved::{AnyPrepared as _, FaultyStored as _};
}
