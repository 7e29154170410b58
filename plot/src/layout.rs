//! Decides where everything goes. It knows no pixels and no colours, only the widths of texts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use crate::axis::{View, between};
use crate::follow::Run;
use crate::log::{Log, Status, Verdict};
use crate::motion::Motion;
use crate::number::{change, exact, short};
use crate::scene::{Font, Ink, Measure, Point, Rect, Shape, point};
use crate::text::{shorten, wrap};

/// The least width and height that the layout fits. A smaller window shows it scaled down.
pub const SMALLEST: Point = Point { x: 620.0, y: 380.0 };

const MARGIN: f32 = 28.0;
/// Keeps the first and last markers off the chart's edges.
const INSET: f32 = 22.0;
const LINE_HEIGHT: f32 = 20.0;
/// How near the pointer must come to a marker.
const REACH: f32 = 20.0;
/// Markers are drawn at full size where iterations are this far apart, and smaller where they are
/// closer.
const ROOMY: f32 = 18.0;
/// How far a new row must have come in before it is labelled.
const ARRIVED: f64 = 0.9;

const FIGURE: Font = Font { size: 28.0, bold: true };
const TITLE: Font = Font { size: 24.0, bold: true };
const BODY: Font = Font { size: 15.0, bold: false };
const SMALL: Font = Font { size: 13.0, bold: false };
const LABEL: Font = Font { size: 13.0, bold: true };
/// Two digits of it fit in a circle that is `ROOMY` across.
const COUNT: Font = Font { size: 11.0, bold: true };

/// A picture under way, or done.
pub struct Layout<'a> {
    pub shapes: Vec<Shape>,
    /// Where each row's marker is.
    points: Vec<Point>,
    /// The markers that hold a count of edits, by row.
    pills: BTreeMap<usize, Pill>,
    size: Point,
    measure: Measure<'a>,
}

/// A keep's marker with a count of edits written in it. Scores are written outside the markers, so
/// that the one is not taken for the other.
struct Pill {
    text: String,
    font: Font,
    rect: Rect,
}

impl Pill {
    /// With its unit, as in "20 edits".
    fn worded(edits: u32, at: Point, measure: Measure) -> Self {
        let text = counted(edits.into(), "edit", "edits");
        let rect = Rect::around(at, measure(&text, LABEL) + 16.0, 20.0);
        Self { text, font: LABEL, rect }
    }

    /// As small as can be read: a circle, for up to two digits.
    fn bare(text: String, at: Point, measure: Measure) -> Self {
        let rect = Rect::around(at, (measure(&text, COUNT) + 3.0).max(ROOMY), ROOMY);
        Self { text, font: COUNT, rect }
    }
}

/// Maps iterations and scores to the picture.
struct Chart {
    area: Rect,
    view: View,
}

impl Chart {
    fn x(&self, iteration: f64) -> f32 {
        let share = self.view.iterations.share(iteration).clamp(0.0, 1.0);
        self.area.left + INSET + share * (self.area.width() - 2.0 * INSET)
    }

    /// What has no score lies on the bottom edge.
    fn y(&self, score: Option<f64>) -> f32 {
        self.area.bottom
            - score.map_or(0.0, |score| self.view.scores.share(score).clamp(0.0, 1.0))
                * self.area.height()
    }

    fn spacing(&self) -> f32 {
        self.x(self.view.iterations.low + 1.0) - self.x(self.view.iterations.low)
    }
}

impl<'a> Layout<'a> {
    fn new(size: Point, measure: Measure<'a>) -> Self {
        Self { shapes: Vec::new(), points: Vec::new(), pills: BTreeMap::new(), size, measure }
    }

    /// The picture while there is no log at `target`.
    pub fn waiting(target: &str, size: Point, measure: Measure<'a>) -> Self {
        let mut layout = Self::new(size, measure);
        layout.centred(
            "Waiting for a run",
            point(size.x / 2.0, size.y / 2.0 - 24.0),
            TITLE,
            Ink::Bright,
        );
        for (line, n) in wrap(target, BODY, size.x - 2.0 * MARGIN, 4, measure).iter().zip(0u8..) {
            let y = size.y / 2.0 + 12.0 + f32::from(n) * LINE_HEIGHT;
            layout.centred(line, point(size.x / 2.0, y), BODY, Ink::Muted);
        }
        layout
    }

