//! Keeping a race close on any machine, by holding back the side that has just won.

use std::time::Duration;

const WINS_EACH: usize = 12;
const MAX_ROUNDS: usize = 400;

#[derive(Default)]
pub struct Handicap {
    /// By how much the first side leads, on a scale that doubles every two points.
    lead: i32,
    wins: [usize; 2],
}

impl Handicap {
    /// The number of the next round, until each side has won often enough.
    pub fn next_round(&self) -> Option<usize> {
        let (wins, round) = (self.wins, self.wins.iter().sum());
        assert!(round < MAX_ROUNDS, "one side hardly ever wins: {wins:?}");
        wins.iter().any(|wins| *wins < WINS_EACH).then_some(round)
    }

    pub async fn race<A, B>(
        &self,
        first: impl Future<Output = A>,
        second: impl Future<Output = B>,
    ) -> (A, B) {
        let micros = 20.0 * 2f64.powf(f64::from(self.lead.abs()) / 2.0);
        let gap = Duration::from_micros(micros as u64).min(Duration::from_millis(500));
        // Tokio's timers are too coarse for this.
        let wait = async { std::thread::sleep(gap) };
        if self.lead >= 0 {
            let (first, (), second) = tokio::join!(biased; first, wait, second);
            (first, second)
        } else {
            let (second, (), first) = tokio::join!(biased; second, wait, first);
            (first, second)
        }
    }

    pub fn note(&mut self, first_has_won: bool) {
        self.wins[usize::from(first_has_won)] += 1;
        self.lead += if first_has_won { -1 } else { 1 };
    }
}
