//! A flow as plain data.

/// An action type has the first few of these, each with the data that it may hold.
const VARIANTS: [(&str, &str, Option<Data>); 4] = [
    ("Retry", "retry", Some(Data::Ticket)),
    ("Accept", "accept", None),
    ("NeedsWork", "needs_work", Some(Data::Note)),
    ("GiveUp", "give_up", Some(Data::Ticket)),
];

pub const MAX_ACTIONS: usize = VARIANTS.len();

/// The number in the data of a `return`. Other data holds the number of the step that made it.
pub const RETURNED: usize = 99;

/// The types that edges carry, by their names in the program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Data {
    Ticket,
    Note,
    Error,
}

/// With one action, it is `()`.
#[derive(Clone, Copy, PartialEq)]
pub struct ActionType {
    pub count: usize,
    pub holds_data: bool,
}

impl ActionType {
    pub const UNIT: Self = Self {
        count: 1,
        holds_data: false,
    };

    pub fn name(self) -> String {
        match self {
            Self::UNIT => "()".into(),
            Self {
                count,
                holds_data: false,
            } => format!("Plain{count}"),
            Self {
                count,
                holds_data: true,
            } => format!("Holding{count}"),
        }
    }

    pub fn label(self, action: usize) -> &'static str {
        if self == Self::UNIT {
            "default"
        } else {
            VARIANTS[action].1
        }
    }

    pub fn data(self, action: usize) -> Option<Data> {
        VARIANTS[action].2.filter(|_| self.holds_data)
    }

    pub fn variant(self, action: usize) -> &'static str {
        if self == Self::UNIT {
            "()"
        } else {
            VARIANTS[action].0
        }
    }

    /// The variant as `Debug` shows it, which is also how it is written.
    pub fn value(self, action: usize, number: impl std::fmt::Display) -> String {
        match self.data(action) {
            Some(data) => format!("{}({data:?}({number}))", self.variant(action)),
            None => self.variant(action).into(),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Node(usize),
    Return(usize),
    /// The action that a simple loop leaves unwired.
    LoopExit,
}

pub struct Node {
    pub action: ActionType,
    /// One target per action, or none at all.
    pub edges: Vec<Target>,
    pub err_edge: Option<Target>,
    pub takes: Option<Data>,
    pub can_fail: bool,
    pub nested: Option<Graph>,
}

/// Node 0 is the start.
pub struct Graph {
    pub action: ActionType,
    pub nodes: Vec<Node>,
}
