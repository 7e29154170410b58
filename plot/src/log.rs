//! Reads a run log: tab-separated text whose columns are found by name.

const COLUMNS: [&str; 11] = [
    "iteration",
    "commit",
    "score",
    "delta",
    "status",
    "description",
    "timestamp",
    "reason",
    "better",
    "verdict",
    "edits",
];
const REQUIRED: [&str; 3] = ["iteration", "score", "status"];
/// Beyond this, the arithmetic of an axis would overflow.
const LARGEST_SCORE: f64 = 1e300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    Baseline,
    Keep,
    Discard,
    Crash,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Baseline, Self::Keep, Self::Discard, Self::Crash];

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Keep => "keep",
            Self::Discard => "discard",
            Self::Crash => "crash",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Improved,
    NoReliableGain,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Improved => "improved",
            Self::NoReliableGain => "no-reliable-gain",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub iteration: u32,
    pub status: Status,
    /// A discard's is the challenger's own. A crash has none.
    pub score: Option<f64>,
    /// The champion's score once this iteration was over.
    pub champion: Option<f64>,
    /// How many edits this iteration kept: at least one for a keep, and otherwise none.
    pub edits: u32,
    pub commit: String,
    pub description: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    pub rows: Vec<Row>,
    pub lower_is_better: bool,
    pub verdict: Option<Verdict>,
    /// For each whole line that was no row, its number and why.
    pub skipped: Vec<String>,
}

impl Log {
    /// Fails, with the cause, only where the first line is no run log's header. A half-written last
    /// line is left out.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut text = decode(bytes);
        if !text.contains('\n') {
            text = text.replace('\r', "\n");
        }
        let mut lines =
            text.split_inclusive('\n').zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let mut log = Self::default();
        let Some((first, _)) = lines.next() else { return Ok(log) };
        let header: Vec<String> =
            first.split('\t').map(|name| clean(name).to_lowercase()).collect();
        if let Some(missing) =
            REQUIRED.iter().find(|&name| !header.iter().any(|column| column == name))
        {
            let begun =
                header.iter().all(|start| COLUMNS.iter().any(|name| name.starts_with(start)));
            return if begun && !first.ends_with('\n') {
                Ok(log)
            } else {
                Err(format!("its first line names no tab-separated `{missing}` column"))
            };
        }
        for (line, number) in lines {
            let cells: Vec<&str> = line.split('\t').collect();
            let whole = line.ends_with('\n');
            if (whole || cells.len() >= header.len())
                && let Err(why) = log.push(&header, &cells)
                && whole
            {
                log.skipped.push(format!("line {number}: {why}"));
            }
        }
        Ok(log)
    }

    fn push(&mut self, header: &[String], cells: &[&str]) -> Result<(), String> {
        if cells.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            return Err(format!("it has {} cells for {} columns", cells.len(), header.len()));
        }
        let cell = |name: &str| {
            let found = header.iter().zip(cells).find(|(column, _)| *column == name);
            found.map_or_else(String::new, |(_, cell)| clean(cell))
        };
        let bad = |name: &str, wanted: &str| {
            format!(
                "the {name} `{}` is not {wanted}",
                cell(name).chars().take(40).collect::<String>()
            )
        };
        let iteration =
            whole_number(&cell("iteration")).ok_or_else(|| bad("iteration", "a whole number"))?;
        let status = cell("status").to_lowercase();
        let status = Status::ALL.into_iter().find(|known| known.name() == status);
        let status = status.ok_or_else(|| bad("status", "baseline, keep, discard or crash"))?;
        let score = match cell("score").as_str() {
            text if text.is_empty() || status == Status::Crash => None,
            text => {
                let score = text.parse().ok().filter(|score: &f64| score.abs() <= LARGEST_SCORE);
                Some(score.ok_or_else(|| bad("score", "a number such as 72.5"))?)
            }
        };
        let crowned = score.filter(|_| matches!(status, Status::Baseline | Status::Keep));
        let edits = match status {
            Status::Keep => whole_number(&cell("edits")).unwrap_or(1).max(1),
            _ => 0,
        };
        self.rows.push(Row {
            iteration,
            status,
            score,
            champion: crowned.or(self.champion()),
            edits,
            commit: cell("commit"),
            description: cell("description"),
            reason: cell("reason"),
        });
        self.lower_is_better |= cell("better").eq_ignore_ascii_case("lower");
        let verdict = cell("verdict").to_lowercase();
        self.verdict = [Verdict::Improved, Verdict::NoReliableGain]
            .into_iter()
            .find(|known| known.name() == verdict);
        Ok(())
    }

    pub fn baseline(&self) -> Option<f64> {
        self.rows.iter().find(|row| row.status == Status::Baseline)?.score
    }

    /// The present champion's score, which need not be the best one in the log.
    pub fn champion(&self) -> Option<f64> {
        self.rows.last()?.champion
    }

    pub fn latest_keep(&self) -> Option<&Row> {
        self.rows.iter().rfind(|row| row.status == Status::Keep)
    }

    pub fn count(&self, status: Status) -> usize {
        self.rows.iter().filter(|row| row.status == status).count()
    }

    /// The edits kept in the whole run, which `improve --json` calls `keeps`.
    pub fn edits(&self) -> u64 {
        self.rows.iter().map(|row| u64::from(row.edits)).sum()
    }

    /// Whether any iteration kept more than one edit. Only then are the counts shown.
    pub fn is_wide(&self) -> bool {
        self.rows.iter().any(|row| row.edits > 1)
    }

    pub fn iterations(&self) -> usize {
        self.rows.len() - self.count(Status::Baseline)
    }

    /// Which scores are better, in the log's own word.
    pub fn better(&self) -> &'static str {
        if self.lower_is_better { "lower" } else { "higher" }
    }

    /// One line about the lines that were skipped, if any were.
    pub fn warning(&self) -> Option<String> {
        let first = self.skipped.first()?;
        Some(match self.skipped.len() {
            1 => format!("Skipped {first}."),
            count => format!("Skipped {count} lines, starting with {first}."),
        })
    }
}