    /// The picture of a run at the time `now`.
    pub fn of(run: &Run, motion: &Motion, now: f64, size: Point, measure: Measure<'a>) -> Self {
        let (mut layout, log) = (Self::new(size, measure), &run.log);
        layout.header(run);
        let bottom = layout.footer(log) - 58.0;
        if log.rows.is_empty() {
            layout.centred("No rows yet", point(size.x / 2.0, size.y / 2.0), BODY, Ink::Muted);
            return layout;
        }
        layout.legend(log, 100.0);
        let chart = layout.axes(log, motion.view(now), 118.0, bottom);
        layout.climb(log, &chart, |row| motion.progress(row, now));
        layout
    }

    /// The row whose marker is under the pointer, or else nearest it and within reach.
    pub fn row_at(&self, pointer: Point) -> Option<usize> {
        if let Some((&row, _)) = self.pills.iter().find(|(_, pill)| pill.rect.contains(pointer)) {
            return Some(row);
        }
        let distances =
            self.points.iter().map(|at| (at.x - pointer.x).hypot(at.y - pointer.y)).enumerate();
        distances
            .filter(|&(_, distance)| distance <= REACH)
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(row, _)| row)
    }

    /// The card that describes a row, to be drawn over the picture.
    pub fn tooltip(&self, log: &Log, index: usize) -> Vec<Shape> {
        const PADDING: f32 = 14.0;
        const GAP: f32 = 18.0;
        let (row, at, measure) = (&log.rows[index], self.points[index], self.measure);
        let pill = self.pills.get(&index);
        // The card stands clear of a pill, so that the count can still be read.
        let aside = GAP + pill.map_or(0.0, |pill| pill.rect.width() / 2.0);
        let room = (at.x.max(self.size.x - at.x) - (aside + GAP + 2.0 * PADDING)).min(380.0);
        let mut title = format!("Iteration {} · {}", row.iteration, row.status.name());
        if let Some(score) = row.score {
            title += &format!(" · {}", exact(score));
            if let Some(champion) =
                index.checked_sub(1).and_then(|previous| log.rows[previous].champion)
            {
                title += &format!(" ({})", change(champion, score));
            }
        } else {
            title += " · no score";
        }
        let mut edits = String::new();
        if row.status == Status::Keep && log.is_wide() {
            edits = edits_kept(row.edits.into());
        }
        let commit =
            if row.commit.is_empty() { String::new() } else { format!("commit {}", row.commit) };
        let paragraphs = [
            (&title, LABEL, Ink::Of(row.status), 2),
            (&edits, LABEL, Ink::Bright, 1),
            (&row.description, BODY, Ink::Bright, 6),
            (&row.reason, SMALL, Ink::Muted, 6),
            (&commit, SMALL, Ink::Muted, 1),
        ];
        let mut lines = Vec::new();
        for (text, font, ink, most) in paragraphs {
            lines.extend(
                wrap(text, font, room, most, measure).into_iter().map(|line| (line, font, ink)),
            );
        }
        let width = lines.iter().map(|(line, font, _)| measure(line, *font)).fold(0.0, f32::max)
            + 2.0 * PADDING;
        let height = lines.len() as f32 * LINE_HEIGHT + 1.5 * PADDING;
        let fits_right = at.x + width + (aside + GAP) <= self.size.x;
        let left = if fits_right { at.x + aside } else { at.x - aside - width };
        let top = (at.y - height / 2.0).min(self.size.y - height - GAP).max(GAP);

        let mut card = Self::new(self.size, measure);
        card.shapes.push(Shape::Halo { status: row.status, at });
        match pill {
            Some(pill) => card.pill(pill),
            None => card.shapes.push(Shape::Marker { status: row.status, at, radius: 7.0 }),
        }
        let rect = Rect::new(left, top, width, height);
        card.shapes.push(Shape::Card { rect, edge: Ink::Muted });
        for (n, (line, font, ink)) in lines.iter().enumerate() {
            card.text(
                line,
                point(left + PADDING, top + 0.75 * PADDING + (n as f32 + 0.5) * LINE_HEIGHT),
                *font,
                *ink,
            );
        }
        card.shapes
    }

    /// The tag and the verdict on the left; the baseline and the present score on the right.
    fn header(&mut self, Run { tag, log }: &Run) {
        let (upper, lower, right) = (38.0, 68.0, self.size.x - MARGIN);
        let mut edge = right;
        if let Some(score) = log.champion() {
            let baseline = log.baseline().filter(|_| log.latest_keep().is_some());
            let texts = (
                baseline.map(|from| format!("{} → ", short(from, score))),
                short(score, baseline.unwrap_or(score)),
            );
            let width =
                (self.measure)(&format!("{}{}", texts.0.as_deref().unwrap_or(""), texts.1), FIGURE);
            let font = Font { size: FIGURE.size * (0.45 * self.size.x / width).min(1.0), ..FIGURE };
            edge = self.ending_at(&texts.1, point(right, upper), font, Ink::Bright);
            if let (Some(baseline), Some(text)) = (baseline, texts.0) {
                edge = self.ending_at(&text, point(edge, upper), font, Ink::Muted);
                // A gain that the final verdict did not bear out is not painted as one.
                let gained = score != baseline && (score < baseline) == log.lower_is_better;
                let trusted = gained && log.verdict != Some(Verdict::NoReliableGain);
                let ink = if trusted { Ink::Of(Status::Keep) } else { Ink::Muted };
                let left =
                    self.ending_at(" from the baseline", point(right, lower), SMALL, Ink::Muted);
                self.ending_at(&change(baseline, score), point(left, lower), LABEL, ink);
            } else if log.latest_keep().is_none() {
                self.ending_at("the baseline", point(right, lower), SMALL, Ink::Muted);
            }
        }
        let tag = shorten(tag, TITLE, edge - 2.0 * MARGIN, self.measure);
        self.text(&tag, point(MARGIN, upper), TITLE, Ink::Bright);

        let (verdict, ink) = match log.verdict {
            Some(Verdict::Improved) => ("Improved", Ink::Of(Status::Keep)),
            Some(Verdict::NoReliableGain) => ("No reliable gain", Ink::Bright),
            None => ("No verdict yet", Ink::Muted),
        };
        let rect = Rect::new(MARGIN, lower - 11.0, (self.measure)(verdict, LABEL) + 22.0, 22.0);
        self.shapes.push(Shape::Badge { rect, ink });
        self.text(verdict, point(MARGIN + 11.0, lower), LABEL, ink);
        let iterations = counted(log.iterations() as u64, "iteration", "iterations");
        self.text(&iterations, point(rect.right + 12.0, lower), SMALL, Ink::Muted);
    }

    /// The latest keep, and any warning about the log. Returns the top edge.
    fn footer(&mut self, log: &Log) -> f32 {
        let (width, mut bottom) = (self.size.x - 2.0 * MARGIN, self.size.y - 20.0);
        if let Some(warning) = log.warning() {
            let warning = shorten(&warning, SMALL, width, self.measure);
            self.text(&warning, point(MARGIN, bottom), SMALL, Ink::Of(Status::Crash));
            bottom -= LINE_HEIGHT;
        }
        let (label, description, inks) = match log.latest_keep() {
            Some(keep) => ("Latest keep", &*keep.description, (Ink::Of(Status::Keep), Ink::Bright)),
            None if log.verdict.is_some() => ("Nothing was kept", "", (Ink::Muted, Ink::Muted)),
            None => ("Nothing kept yet", "", (Ink::Muted, Ink::Muted)),
        };
        let indent = (self.measure)(label, LABEL) + 32.0;
        let lines = wrap(description, BODY, width - indent - 16.0, 2, self.measure);
        let height = lines.len().max(1) as f32 * LINE_HEIGHT + 24.0;
        let card = Rect::new(MARGIN, bottom - height, width, height);
        self.shapes.push(Shape::Card { rect: card, edge: Ink::Grid });
        self.text(label, point(MARGIN + 16.0, card.top + 22.0), LABEL, inks.0);
        for (n, line) in lines.iter().enumerate() {
            self.text(
                line,
                point(MARGIN + indent, card.top + 22.0 + n as f32 * LINE_HEIGHT),
                BODY,
                inks.1,
            );
        }
        card.top
    }

    /// The title of the score axis, then the legend, laid out from the right.
    fn legend(&mut self, log: &Log, y: f32) {
        let rows = |status| log.count(status) as u64;
        let (wide, edits) = (log.is_wide(), log.edits());
        let keeps = if wide { edits_kept(edits) } else { counted(edits, "keep", "keeps") };
        let entries = [
            (Some(Status::Crash), counted(rows(Status::Crash), "crash", "crashes")),
            (Some(Status::Discard), counted(rows(Status::Discard), "discard", "discards")),
            (Some(Status::Keep), keeps),
            (Some(Status::Baseline), "baseline".to_owned()),
            (None, "champion".to_owned()),
        ];
        let mut x = self.size.x - MARGIN;
        let title_end = MARGIN + (self.measure)("score", SMALL);
        for (status, name) in entries {
            // A long count of edits may leave no room for the last entries.
            if wide && x - (self.measure)(&name, SMALL) - 26.0 < title_end {
                break;
            }
            x = self.ending_at(&name, point(x, y), SMALL, Ink::Muted) - 12.0;
            match status {
                Some(Status::Keep) if wide => {
                    self.pill(&Pill::bare("n".to_owned(), point(x - 3.0, y), self.measure));
                    x -= 6.0;
                }
                Some(status) => {
                    self.shapes.push(Shape::Marker { status, at: point(x, y), radius: 5.0 })
                }
                None => self.shapes.push(Shape::Line(vec![point(x - 10.0, y), point(x + 4.0, y)])),
            }
            x -= 22.0;
        }
        let titles =
            [format!("score ({} is better)", log.better()), format!("{} is better", log.better())];
        let title = titles.iter().find(|title| MARGIN + (self.measure)(title, SMALL) <= x);
        self.text(title.map_or("score", String::as_str), point(MARGIN, y), SMALL, Ink::Muted);
    }

    fn axes(&mut self, log: &Log, view: View, top: f32, bottom: f32) -> Chart {
        // Ticks are those of the view at rest, so that they slide and do not flicker while it
        // moves.
        let (rest, measure) = (View::of(log), self.measure);
        let scores = rest.scores.ticks(((bottom - top) / 44.0).clamp(5.0, 12.0), 0.0);
        let widest = scores.iter().map(|(_, label)| measure(label, SMALL)).fold(16.0, f32::max);
        let area = Rect { left: MARGIN + widest + 10.0, top, right: self.size.x - MARGIN, bottom };
        let chart = Chart { area, view };
        for (score, label) in
            scores.iter().filter(|(score, _)| (0.0..=1.0).contains(&view.scores.share(*score)))
        {
            let y = chart.y(Some(*score));
            self.rule(point(area.left, y), point(area.right, y), Ink::Grid, false);
            self.ending_at(label, point(area.left - 10.0, y), SMALL, Ink::Muted);
        }
        self.rule(point(area.left, bottom), point(area.right, bottom), Ink::Axis, false);
        let each = measure(&rest.iterations.high.to_string(), SMALL) + 40.0;
        for (iteration, label) in rest.iterations.ticks((area.width() - 2.0 * INSET) / each, 1.0) {
            if view.iterations.share(iteration) <= 1.01 {
                let x = chart.x(iteration);
                self.rule(point(x, bottom), point(x, bottom + 5.0), Ink::Axis, false);
                self.centred(&label, point(x, bottom + 18.0), SMALL, Ink::Muted);
            }
        }
        self.centred(
            "iteration",
            point((area.left + area.right) / 2.0, bottom + 39.0),
            SMALL,
            Ink::Muted,
        );
        chart
    }

    /// The champion's line and a marker for each row. A new row grows out of the line's end.
    fn climb(&mut self, log: &Log, chart: &Chart, progress: impl Fn(usize) -> f64) {
        let mut line: Vec<Point> = Vec::new();
        let (mut iteration, mut champion) = (f64::from(log.rows[0].iteration), None);
        for (n, row) in log.rows.iter().enumerate() {
            let eased = |score: Option<f64>| {
                score.map(|to| between(champion.unwrap_or(to), to, progress(n)))
            };
            iteration = between(iteration, f64::from(row.iteration), progress(n));
            let at = point(chart.x(iteration), chart.y(eased(row.score.or(row.champion))));
            champion = eased(row.champion);
            if champion.is_some() {
                step(&mut line, point(at.x, chart.y(champion)));
            }
            if row.status == Status::Discard && champion.is_some() && chart.spacing() >= ROOMY {
                self.rule(point(at.x, chart.y(champion)), at, Ink::Of(Status::Discard), true);
            }
            self.points.push(at);
        }
        if let Some(baseline) = log.baseline() {
            let y = chart.y(Some(baseline));
            self.shapes.push(Shape::Wash { line: line.clone(), to: y });
            self.rule(point(chart.area.left, y), point(chart.area.right, y), Ink::Axis, true);
        }
        // Where discards stand apart, each is seen whole. Where they crowd, the line goes over
        // them.
        let under = self.shapes.len();
        self.markers(log, Status::Discard, chart.spacing(), &progress);
        let layer = if chart.spacing() >= ROOMY / 2.0 { under } else { self.shapes.len() };
        self.shapes.insert(layer, Shape::Line(line));
        for status in [Status::Crash, Status::Baseline, Status::Keep] {
            self.markers(log, status, chart.spacing(), &progress);
        }
        if log.is_wide() {
            self.count_edits(log, chart, &progress);
        }
        if chart.spacing() >= ROOMY {
            self.label_keeps(log, chart.area, &progress);
        }
    }

    /// The markers of one status, but for those that another would hide. A rare status keeps its
    /// size in a long run.
    fn markers(
        &mut self,
        log: &Log,
        status: Status,
        spacing: f32,
        progress: impl Fn(usize) -> f64,
    ) {
        let rarity = (log.rows.len() as f32 / log.count(status).max(1) as f32).sqrt();
        let least = if status == Status::Discard { 2.0 } else { 3.0 };
        let radius = (6.0 * (spacing * rarity / ROOMY).sqrt()).clamp(least, 6.0);
        let mut taken = HashSet::new();
        for (n, &at) in self.points.iter().enumerate() {
            if log.rows[n].status == status
                && taken.insert(((at.x / radius) as i32, (at.y / radius) as i32))
            {
                self.shapes.push(Shape::Marker { status, at, radius: radius * progress(n) as f32 });
            }
        }
    }

    /// Writes each keep's count of edits in its marker, where that hides no other marker. The
    /// largest goes first. All have their unit, or for want of room none has.
    fn count_edits(&mut self, log: &Log, chart: &Chart, progress: impl Fn(usize) -> f64) {
        let mut keeps: Vec<usize> = (0..log.rows.len())
            .filter(|&n| log.rows[n].status == Status::Keep && progress(n) > ARRIVED)
            .collect();
        keeps.sort_by_key(|&n| Reverse(log.rows[n].edits));
        // A pill may reach into the margins, but not as far as the numbers of the score axis.
        let inside = |rect: Rect| rect.left >= chart.area.left - 8.0 && rect.right <= self.size.x;
        let worded = |n: usize| Pill::worded(log.rows[n].edits, self.points[n], self.measure);
        let bare =
            |n: usize| Pill::bare(log.rows[n].edits.to_string(), self.points[n], self.measure);
        let room_for_words = keeps
            .iter()
            .map(|&n| worded(n).rect)
            .all(|rect| inside(rect) && rect.width() + ROOMY <= chart.spacing());
        let mut pills: BTreeMap<usize, Pill> = BTreeMap::new();
        for n in keeps {
            let pill = if room_for_words { worded(n) } else { bare(n) };
            // The later rows come first: in a long run the very next one is usually hidden.
            let mut others = self.points[n + 1..].iter().chain(self.points[..n].iter().rev());
            if inside(pill.rect)
                && !others.any(|&at| pill.rect.contains(at))
                && !pills.values().any(|other| other.rect.overlaps(pill.rect))
            {
                pills.insert(n, pill);
            }
        }
        for pill in pills.values() {
            self.pill(pill);
        }
        self.pills = pills;
    }

    /// Writes each keep's score on the outer side of its step, where that covers nothing. The
    /// latest goes first.
    fn label_keeps(&mut self, log: &Log, area: Rect, progress: impl Fn(usize) -> f64) {
        let mut taken: Vec<Rect> =
            self.points.iter().map(|at| Rect::new(at.x - 7.0, at.y - 7.0, 14.0, 14.0)).collect();
        taken.extend(self.pills.values().map(|pill| pill.rect));
        for (n, row) in log.rows.iter().enumerate().skip(1).rev() {
            let (Status::Keep, Some(score), true) = (row.status, row.score, progress(n) > ARRIVED)
            else {
                continue;
            };
            let before = log.rows[n - 1].champion.unwrap_or(score);
            let (text, at) = (short(score, before), self.points[n]);
            let (width, y) =
                ((self.measure)(&text, LABEL), at.y + if score < before { 19.0 } else { -19.0 });
            let rect = Rect::new(
                (at.x - width / 2.0).min(area.right - width) - 3.0,
                y - 8.0,
                width + 6.0,
                16.0,
            );
            let inside = rect.left >= area.left
                && rect.top >= area.top - 8.0
                && rect.bottom <= area.bottom + 8.0;
            let crosses =
                width / 2.0 > self.points.get(n + 1).map_or(f32::MAX, |next| next.x - at.x);
            if inside && !crosses && !taken.iter().any(|other| other.overlaps(rect)) {
                self.text(&text, point(rect.left + 3.0, y), LABEL, Ink::Of(Status::Keep));
                taken.push(rect);
            }
        }
    }

    fn pill(&mut self, pill: &Pill) {
        self.shapes.push(Shape::Pill(pill.rect));
        self.centred(&pill.text, pill.rect.centre(), pill.font, Ink::Dark);
    }

    fn rule(&mut self, from: Point, to: Point, ink: Ink, dashed: bool) {
        self.shapes.push(Shape::Rule { from, to, ink, dashed });
    }

    fn text(&mut self, text: &str, at: Point, font: Font, ink: Ink) {
        self.shapes.push(Shape::Text { text: text.to_owned(), at, font, ink });
    }

    fn centred(&mut self, text: &str, at: Point, font: Font, ink: Ink) {
        self.text(text, point(at.x - (self.measure)(text, font) / 2.0, at.y), font, ink);
    }

    /// Returns where the text begins.
    fn ending_at(&mut self, text: &str, at: Point, font: Font, ink: Ink) -> f32 {
        let left = at.x - (self.measure)(text, font);
        self.text(text, point(left, at.y), font, ink);
        left
    }
}

