//! A run as plain text: a table of its rows, then a summary.

use crate::follow::Run;
use crate::log::{Status, Verdict};
use crate::number::exact;

pub fn dump(Run { tag, log }: &Run) -> String {
    let score = |value: Option<f64>| value.map_or_else(|| "-".to_owned(), exact);
    let header = ["iteration", "status", "score", "champion", "edits", "description"];
    let mut table = vec![header.map(String::from)];
    table.extend(log.rows.iter().map(|row| {
        [
            row.iteration.to_string(),
            row.status.name().to_owned(),
            score(row.score),
            score(row.champion),
            row.edits.to_string(),
            row.description.clone(),
        ]
    }));
    let [a, b, c, d, e] = [0, 1, 2, 3, 4]
        .map(|column| table.iter().map(|cells| cells[column].len()).max().unwrap_or(0));
    let wide = log.is_wide();
    let rows = table.iter().map(|[iteration, status, score, champion, edits, description]| {
        let mut line = format!("{iteration:>a$}  {status:<b$}  {score:>c$}  {champion:>d$}");
        if wide {
            line += &format!("  {edits:>e$}");
        }
        format!("{line}  {description}").trim_end().to_owned()
    });
    let summary = [
        ("tag", tag.clone()),
        ("baseline", score(log.baseline())),
        ("score", score(log.champion())),
        ("better", log.better().to_owned()),
        ("keeps", log.edits().to_string()),
        ("discards", log.count(Status::Discard).to_string()),
        ("crashes", log.count(Status::Crash).to_string()),
        ("verdict", log.verdict.map_or("unfinished", Verdict::name).to_owned()),
    ];
    let summary = summary.map(|(name, value)| format!("{name}: {value}"));
    rows.chain([String::new()]).chain(summary).map(|line| line + "\n").collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_rows_come_first_and_then_the_summary() {
        let expected = "\
iteration  status    score  champion  description
        0  baseline     50        50  edit 0
        1  keep         60        60  edit 1
        2  discard    41.5        60  edit 2
        3  crash         -        60  edit 3
        4  keep         72        72  edit 4

tag: t
baseline: 50
score: 72
better: higher
keeps: 2
discards: 1
crashes: 1
verdict: unfinished
";
        for text in [climb(), with_edits(&climb(), &[0, 1, 0, 0, 1])] {
            assert_eq!(dump(&Run { tag: "t".into(), log: parse(&text) }), expected);
        }
    }

    #[test]
    fn a_wide_run_has_a_column_of_edits_and_their_sum_as_its_keeps() {
        let expected = "\
iteration  status    score  champion  edits  description
        0  baseline     50        50      0  edit 0
        1  keep         60        60     20  edit 1
        2  discard    41.5        60      0  edit 2
        3  crash         -        60      0  edit 3
        4  keep         72        72      1  edit 4

tag: t
baseline: 50
score: 72
better: higher
keeps: 21
discards: 1
crashes: 1
verdict: unfinished
";
        assert_eq!(dump(&Run { tag: "t".into(), log: parse(&wide_climb()) }), expected);
    }
}
