//! Eases new rows in, and the axes along with them. Times are in seconds.

use crate::axis::View;
use crate::log::{Log, Row};

const EASE_SECONDS: f64 = 0.35;

pub struct Motion {
    rows: Vec<Row>,
    /// When each row arrived.
    arrivals: Vec<f64>,
    from: View,
    to: View,
}

impl Motion {
    /// A log at rest.
    pub fn still(log: &Log) -> Self {
        let view = View::of(log);
        Self {
            rows: log.rows.clone(),
            arrivals: vec![f64::NEG_INFINITY; log.rows.len()],
            from: view,
            to: view,
        }
    }

    /// Rows added to the same run ease in. Any other log is shown at once.
    pub fn update(&mut self, log: &Log, now: f64) {
        if self.rows.is_empty() || !log.rows.starts_with(&self.rows) {
            *self = Self::still(log);
        } else if log.rows.len() > self.rows.len() {
            (self.from, self.to) = (self.view(now), View::of(log));
            self.rows.extend_from_slice(&log.rows[self.rows.len()..]);
            self.arrivals.resize(log.rows.len(), now);
        }
    }

    /// How far a row has come in, from 0 to 1.
    pub fn progress(&self, row: usize, now: f64) -> f64 {
        let elapsed = self
            .arrivals
            .get(row)
            .map_or(1.0, |arrival| ((now - arrival) / EASE_SECONDS).clamp(0.0, 1.0));
        1.0 - (1.0 - elapsed).powi(3)
    }

    pub fn view(&self, now: f64) -> View {
        self.from.towards(self.to, self.latest(now))
    }

    pub fn moving(&self, now: f64) -> bool {
        self.latest(now) < 1.0
    }

    fn latest(&self, now: f64) -> f64 {
        self.progress(self.rows.len().saturating_sub(1), now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn a_new_row_eases_in_and_comes_to_rest() {
        let (old, new) = (parse(&climb()), parse(&(climb() + &line(5, "keep", "200"))));
        let mut motion = Motion::still(&old);
        motion.update(&new, 10.0);
        assert_eq!(
            (motion.progress(4, 10.0), motion.progress(5, 10.0), motion.view(10.0)),
            (1.0, 0.0, View::of(&old))
        );
        assert!(motion.moving(10.1) && motion.progress(5, 10.1) > 0.0);
        assert_eq!((motion.moving(10.4), motion.view(10.4)), (false, View::of(&new)));
    }

    #[test]
    fn a_row_that_arrives_in_mid_motion_causes_no_jump() {
        let text = climb() + &line(5, "keep", "200");
        let mut motion = Motion::still(&parse(&climb()));
        motion.update(&parse(&text), 0.0);
        let before = (motion.view(0.1), motion.progress(5, 0.1));
        motion.update(&parse(&(text + &line(6, "keep", "900"))), 0.1);
        assert_eq!((motion.view(0.1), motion.progress(5, 0.1)), before);
    }

    #[test]
    fn another_run_is_shown_at_once() {
        let (mut motion, other) =
            (Motion::still(&parse(&climb())), parse(&tsv(&[("baseline", "0.5")])));
        motion.update(&other, 1.0);
        assert_eq!((motion.moving(1.0), motion.view(1.0)), (false, View::of(&other)));
    }
}
