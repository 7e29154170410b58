//! What the unit tests share.

use crate::log::Log;
use crate::scene::Font;

/// The real run that the Python tests read too.
pub const SAMPLE: &str = include_str!("../../results/sample.tsv");
pub const HEADER: &str =
    "iteration\tcommit\tscore\tdelta\tstatus\tdescription\ttimestamp\treason\tbetter\tverdict\n";

pub fn line(iteration: usize, status: &str, score: &str) -> String {
    format!(
        "{iteration}\t\t{score}\t\t{status}\tedit {iteration}\t\
         2026-01-01T00:00:00+00:00\t\thigher\t\n"
    )
}

/// The text of a log with these statuses and scores.
pub fn tsv(rows: &[(&str, &str)]) -> String {
    rows.iter()
        .enumerate()
        .fold(HEADER.to_owned(), |text, (n, (status, score))| text + &line(n, status, score))
}

pub fn parse(text: &str) -> Log {
    Log::parse(text.as_bytes()).unwrap()
}

pub fn climb() -> String {
    tsv(&[("baseline", "50"), ("keep", "60"), ("discard", "41.5"), ("crash", ""), ("keep", "72")])
}

/// The text of a log with an `edits` column added, which holds these cells.
pub fn with_edits(text: &str, cells: &[impl ToString]) -> String {
    let column = ["edits".to_owned()].into_iter().chain(cells.iter().map(ToString::to_string));
    text.lines().zip(column).map(|(line, cell)| format!("{line}\t{cell}\n")).collect()
}

pub fn wide_climb() -> String {
    with_edits(&climb(), &[0, 20, 0, 0, 1])
}

/// Stands in for a real font: every character has the same width.
pub fn measure(text: &str, font: Font) -> f32 {
    text.chars().count() as f32 * font.size * 0.55
}

/// A seeded linear congruential generator, so that property tests repeat.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}
