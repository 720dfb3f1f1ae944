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

#[derive(Action)]
enum Step {
    #[cfg(not(test))]
    Absent(Missing),
    #[cfg(test)]
    Add(#[cfg(not(test))] Missing, #[cfg(test)] u32),
    #[cfg_attr(test, action(rename = "stop"))]
    End,
}

#[tokio::test]
async fn only_the_data_that_is_configured_counts() {
    let plan = |total: &mut u32| if *total < 5 { Step::Add(3) } else { Step::End };
    let add = |total: &mut u32, amount: u32| *total += amount;
    let mut total = 0;
    let flow = flow! { plan - "add" >> add >> plan };
    flow.run(&mut total).await.unwrap();
    assert_eq!((total, Step::LABELS), (6, &["add", "stop"][..]));
}
