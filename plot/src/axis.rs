//! Chooses the ranges of the axes, and round numbers to mark on them.

use crate::log::Log;
use crate::number::exact;

/// The room above and below the scores, as a share of their range. It holds a marker and its label.
const PADDING: f64 = 0.12;
/// A young run leaves room for this many iterations, so that its first points do not leap about.
const FEWEST_ITERATIONS: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub low: f64,
    pub high: f64,
}

impl Span {
    fn around(values: impl Iterator<Item = f64>) -> Option<Self> {
        let spans = values.map(|value| Self { low: value, high: value });
        spans.reduce(|a, b| Self { low: a.low.min(b.low), high: a.high.max(b.high) })
    }

    /// Where `value` lies, from 0 at the low end to 1 at the high end.
    pub fn share(self, value: f64) -> f32 {
        ((value - self.low) / (self.high - self.low)) as f32
    }

    fn towards(self, other: Self, progress: f64) -> Self {
        Self {
            low: between(self.low, other.low, progress),
            high: between(self.high, other.high, progress),
        }
    }

    /// Labelled multiples of 1, 2 or 5 times a power of ten, at most `steps` to the span and no
    /// closer than `finest`.
    pub fn ticks(self, steps: f32, finest: f64) -> Vec<(f64, String)> {
        let rough = ((self.high - self.low) / f64::from(steps.max(1.0))).max(finest);
        let power = 10f64.powi(rough.log10().floor() as i32);
        let step = [1.0, 2.0, 5.0]
            .map(|n| n * power)
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        let decimals = (-(step * 1.01).log10().floor()).max(0.0) as usize;
        let wide = decimals > 9 || self.low.abs().max(self.high.abs()) >= 1e12;
        let label = |value: f64| if wide { exact(value) } else { format!("{value:.decimals$}") };
        let multiples = (self.low / step).ceil() as i64..=(self.high / step).floor() as i64;
        multiples.map(|n| n as f64 * step).map(|value| (value, label(value))).collect()
    }
}

/// The part of the plane that the chart shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub iterations: Span,
    pub scores: Span,
}

impl View {
    /// A view that holds every row.
    pub fn of(log: &Log) -> Self {
        let iterations = Span::around(log.rows.iter().map(|row| f64::from(row.iteration)));
        let (first, last) = iterations.map_or((0.0, 0.0), |span| (span.low, span.high));
        let scores = Span::around(log.rows.iter().filter_map(|row| row.score));
        let (low, high) = scores.map_or((0.0, 0.0), |span| (span.low, span.high));
        let size = low.abs().max(high.abs());
        // Scores that differ by less than the log's ten digits are level.
        let padding = match high - low {
            range if range > (size * 1e-11).max(1e-290) => (range * PADDING).max(size * 4e-9),
            _ if size > 1e-290 => size * PADDING,
            _ => 1.0,
        };
        Self {
            iterations: Span { low: first, high: last.max(first + FEWEST_ITERATIONS) },
            scores: Span { low: low - padding, high: high + padding },
        }
    }

    pub fn towards(self, other: Self, progress: f64) -> Self {
        Self {
            iterations: self.iterations.towards(other.iterations, progress),
            scores: self.scores.towards(other.scores, progress),
        }
    }
}

pub fn between(from: f64, to: f64, progress: f64) -> f64 {
    from * (1.0 - progress) + to * progress
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::fixtures::*;

    fn labels(low: f64, high: f64, finest: f64) -> String {
        Span { low, high }
            .ticks(6.0, finest)
            .into_iter()
            .map(|(_, label)| label)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(labels(47.0, 93.0, 0.0), "50 60 70 80 90");
        assert_eq!(labels(-0.11, 0.12, 0.0), "-0.10 -0.05 0.00 0.05 0.10");
        assert_eq!(labels(0.0, 2.0, 1.0), "0 1 2");
        assert_eq!(labels(0.0, 10_000.0, 1.0), "0 2000 4000 6000 8000 10000");
        assert_eq!(labels(0.9e-12, 3.1e-12, 0.0), "1e-12 1.5e-12 2e-12 2.5e-12 3e-12");
    }

    #[test]
    fn scores_of_any_size_get_an_axis_that_holds_them_and_can_be_read() {
        let mut random = Random(2);
        for _ in 0..5000 {
            let a =
                (random.below(2001) as f64 - 1000.0) * 10f64.powi(random.below(615) as i32 - 320);
            let b =
                a * [1.0, -1.0, 0.0, 1.5, 1.001, 1.000000001, 1.0 + f64::EPSILON][random.below(7)];
            let span = View::of(&parse(&tsv(&[
                ("baseline", &format!("{a:e}")),
                ("keep", &format!("{b:e}")),
            ])))
            .scores;
            assert!(
                [a, b].iter().all(|&score| (0.05..0.95).contains(&span.share(score))),
                "{a:e} {b:e}"
            );
            let ticks = span.ticks(6.0, 0.0);
            let distinct: HashSet<_> = ticks.iter().map(|(_, label)| label).collect();
            assert!(
                (2..=7).contains(&ticks.len()) && distinct.len() == ticks.len(),
                "{a:e} {b:e} {ticks:?}"
            );
        }
    }
}
