//! The files in which `up` keeps its log: the newest, and two before it.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use bus::names::CLI;
use config::Home;

use super::log::MAX_LINE_BYTES;

const NAMES: [&str; 3] = ["llmagent.log.2", "llmagent.log.1", "llmagent.log"];
const MAX_FILE_BYTES: u64 = 4 << 20;

pub(crate) struct LogFiles {
    /// The oldest first.
    paths: [PathBuf; 3],
}

impl LogFiles {
    pub(crate) fn of(home: &Home) -> Self {
        Self::in_folder(&home.state(CLI))
    }

    fn in_folder(folder: &Path) -> Self {
        Self { paths: NAMES.map(|name| folder.join(name)) }
    }

    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub(crate) fn newest(&self) -> &Path {
        &self.paths[2]
    }

    pub(crate) fn open_newest(&self) -> io::Result<File> {
        File::options().read(true).append(true).create(true).mode(0o600).open(self.newest())
    }

    /// The file is opened each time, so it may be deleted at any moment to make room.
    pub(super) fn append(&self, text: &str) -> io::Result<()> {
        let mut file = self.open_newest()?;
        let size = file.metadata()?.len();
        let mut last = [b'\n'];
        if size + text.len() as u64 >= MAX_FILE_BYTES {
            // In a young log there is none to move.
            let _ = fs::rename(&self.paths[1], &self.paths[0]);
            fs::rename(&self.paths[2], &self.paths[1])?;
            file = self.open_newest()?;
        } else if size > 0 {
            file.read_at(&mut last, size - 1)?;
        }
        // A full disk or a power cut may have left half a line.
        file.write_all(format!("{}{text}", if last == *b"\n" { "" } else { "\n" }).as_bytes())
    }

    pub(crate) fn reader(self) -> Reader {
        Reader { files: self, current: None, line: Vec::new() }
    }
}

/// Reads from the oldest line on, across the files, while they are written and renamed.
pub(crate) struct Reader {
    files: LogFiles,
    current: Option<BufReader<File>>,
    /// What there is so far of the next one.
    line: Vec<u8>,
}

impl Reader {
    /// `None`: there is no more for now.
    pub(crate) fn next_line(&mut self) -> io::Result<Option<String>> {
        while !self.read_on()? {
            let Some(next) = self.next_file()? else { return Ok(None) };
            // The old one may have got its last lines meanwhile.
            if self.read_on()? {
                break;
            }
            self.current = Some(BufReader::new(next));
            if !self.line.is_empty() {
                break;
            }
        }
        Ok(Some(String::from_utf8_lossy(&std::mem::take(&mut self.line)).trim_end().into()))
    }

    /// Whether the line is now whole, or as long as any can be.
    fn read_on(&mut self) -> io::Result<bool> {
        let Some(file) = &mut self.current else { return Ok(false) };
        let mut limited = file.take(4 * MAX_LINE_BYTES);
        limited.read_until(b'\n', &mut self.line)?;
        Ok(self.line.ends_with(b"\n") || limited.limit() == 0)
    }

    fn next_file(&self) -> io::Result<Option<File>> {
        let current = self.current.as_ref().map(|file| file.get_ref().metadata()).transpose()?.map(|it| it.ino());
        let mut newer = None;
        for path in self.files.paths.iter().rev() {
            match File::open(path) {
                Ok(file) if Some(file.metadata()?.ino()) == current => break,
                Ok(file) => newer = Some(file),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        // After the current file was deleted, those that are left may be older ones.
        let changed = |file: &File| file.metadata().and_then(|it| it.modified()).ok();
        let since = self.current.as_ref().and_then(|file| changed(file.get_ref()));
        Ok(match newer {
            Some(file) if changed(&file) < since => File::open(self.files.newest()).ok(),
            newer => newer,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rest(reader: &mut Reader) -> Vec<usize> {
        std::iter::from_fn(|| reader.next_line().unwrap()).map(|line| line.trim().parse().unwrap()).collect()
    }

    #[test]
    fn the_files_stay_bounded_and_a_reader_follows_them_without_a_gap() {
        let folder = tempfile::tempdir().unwrap();
        let files = LogFiles::in_folder(folder.path());
        let mut follower = LogFiles::in_folder(folder.path()).reader();
        let mut random = fastrand::Rng::with_seed(7);
        let mut followed = Vec::new();
        for number in 0..2000 {
            files.append(&format!("{number:10000}\n")).unwrap();
            if random.u8(..100) == 0 {
                followed.extend(rest(&mut follower));
            }
        }
        followed.extend(rest(&mut follower));
        assert_eq!(followed, Vec::from_iter(0..2000));

        let kept = folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap());
        let kept: Vec<_> = kept.map(|file| (file.len() <= MAX_FILE_BYTES, file.mode() & 0o777)).collect();
        assert_eq!(kept, [(true, 0o600); 3]);
        let later = rest(&mut files.reader());
        assert!(later.len() > 800 && followed.ends_with(&later));
    }

    #[test]
    fn half_a_line_spoils_no_other_and_a_deleted_file_is_begun_anew() {
        let folder = tempfile::tempdir().unwrap();
        let files = LogFiles::in_folder(folder.path());
        let mut reader = LogFiles::in_folder(folder.path()).reader();
        fs::write(files.newest(), "1\n2").unwrap();
        assert_eq!(rest(&mut reader), [1]);
        files.append("3\n").unwrap();
        assert_eq!(rest(&mut reader), [2, 3]);
        fs::remove_file(files.newest()).unwrap();
        files.append("4\n").unwrap();
        assert_eq!(rest(&mut reader), [4]);
    }
}