/// A spreadsheet may have saved `3` as `3.0`.
fn whole_number(cell: &str) -> Option<u32> {
    cell.trim_end_matches(".0").parse().ok()
}

/// Logs are written in UTF-8, but PowerShell and spreadsheets save a copy as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF] | [0xEF, 0xBB] => String::new(),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// A cell as it should be shown. The writer puts an apostrophe before what a spreadsheet would take
/// for a formula or a quoted field, so quotes around a cell can only be a spreadsheet's.
fn clean(cell: &str) -> String {
    let cell = cell.trim();
    let quoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let cell = quoted.map_or_else(|| cell.to_owned(), |inner| inner.replace("\"\"", "\""));
    plain(
        cell.strip_prefix('\'')
            .filter(|rest| rest.starts_with(['=', '+', '-', '@', '"']))
            .unwrap_or(&cell),
    )
}

/// Text that cannot steer a terminal: control characters and changes of direction become spaces.
pub fn plain(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'),
        " ",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn the_sample_log_is_read_as_it_is_written() {
        let table: Vec<Vec<&str>> = SAMPLE.lines().map(|line| line.split('\t').collect()).collect();
        let cell = |row: usize, name: &str| {
            table[row + 1][table[0].iter().position(|&found| found == name).unwrap()]
        };
        let log = parse(SAMPLE);
        assert_eq!((log.rows.len(), log.warning()), (table.len() - 1, None));
        for (n, row) in log.rows.iter().enumerate() {
            assert_eq!(row.iteration.to_string(), cell(n, "iteration"));
            assert_eq!(row.status.name(), cell(n, "status"));
            assert_eq!(row.score, cell(n, "score").parse().ok());
            if table[0].contains(&"edits") {
                assert_eq!(row.edits.to_string(), cell(n, "edits"));
            }
            assert_eq!(
                row.description.trim_start_matches('\''),
                cell(n, "description").trim_start_matches('\'')
            );
            if let (Some(score), Ok(delta)) = (row.score, cell(n, "delta").parse::<f64>()) {
                assert!((score - delta - log.rows[n - 1].champion.unwrap()).abs() < 1e-6);
            }
        }
        assert_eq!(log.better(), cell(0, "better"));
        assert_eq!(log.verdict.map_or("", Verdict::name), cell(log.rows.len() - 1, "verdict"));
    }

    #[test]
    fn only_a_keep_moves_the_champion_even_downwards() {
        let log = parse(&tsv(&[
            ("baseline", "50"),
            ("discard", "90"),
            ("keep", "-4.5e-1"),
            ("crash", "0"),
        ]));
        let champions: Vec<_> = log.rows.iter().map(|row| row.champion.unwrap()).collect();
        assert_eq!(champions, [50.0, 50.0, -0.45, -0.45]);
        assert_eq!(
            (log.baseline(), log.champion(), log.rows[3].score),
            (Some(50.0), Some(-0.45), None)
        );
    }

    #[test]
    fn an_empty_score_is_not_a_zero() {
        let log = parse(&tsv(&[("baseline", "50"), ("discard", ""), ("keep", "")]));
        assert_eq!(
            (log.rows[1].score, log.rows[2].score, log.champion()),
            (None, None, Some(50.0))
        );
    }

    #[test]
    fn a_keep_counts_its_edits_and_else_counts_as_one() {
        let cases = [
            ("keep", "20", 20),
            ("keep", "20.0", 20),
            ("keep", "1", 1),
            ("keep", "", 1),
            ("keep", "2.5", 1),
            ("keep", "-3", 1),
            ("keep", "many", 1),
            ("keep", "0", 1),
            ("discard", "0", 0),
            ("discard", "", 0),
            ("discard", "7", 0),
            ("crash", "many", 0),
        ];
        for (status, cell, edits) in cases {
            let log = parse(&with_edits(&tsv(&[("baseline", "50"), (status, "60")]), &["0", cell]));
            assert_eq!((log.edits(), log.is_wide()), (edits, edits > 1), "{status} {cell:?}");
            assert_eq!((log.rows.len(), log.warning()), (2, None));
        }
        assert_eq!(parse(&climb()).edits(), 2);
        assert_eq!(parse(&wide_climb()).edits(), 21);
    }

    #[test]
    fn columns_are_found_by_name() {
        let log = parse("Status\tnew\tbetter\tscore\titeration\nbaseline\tx\tlower\t0.25\t0\n");
        assert_eq!((log.baseline(), log.better(), log.verdict), (Some(0.25), "lower", None));
    }

    #[test]
    fn other_ways_of_saving_a_log_read_the_same() {
        let utf16 = |unit: fn(u16) -> [u8; 2]| {
            format!("\u{FEFF}{SAMPLE}").encode_utf16().flat_map(unit).collect()
        };
        let quote = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
        let each_line = |change: &dyn Fn(&str) -> String| {
            SAMPLE.lines().map(|line| change(line) + "\n").collect()
        };
        let texts: [String; 8] = [
            SAMPLE.replace('\n', "\r\n"),
            SAMPLE.replace('\n', "\r"),
            SAMPLE.replace("\n0\t", "\n0.0\t"),
            format!("\u{FEFF}{SAMPLE}"),
            SAMPLE.replace('\n', "\n\t\t\n\n"),
            SAMPLE.trim_end_matches('\n').to_owned(),
            each_line(&|line| line.trim_end().to_owned()),
            each_line(&|line| line.split('\t').map(quote).collect::<Vec<_>>().join("\t")),
        ];
        for bytes in texts
            .map(String::into_bytes)
            .into_iter()
            .chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)])
        {
            assert_eq!(Log::parse(&bytes), Ok(parse(SAMPLE)));
        }
    }

    #[test]
    fn a_log_cut_at_any_byte_shows_only_true_rows() {
        for text in [&climb(), &wide_climb(), SAMPLE] {
            assert_cuts_are_true(&format!("\u{FEFF}{}", text.replace("edit ", "café — é ")));
        }
    }

    fn assert_cuts_are_true(text: &str) {
        let whole = parse(text);
        for end in 0..text.len() {
            let bytes = &text.as_bytes()[..end];
            let mut log = Log::parse(bytes).unwrap();
            // A cut within the last cell looks like a log saved with no final newline, so the
            // count there may fall short until the rest arrives.
            if let Some(last) = log.rows.len().checked_sub(1)
                && !bytes.ends_with(b"\n")
            {
                assert!(log.rows[last].edits <= whole.rows[last].edits);
                log.rows[last].edits = whole.rows[last].edits;
            }
            assert!(whole.rows.starts_with(&log.rows) && log.skipped.is_empty(), "cut at {end}");
            assert!(log.rows.len() + 1 >= bytes.iter().filter(|&&byte| byte == b'\n').count());
        }
    }

    #[test]
    fn only_the_last_row_gives_the_verdict() {
        let finished = climb().trim_end_matches('\n').to_owned() + "no-reliable-gain\n";
        assert_eq!(parse(&finished).verdict, Some(Verdict::NoReliableGain));
        assert_eq!(parse(&(finished + &line(5, "keep", "80"))).verdict, None);
    }

    #[test]
    fn text_is_unescaped_and_made_plain() {
        for (cell, shown) in
            [("'=1+1", "=1+1"), ("'\"a\" or \"b\"", "\"a\" or \"b\""), ("'tis", "'tis")]
        {
            assert_eq!(clean(cell), shown);
        }
        assert_eq!(clean("a\x1b[2J\u{202E}b"), "a [2J b");
    }

    #[test]
    fn a_damaged_line_is_skipped_and_named() {
        let log = parse(&tsv(&[
            ("baseline", "50"),
            ("keep", "72,5"),
            ("keep", "NaN"),
            ("kept", "1"),
            ("keep", "60"),
        ]));
        assert_eq!((log.rows.len(), log.champion()), (2, Some(60.0)));
        assert_eq!(
            log.warning().unwrap(),
            "Skipped 3 lines, starting with line 3: the score `72,5` is not a number such as 72.5."
        );
    }

    #[test]
    fn other_files_are_refused() {
        for text in [
            "hello",
            "# Notes\n",
            "iteration,score,status\n",
            "iteration\tscore\n1\t2\n",
            "\0\u{1}PNG",
        ] {
            assert!(Log::parse(text.as_bytes()).unwrap_err().contains("column"), "{text:?}");
        }
    }

    #[test]
    fn damage_to_one_line_leaves_the_others_alone() {
        let mut random = Random(1);
        for _ in 0..2000 {
            let mut damaged = line(5, "keep", "80").into_bytes();
            for _ in 0..=random.below(4) {
                let at = random.below(damaged.len() - 1);
                damaged[at] = b"\t\n\r\"'-e9\0\xFF"[random.below(10)];
            }
            let log = Log::parse(
                &[climb().as_bytes(), &damaged, line(6, "keep", "90").as_bytes()].concat(),
            )
            .unwrap();
            assert!(log.rows.starts_with(&parse(&climb()).rows));
            assert_eq!(log.champion(), Some(90.0));
            assert!(log.rows.len() + log.skipped.len() >= 7);
        }
    }
}
