//! Follows a log, or the latest log in a folder, and reads it only when it has changed.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::log::{Log, plain};

/// Enough for any header, so that a huge file of another kind is refused without being read whole.
const HEAD_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub tag: String,
    pub log: Log,
}

/// Tells one state of a file from another. Stamps sort by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stamp {
    modified: Option<SystemTime>,
    length: u64,
    inode: u64,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { modified: metadata.modified().ok(), length: metadata.len(), inode }
    }
}

pub struct Follower {
    target: PathBuf,
    current: Option<(PathBuf, Stamp, Run)>,
    /// The folder's TSV files that were no run logs when last read.
    refused: HashMap<PathBuf, Stamp>,
}

impl Follower {
    /// `target` is a file or a folder, and need not exist yet.
    pub fn new(target: PathBuf) -> Self {
        Self { target, current: None, refused: HashMap::new() }
    }

    pub fn target(&self) -> String {
        show(&self.target)
    }

    /// The run as last read, or None while there is no log.
    pub fn run(&self) -> Option<&Run> {
        self.current.as_ref().map(|(_, _, run)| run)
    }

    /// Look again, and say whether anything changed. Fails where the target is unreadable or is no
    /// run log.
    pub fn poll(&mut self) -> Result<bool, String> {
        let target = self.target.clone();
        let outcome = fs::metadata(&target).and_then(|metadata| {
            if metadata.is_dir() {
                self.load_latest()
            } else if metadata.is_file() {
                self.load(&target, Stamp::of(&metadata))
            } else {
                Err(io::Error::new(ErrorKind::InvalidData, "it is not a regular file"))
            }
        });
        outcome.or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(self.current.take().is_some()),
            ErrorKind::InvalidData => Err(format!(
                "{} is no run log: {error}. Give results/TAG.tsv, or its folder.",
                show(&target)
            )),
            _ => Err(format!(
                "{} cannot be read: {error}. Check the path and its permissions.",
                show(&target)
            )),
        })
    }

    fn load_latest(&mut self) -> io::Result<bool> {
        let mut files: Vec<(Stamp, PathBuf)> = fs::read_dir(&self.target)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                path.extension().filter(|extension| extension.eq_ignore_ascii_case("tsv"))?;
                Some((Stamp::of(&path.metadata().ok().filter(Metadata::is_file)?), path))
            })
            .filter(|(stamp, path)| self.refused.get(path) != Some(stamp))
            .collect();
        files.sort();
        while let Some((stamp, path)) = files.pop() {
            match self.load(&path, stamp) {
                Err(error) if error.kind() == ErrorKind::InvalidData => {
                    self.refused.insert(path, stamp)
                }
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                outcome => return outcome,
            };
        }
        Err(ErrorKind::NotFound.into())
    }

    /// The stamp is taken before the read, so a write in between is caught by the next poll.
    fn load(&mut self, path: &Path, stamp: Stamp) -> io::Result<bool> {
        if self.current.as_ref().is_some_and(|(read, as_of, _)| read == path && *as_of == stamp) {
            return Ok(false);
        }
        let parse = |bytes: &[u8]| {
            Log::parse(bytes).map_err(|why| io::Error::new(ErrorKind::InvalidData, why))
        };
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes)?;
        let mut log = parse(&bytes)?;
        if file.read_to_end(&mut bytes)? > 0 {
            log = parse(&bytes)?;
        }
        let tag = show(Path::new(path.file_stem().unwrap_or_default()));
        self.current = Some((path.to_owned(), stamp, Run { tag, log }));
        Ok(true)
    }
}

pub fn show(path: &Path) -> String {
    plain(&path.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::fixtures::*;

    struct Folder(PathBuf);

    impl Folder {
        fn new(name: &str) -> Self {
            Self(std::env::temp_dir().join(format!("plot-{name}-{}", std::process::id())))
        }

        fn write(&self, name: &str, text: &str, second: u64) -> PathBuf {
            let path = self.0.join(name);
            fs::create_dir_all(&self.0).unwrap();
            fs::write(&path, text).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(second);
            File::options().write(true).open(&path).unwrap().set_modified(time).unwrap();
            path
        }
    }

    impl Drop for Folder {
        fn drop(&mut self) {
            fs::remove_dir_all(&self.0).ok();
        }
    }

    fn score(follower: &mut Follower) -> (bool, Option<f64>) {
        (follower.poll().unwrap(), follower.run().and_then(|run| run.log.champion()))
    }

    #[test]
    fn a_file_is_awaited_followed_and_awaited_again() {
        let folder = Folder::new("await");
        let mut follower = Follower::new(folder.0.join("v1.2.tsv"));
        assert_eq!(score(&mut follower), (false, None));
        let path = folder.write("v1.2.tsv", &climb(), 1);
        assert_eq!(score(&mut follower), (true, Some(72.0)));
        assert_eq!(follower.run().unwrap().tag, "v1.2");
        folder.write("v1.2.tsv", &(climb() + &line(5, "keep", "80")), 1);
        assert_eq!(score(&mut follower), (true, Some(80.0)));
        fs::remove_file(path).unwrap();
        assert_eq!(score(&mut follower), (true, None));
    }

    #[test]
    fn a_file_is_read_again_only_once_its_stamp_changes() {
        let folder = Folder::new("stamp");
        let mut follower = Follower::new(folder.write("t.tsv", &climb(), 1));
        follower.poll().unwrap();
        folder.write("t.tsv", &climb().replace("72", "99"), 1);
        assert_eq!(score(&mut follower), (false, Some(72.0)));
        folder.write("t.tsv", &climb().replace("72", "99"), 2);
        assert_eq!(score(&mut follower), (true, Some(99.0)));
    }

    #[test]
    #[cfg(unix)]
    fn a_replacement_of_the_same_size_and_age_is_seen() {
        let folder = Folder::new("replace");
        let path = folder.write("t.tsv", &climb(), 1);
        let mut follower = Follower::new(path.clone());
        follower.poll().unwrap();
        fs::rename(folder.write(".partial", &climb().replace("72", "99"), 1), path).unwrap();
        assert_eq!(score(&mut follower), (true, Some(99.0)));
    }

    #[test]
    fn a_folder_gives_its_latest_run_and_ignores_other_files() {
        let folder = Folder::new("latest");
        let mut follower = Follower::new(folder.0.clone());
        assert_eq!(score(&mut follower), (false, None));
        folder.write("b.tsv", &climb(), 1);
        folder.write("cases.tsv", "input\texpected\n", 8);
        folder.write(".b.tsv.partial", &tsv(&[("baseline", "1")]), 9);
        assert_eq!(score(&mut follower), (true, Some(72.0)));
        assert_eq!(score(&mut follower), (false, Some(72.0)));
        folder.write("a.tsv", &tsv(&[("baseline", "7")]), 2);
        assert_eq!(score(&mut follower), (true, Some(7.0)));
    }

    #[test]
    fn a_named_file_that_is_no_log_is_refused() {
        let folder = Folder::new("refuse");
        let error = Follower::new(folder.write("notes.md", "# Notes\n", 1)).poll().unwrap_err();
        assert!(error.contains("notes.md is no run log"), "{error}");
    }

    #[test]
    fn ten_thousand_rows_are_read_whole() {
        let folder = Folder::new("long");
        let mut follower =
            Follower::new(folder.write("t.tsv", &tsv(&[("discard", "1"); 10_000]), 1));
        follower.poll().unwrap();
        assert_eq!(follower.run().unwrap().log.rows.len(), 10_000);
    }
}
