//! An entry as it is being written, and as the library keeps it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::base::Key;
use crate::base::encoding::sorted_text;
use crate::record::entries::Amounts;
use crate::record::failure::Failure;

/// JSON text on one line. Unlike a `Value`, it holds integers of any size.
pub(crate) type Json = Arc<str>;

/// Some of the fields of one entry. A later draft of the same entry adds to them.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub(crate) path: Option<String>,
    pub(crate) attempt: Option<u32>,
    /// Tells the rounds of the loops around it apart. See `Place::visits`.
    pub(crate) visit: Option<u32>,
    /// Since 1970.
    pub(crate) began: Option<Duration>,
    pub(crate) took: Option<Duration>,
    pub(crate) action: Option<String>,
    pub(crate) error: Option<String>,
    pub(crate) spent: Option<Amounts>,
    /// Its keys are sorted, so that equal inputs have equal text.
    pub(crate) input: Option<Json>,
    pub(crate) output: Option<Json>,
    /// Only the last try of a call has this.
    pub(crate) call: Option<Call>,
    pub(crate) status: Option<Status>,
    /// In a stored run, the key of the work, by which it is known again after a pause.
    pub(crate) key: Option<Key>,
    /// In a stored run, the key of the saved step or piece that it is part of. A resume does all
    /// of that again, or none.
    pub(crate) unit: Option<Key>,
}

/// How a call ended: all tries of a `record` node on one input and any `fallback`, or a wait.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) ended: Ended,
    /// With that of its earlier tries, and of the runs `within` them.
    pub(crate) spent: Amounts,
}

#[derive(Clone)]
pub(crate) enum Ended {
    Returned,
    FellBack,
    Failed(Failure),
    /// It has an output unless its time came first.
    Waited,
}

/// What sets an entry apart from one that is under way or has simply ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    /// Its run paused, and the next driver goes on with it.
    Paused,
    /// It was dropped, because its run stopped or work beside it failed.
    CutShort,
    /// A later driver did its step again.
    Superseded,
    /// It turned out to be no work, and is not shown.
    Void,
}

impl Draft {
    pub(crate) fn add(&mut self, later: Self) {
        macro_rules! take_given {
            ($($field:ident),*) => {$(
                if later.$field.is_some() {
                    self.$field = later.$field;
                }
            )*};
        }
        take_given!(
            path, attempt, began, took, action, error, spent, input, output, call
        );
        take_given!(visit, status, key, unit);
    }

    /// Whether it is a whole entry, which is to be shown.
    pub(crate) fn is_shown(&self) -> bool {
        self.began.is_some() && self.status != Some(Status::Void)
    }

    pub(crate) fn path(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    pub(crate) fn input_text(input: Value) -> Json {
        sorted_text(input).into()
    }
}