/// Extends a stepped line: level as far as `to`, then upright. A level stretch is one segment
/// however long it is.
fn step(line: &mut Vec<Point>, to: Point) {
    match line.as_mut_slice() {
        [] => {}
        [.., before, last] if before.y == last.y => last.x = to.x,
        &mut [.., last] => line.push(point(to.x, last.y)),
    }
    if line.last() != Some(&to) {
        line.push(to);
    }
}

fn edits_kept(count: u64) -> String {
    counted(count, "edit kept", "edits kept")
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    const SIZE: Point = Point { x: 1000.0, y: 600.0 };

    fn lay_out(text: &str, size: Point) -> (Log, Layout<'static>) {
        let run = Run { tag: "a-tag-that-goes-on-".repeat(5), log: parse(text) };
        let layout = Layout::of(&run, &Motion::still(&run.log), 0.0, size, &measure);
        (run.log, layout)
    }

    fn texts(shapes: &[Shape]) -> Vec<(&str, Rect, Ink)> {
        let mut found = Vec::new();
        for shape in shapes {
            if let Shape::Text { text, at, font, ink } = shape {
                let rect = Rect::new(
                    at.x,
                    at.y - font.size * 0.4,
                    measure(text, *font) - 0.01,
                    font.size * 0.8,
                );
                found.push((text.as_str(), rect, *ink));
            }
        }
        found
    }

    fn words(shapes: &[Shape]) -> String {
        texts(shapes).iter().map(|(text, ..)| *text).collect::<Vec<_>>().join(" ")
    }

    fn champion_line(layout: &Layout) -> Vec<Point> {
        let line =
            |shape: &Shape| if let Shape::Line(line) = shape { Some(line.clone()) } else { None };
        layout.shapes.iter().rev().find_map(line).unwrap()
    }

    fn assert_legible(shapes: &[Shape], size: Point) {
        let texts = texts(shapes);
        for (n, (text, rect, _)) in texts.iter().enumerate() {
            assert!(
                rect.left >= 0.0
                    && rect.top >= 0.0
                    && rect.right <= size.x
                    && rect.bottom <= size.y,
                "{text}"
            );
            for (other, place, _) in &texts[..n] {
                assert!(!rect.overlaps(*place), "{text:?} covers {other:?} at {size:?}");
            }
        }
        for (n, shape) in shapes.iter().enumerate() {
            let (Shape::Pill(cover) | Shape::Card { rect: cover, .. }) = *shape else { continue };
            for (text, rect, _) in self::texts(&shapes[..n]) {
                assert!(!cover.overlaps(rect), "{shape:?} covers {text:?} at {size:?}");
            }
        }
    }

    fn counts<'a>(layout: &'a Layout) -> Vec<&'a str> {
        layout.pills.values().map(|pill| pill.text.as_str()).collect()
    }

    /// A run whose keeps are all level, so that their markers are as close as they can be.
    fn level_run(edits: &[usize]) -> String {
        let mut rows = vec![("keep", "60"); edits.len() + 1];
        rows[0] = ("baseline", "50");
        with_edits(&tsv(&rows), &[&[0], edits].concat())
    }

    #[test]
    fn every_row_of_the_sample_has_a_marker_and_a_tooltip() {
        let (log, layout) =
            lay_out(SAMPLE, point(SIZE.x + ROOMY * SAMPLE.lines().count() as f32, SIZE.y));
        // A long description is cut short, so only its start is looked for.
        let shows = |shapes: &[Shape], text: &str| {
            let start: String = text.replace(' ', "").chars().take(60).collect();
            words(shapes).replace(' ', "").contains(&start)
        };
        for (n, row) in log.rows.iter().enumerate() {
            let at = layout.points[n];
            assert!(layout.shapes.contains(&Shape::Marker { status: row.status, at, radius: 6.0 }));
            assert_eq!(layout.row_at(point(at.x + 2.0, at.y - 2.0)), Some(n));
            assert!(shows(&layout.tooltip(&log, n), &row.description));
        }
        assert_eq!(layout.row_at(point(0.0, 0.0)), None);
        assert!(log.latest_keep().is_none_or(|keep| shows(&layout.shapes, &keep.description)));
    }

    #[test]
    fn a_wide_run_counts_edits_in_its_markers_its_legend_and_its_tooltips() {
        let (log, layout) = lay_out(&wide_climb(), SIZE);
        assert_eq!(counts(&layout), ["20 edits", "1 edit"]);
        assert!(words(&layout.shapes).contains("21 edits kept"));
        assert!(words(&layout.tooltip(&log, 1)).contains("60 (+10) 20 edits kept"));
        assert!(words(&layout.tooltip(&log, 4)).contains("72 (+12) 1 edit kept"));
        assert!(!words(&layout.tooltip(&log, 2)).contains("kept"));
        let scores = texts(&layout.shapes);
        assert!(scores.iter().any(|found| found.0 == "60" && found.2 == Ink::Of(Status::Keep)));
    }

    #[test]
    fn a_pill_can_be_pointed_at_from_end_to_end() {
        let (_, layout) = lay_out(&wide_climb(), SIZE);
        let (rect, at) = (layout.pills[&1].rect, layout.points[1]);
        for x in [rect.left + 1.0, at.x, rect.right - 1.0] {
            assert_eq!(layout.row_at(point(x, at.y)), Some(1));
        }
    }

    #[test]
    fn keeps_of_one_edit_look_the_same_with_or_without_the_column() {
        let (old_log, old) = lay_out(&climb(), SIZE);
        let (new_log, new) = lay_out(&with_edits(&climb(), &[0, 1, 0, 0, 1]), SIZE);
        assert_eq!(new.shapes, old.shapes);
        assert_eq!(new.tooltip(&new_log, 1), old.tooltip(&old_log, 1));
        assert!(counts(&new).is_empty() && words(&new.shapes).contains("2 keeps"));
        assert!(!words(&new.tooltip(&new_log, 1)).contains("kept"));
    }

    #[test]
    fn each_of_25_keeps_has_its_count_in_the_smallest_window() {
        let (_, layout) = lay_out(&level_run(&[80; 25]), SMALLEST);
        assert_eq!(counts(&layout), ["80"; 25]);
        assert_legible(&layout.shapes, SMALLEST);
    }

    #[test]
    fn where_counts_crowd_the_largest_stays_and_the_tooltip_has_the_rest() {
        let mut edits = [2; 40];
        edits[17] = 80;
        let (log, layout) = lay_out(&level_run(&edits), SMALLEST);
        assert_eq!(layout.pills[&18].text, "80");
        assert!(!layout.pills.contains_key(&19));
        assert!(words(&layout.tooltip(&log, 19)).contains("2 edits kept"));
    }

    #[test]
    fn a_count_hides_no_other_marker() {
        let (_, layout) = lay_out(&level_run(&[2; 300]), SIZE);
        assert!(counts(&layout).is_empty());
    }

    #[test]
    fn the_line_steps_at_keeps_with_crashes_on_it_and_discards_at_their_own_scores() {
        let (_, layout) = lay_out(&climb(), SIZE);
        let [baseline, keep, discard, crash, last] = layout.points[..] else { panic!() };
        assert_eq!(
            champion_line(&layout),
            [baseline, point(keep.x, baseline.y), keep, point(last.x, keep.y), last]
        );
        assert_eq!(crash.y, keep.y);
        let per_point = (baseline.y - keep.y) / 10.0;
        assert!(per_point > 0.0 && (discard.y - baseline.y - 8.5 * per_point).abs() < 0.01);
    }

    #[test]
    fn a_discard_with_no_score_lies_on_the_line_and_says_so() {
        let (log, layout) = lay_out(&tsv(&[("baseline", "50"), ("discard", "")]), SIZE);
        assert_eq!(layout.points[1].y, layout.points[0].y);
        assert!(words(&layout.tooltip(&log, 1)).starts_with("Iteration 1 · discard · no score"));
    }

    #[test]
    fn a_marker_lies_level_with_its_number_on_the_axis() {
        let (_, layout) = lay_out(&climb(), SIZE);
        let (_, tick, _) = *texts(&layout.shapes)
            .iter()
            .find(|found| found.0 == "60" && found.2 == Ink::Muted)
            .unwrap();
        assert!(((tick.top + tick.bottom) / 2.0 - layout.points[1].y).abs() < 0.01);
    }

    #[test]
    fn a_change_is_green_only_where_it_is_a_gain_that_the_verdict_allows() {
        let lower = climb().replace("higher", "lower");
        let finished = |verdict: &str| format!("{}{verdict}\n", climb().trim_end_matches('\n'));
        let cases = [
            (climb(), "+22", "No verdict yet", true),
            (finished("improved"), "+22", "Improved", true),
            (finished("no-reliable-gain"), "+22", "No reliable gain", false),
            (lower.clone(), "+22", "lower is better", false),
            (lower.replace("72", "7.5"), "-42.5", "7.5 50 →", true),
        ];
        for (text, change, phrase, green) in cases {
            let (_, layout) = lay_out(&text, SIZE);
            let (.., ink) = *texts(&layout.shapes).iter().find(|found| found.0 == change).unwrap();
            assert_eq!(ink == Ink::Of(Status::Keep), green, "{phrase}");
            assert!(words(&layout.shapes).contains(phrase), "{phrase}");
        }
    }

    #[test]
    fn a_new_keep_grows_out_of_the_end_of_the_line() {
        let run = Run { tag: "t".into(), log: parse(&(climb() + &line(5, "keep", "90"))) };
        let mut motion = Motion::still(&parse(&climb()));
        motion.update(&run.log, 0.0);
        let [start, middle, end] =
            [0.0, 0.1, 1.0].map(|now| Layout::of(&run, &motion, now, SIZE, &measure).points);
        assert_eq!(start[5], start[4]);
        assert!(start[5].x < middle[5].x && middle[5].x < end[5].x);
    }

    #[test]
    fn a_long_run_is_thinned_but_every_row_can_be_pointed_at() {
        let mut rows = vec![("discard", "40"); 10_000];
        (rows[0], rows[5000]) = (("baseline", "50"), ("keep", "60"));
        let (_, layout) = lay_out(&tsv(&rows), SIZE);
        assert!(layout.shapes.len() < 1000);
        assert_eq!(
            (champion_line(&layout).len(), layout.row_at(layout.points[7777])),
            (4, Some(7777))
        );
    }

    #[test]
    fn no_text_is_covered_or_cut_off_in_any_run_at_any_size() {
        let mut random = Random(3);
        for _ in 0..900 {
            let (scale, offset) =
                (10f64.powi(random.below(30) as i32 - 15), [0.0, -50.0, 1e9][random.below(3)]);
            let mut text = HEADER.to_owned();
            for n in 0..[0, 1, 2, 4, 12, 26, 40, 300][random.below(8)] {
                let status = if n == 0 {
                    "baseline"
                } else {
                    ["keep", "discard", "crash", "bad"][random.below(4)]
                };
                let score = ((random.below(100) as f64 + offset) * scale).to_string();
                text += &line(n, status, &score)
                    .replace("edit", &"a long édit ".repeat(random.below(40)));
            }
            let most = [1, 80, 80, 2_000_000_000][random.below(4)];
            let edits: Vec<usize> = text.lines().map(|_| 1 + random.below(most)).collect();
            let text = with_edits(&text, &edits);
            let size = point(
                SMALLEST.x + random.below(40).pow(2) as f32,
                SMALLEST.y + random.below(30).pow(2) as f32,
            );
            let (log, layout) = lay_out(&text, size);
            assert_legible(&layout.shapes, size);
            for row in 0..log.rows.len().min(12) {
                assert_legible(&layout.tooltip(&log, row), size);
            }
            assert_legible(&Layout::waiting(&"/folder".repeat(99), size, &measure).shapes, size);
        }
    }
}
