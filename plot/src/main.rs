//! The command line.

mod draw;
mod font;
mod window;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use plot::dump::dump;
use plot::follow::{Follower, Run, show};
use plot::layout::Layout;
use plot::motion::Motion;
use plot::scene::Point;

const HELP: &str = "\
Watch an auto-improve run climb.

Usage: plot [PATH] [--dump] [--png FILE]

  PATH        a run log such as results/TAG.tsv, or a folder, to follow its latest run
              (default: $RESULTS_DIR, or ./results); the window waits for it to appear
  --dump      print the rows and a summary, and exit
  --png FILE  save a picture, and exit
  --version   print the version
  -h, --help  print this help

Point at a marker for its description. Q or Esc closes the window.
";

/// The size of a new window and of a saved picture, in logical pixels.
const SIZE: Point = Point { x: 1000.0, y: 600.0 };
/// A saved picture is sharp on a high-DPI screen.
const PNG_SCALE: f32 = 2.0;

enum Failure {
    Input(String),
    Failed(String),
}

impl Failure {
    /// Prints the message, and returns the exit status that `improve` would give.
    fn report(self) -> u8 {
        let (message, status) = match self {
            Self::Failed(message) => (message, 1),
            Self::Input(message) => (message, 2),
        };
        eprintln!("plot: {message}");
        status
    }
}

#[derive(Default)]
struct Options {
    path: Option<PathBuf>,
    png: Option<PathBuf>,
    dump: bool,
    help: bool,
    version: bool,
}

impl Options {
    fn parse() -> Result<Self, String> {
        let (mut options, mut args) = (Self::default(), env::args_os().skip(1).map(PathBuf::from));
        while let Some(arg) = args.next() {
            match &*arg.to_string_lossy() {
                "--dump" => options.dump = true,
                "-h" | "--help" => options.help = true,
                "--version" => options.version = true,
                "--png" => options.png = Some(args.next().unwrap_or_default()),
                flag if flag.starts_with("--png=") => {
                    options.png = Some(flag["--png=".len()..].into())
                }
                flag if flag.starts_with('-') => {
                    return Err(format!("There is no option {}. See --help.", show(&arg)));
                }
                _ if options.path.is_some() => {
                    return Err(format!(
                        "{} is a second path. Give one log or one folder.",
                        show(&arg)
                    ));
                }
                _ => options.path = Some(arg.clone()),
            }
        }
        // Without this, `plot --png results/TAG.tsv` would write a picture over the log.
        if let Some(file) = &options.png
            && !file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
        {
            return Err(format!(
                "--png needs a file name that ends in .png, not `{}`.",
                show(file)
            ));
        }
        Ok(options)
    }
}

fn main() -> ExitCode {
    run().map_or_else(|failure| failure.report().into(), |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Failure> {
    let options = Options::parse().map_err(Failure::Input)?;
    if options.help {
        return print(HELP);
    }
    if options.version {
        return print(concat!("plot ", env!("CARGO_PKG_VERSION"), "\n"));
    }
    let results = || {
        env::var_os("RESULTS_DIR")
            .filter(|folder| !folder.is_empty())
            .unwrap_or("results".into())
            .into()
    };
    let mut follower = Follower::new(options.path.unwrap_or_else(results));
    follower.poll().map_err(Failure::Input)?;
    if !options.dump && options.png.is_none() {
        window::show(follower);
        return Ok(());
    }
    let run = follower.run().ok_or_else(|| {
        Failure::Input(format!(
            "There is no run log at {}. Give results/TAG.tsv, or its folder.",
            follower.target()
        ))
    })?;
    if let Some(warning) = run.log.warning() {
        eprintln!("plot: {warning}");
    }
    if let Some(file) = &options.png {
        save(run, file)?;
    }
    if options.dump { print(&dump(run)) } else { Ok(()) }
}

fn save(run: &Run, file: &Path) -> Result<(), Failure> {
    let mut canvas = draw::Canvas::new(SIZE, PNG_SCALE);
    canvas.draw(&Layout::of(run, &Motion::still(&run.log), 0.0, SIZE, &font::measure).shapes);
    let saved = canvas.png().map_err(io::Error::from).and_then(|bytes| fs::write(file, bytes));
    saved.map_err(|error| {
        Failure::Failed(format!(
            "Cannot save {}: {error}. Give a file in a folder that you can write to.",
            show(file)
        ))
    })
}

/// A reader that leaves early, such as `head`, is no failure.
fn print(text: &str) -> Result<(), Failure> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Failed(format!("Cannot print: {error}.")))
        }
        _ => Ok(()),
    }
}
