//! Checks that nodes, states and the values between them can cross threads.

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a node, because it is not `Send + Sync`",
    label = "one node serves many runs at once",
    note = "keep what changes in the state, or use `Arc` and `Mutex` in place of `Rc` and `RefCell`"
)]
pub trait SharedNode {}

#[diagnostic::do_not_recommend]
impl<N: Send + Sync> SharedNode for N {}

pub const fn node_is_shared<N: SharedNode>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a state, because it is not `Send`",
    label = "a run may move between threads; use `Arc` in place of `Rc`"
)]
pub trait SentState {}

#[diagnostic::do_not_recommend]
impl<S: Send> SentState for S {}

pub const fn state_is_sent<S: SentState>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to `post`, because it is not `Send`",
    label = "a run may move between threads; use `Arc` in place of `Rc`"
)]
pub trait SentOutput {}

#[diagnostic::do_not_recommend]
impl<T: Send> SentOutput for T {}

pub const fn output_is_sent<T: SentOutput>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot come along an edge, because it is not `Send`",
    label = "a run may move between threads; use `Arc` in place of `Rc`"
)]
pub trait SentData {}

#[diagnostic::do_not_recommend]
impl<T: Send> SentData for T {}

pub const fn data_is_sent<T: SentData>() -> bool {
    true
}

#[diagnostic::on_unimplemented(
    message = "a variant cannot hold `{Self}`, because it is not `Send + Sync`",
    label = "an action may cross threads; use `Arc` and `Mutex` in place of `Rc` and `RefCell`"
)]
pub trait SharedData {}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync> SharedData for T {}

pub const fn data_is_shared<T: SharedData>() -> bool {
    true
}
