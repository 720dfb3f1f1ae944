use pocketflow::prelude::*;

#[derive(Action)]
enum Mode {
    #[cfg(test)]
    Present,
    #[cfg(not(test))]
    Absent,
}

struct Pick;

#[node]
impl Pick {
    const KEPT: u32 = { 1 + 1 };

    #[cfg(not(test))]
    fn prep(state: &Missing) -> Missing {}

    #[cfg(not(test))]
    fn exec() -> Missing {}

    /// Documented, and wrapped by another attribute macro.
    #[cfg(test)]
    #[tracing::instrument]
    async fn exec() -> u32 {
        Self::KEPT
    }

    #[cfg(test)]
    #[cfg(any(unix, not(unix)))]
    fn post(total: &mut u32, value: u32) -> Mode {
        *total = value;
        Mode::Present
    }
}

#[tokio::test]
async fn only_the_phases_and_variants_that_are_configured_count() {
    let mut total = 0;
    flow! { Pick - "present" >> return }
        .run(&mut total)
        .await
        .unwrap();
    assert_eq!((total, Mode::LABELS), (2, &["present"][..]));
}
