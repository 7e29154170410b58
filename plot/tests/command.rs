//! Runs the built command as a user would, with no display.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../results/sample.tsv");

fn folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(folder.join("results")).unwrap();
    folder
}

fn plot(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_plot"));
    command.args(args).current_dir(folder).env_remove("DISPLAY").env_remove("RESULTS_DIR");
    command
}

/// The exit status, stdout and stderr.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// The sum of a log's `edits` column or, where it has none, the number of its keeps.
fn edits_kept(log: &str) -> usize {
    let mut rows = log.lines().map(|line| line.split('\t'));
    match rows.next().unwrap().position(|name| name == "edits") {
        Some(column) => {
            rows.map(|mut row| row.nth(column).unwrap().parse::<usize>().unwrap()).sum()
        }
        None => log.matches("\tkeep\t").count(),
    }
}

#[test]
fn a_run_is_found_by_its_file_its_folder_or_neither() {
    let folder = folder("found");
    fs::copy(SAMPLE, folder.join("results/sample.tsv")).unwrap();
    let named = run(&mut plot(&folder, &[SAMPLE, "--dump"]));
    let keeps = edits_kept(&fs::read_to_string(SAMPLE).unwrap());
    assert!(named.0 == 0 && named.1.contains(&format!("\nkeeps: {keeps}\n")), "{named:?}");
    assert_eq!(run(&mut plot(&folder, &["--dump", "results"])), named);
    assert_eq!(run(&mut plot(&folder, &["--dump"])), named);
    assert_eq!(run(plot(&folder.join("results"), &["--dump"]).env("RESULTS_DIR", ".")), named);
}

#[test]
fn a_picture_shows_the_colour_of_each_status_on_the_chart() {
    let folder = folder("picture");
    let colours = [
        ("keep", [0x3D, 0xDC, 0x84]),
        ("discard", [0xFF, 0x63, 0x63]),
        ("crash", [0xF5, 0xC0, 0x43]),
    ];
    for (status, _) in colours {
        let log = format!("iteration\tscore\tstatus\n0\t5\tbaseline\n1\t6\t{status}\n");
        fs::write(folder.join("t.tsv"), log).unwrap();
        assert_eq!(
            run(&mut plot(&folder, &["t.tsv", "--png", "t.png"])),
            (0, String::new(), String::new())
        );
        let mut reader =
            png::Decoder::new(fs::File::open(folder.join("t.png")).unwrap()).read_info().unwrap();
        let mut rgba = vec![0; reader.output_buffer_size()];
        let frame = reader.next_frame(&mut rgba).unwrap();
        assert_eq!((frame.width, frame.height), (2000, 1200));
        let below_legend_above_footer = &rgba[240 * frame.line_size..960 * frame.line_size];
        for (other, colour) in colours {
            assert_eq!(
                below_legend_above_footer.chunks(4).any(|pixel| pixel[..3] == colour),
                other == status
            );
        }
    }
}

#[test]
fn the_edits_column_changes_the_output_only_where_a_keep_has_several() {
    let folder = folder("edits");
    let outputs = |column: &str, cell: &str| {
        let header = format!("iteration\tscore\tstatus\t{column}");
        let log = format!("{header}\n0\t5\tbaseline\t0\n1\t6\tkeep\t{cell}\n");
        fs::write(folder.join("t.tsv"), log).unwrap();
        let (status, out, err) = run(&mut plot(&folder, &["t.tsv", "--dump", "--png", "t.png"]));
        assert_eq!((status, err.as_str()), (0, ""));
        (out, fs::read(folder.join("t.png")).unwrap())
    };
    let without = outputs("other", "20");
    for cell in ["1", "", "many"] {
        assert!(outputs("edits", cell) == without, "{cell:?}");
    }
    let (dump, picture) = outputs("edits", "20");
    assert!(dump.contains("  edits  ") && dump.contains("\nkeeps: 20\n"), "{dump}");
    assert!(picture != without.1);
}

#[test]
fn a_skipped_line_is_reported() {
    let folder = folder("skipped");
    fs::write(folder.join("t.tsv"), "iteration\tscore\tstatus\n0\t5\tbaseline\n1\tsix\tkeep\n")
        .unwrap();
    let (status, out, err) = run(&mut plot(&folder, &["t.tsv", "--dump"]));
    assert!(
        status == 0 && out.contains("score: 5\n") && err.contains("line 3: the score `six`"),
        "{out}{err}"
    );
}

#[test]
fn each_failure_gets_one_line_and_loses_nothing() {
    let folder = folder("failures");
    fs::write(folder.join("notes.tsv"), "Dear diary\n").unwrap();
    let mut cases = vec![
        (vec!["notes.tsv"], 2, "notes.tsv is no run log"),
        (vec!["absent.tsv", "--dump"], 2, "no run log at absent.tsv"),
        (vec!["--png", "t.png"], 2, "no run log at results"),
        (vec![SAMPLE, "--png", "notes.tsv"], 2, "ends in .png"),
        (vec![SAMPLE, "--png"], 2, "ends in .png"),
        (vec![SAMPLE, "--png=absent/t.png"], 1, "Cannot save absent/t.png"),
        (vec!["--dunp"], 2, "no option --dunp"),
        (vec!["a", "b"], 2, "b is a second path"),
    ];
    if cfg!(target_os = "linux") {
        cases.push((vec![SAMPLE], 1, "no display"));
    }
    for (args, expected, cause) in cases {
        let (status, out, err) = run(&mut plot(&folder, &args));
        assert_eq!(
            (status, out.as_str(), err.lines().count()),
            (expected, "", 1),
            "{args:?}: {err}"
        );
        assert!(err.contains(cause), "{err}");
    }
    assert_eq!(fs::read_to_string(folder.join("notes.tsv")).unwrap(), "Dear diary\n");
}
