//! Which of its steps a run keeps, under `keep_steps`.

/// Steps go in groups of at most this many, so that the work of a trim is shared among them.
const LARGEST_GROUP: u64 = 1024;

/// A long run that was never trimmed catches up over several steps, so that no write takes long.
const MOST_STEPS_AT_ONCE: u64 = 10_000;

/// The numbers of a run's steps.
#[derive(Clone, Copy, Default)]
pub(crate) struct StepSpan {
    /// All before this one have been trimmed. A fork may lack later ones too.
    pub(crate) first_kept: u64,
    pub(crate) last: u64,
}

/// What one driver trims as it saves its steps.
pub(crate) struct Retention {
    steps: u64,
    span: StepSpan,
}

impl Retention {
    /// The last step is where the run stands, so it is always kept.
    pub(crate) fn new(steps: u64, span: StepSpan) -> Self {
        let steps = steps.max(1);
        Self { steps, span }
    }

    fn group(&self) -> u64 {
        (self.steps / 8).clamp(1, LARGEST_GROUP)
    }

    /// Whether the step in flight may one day be the first that is kept.
    pub(crate) fn begins_group(&self) -> bool {
        (self.span.last + 1).is_multiple_of(self.group())
    }

    /// Counts a step. If older ones are to go as it is saved, gives the first that stays.
    pub(crate) fn add_step(&mut self) -> Option<u64> {
        self.span.last += 1;
        let StepSpan { first_kept, last } = self.span;
        let wanted = (last + 1).saturating_sub(self.steps);
        let first = wanted.min(first_kept.saturating_add(MOST_STEPS_AT_ONCE));
        let first = first - first % self.group();
        self.span.first_kept = first.max(first_kept);
        (first > first_kept).then_some(first)
    }
}
