//! Copies a skill's files from a folder or a zip, within limits, and to nowhere but its own folder.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, ensure};

const MAX_FILES: usize = 20_000;
const MAX_BYTES: u64 = 100 << 20;
/// What version control and file managers leave beside the files.
const LEFT_OUT: &[&str] = &[".git", ".hg", ".svn", "__MACOSX", ".DS_Store"];

/// Links are made last, so that nothing is written through one.
struct Target<'a> {
    root: &'a Path,
    files: usize,
    bytes: u64,
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Target<'a> {
    fn new(root: &'a Path) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        Ok(Self { root, files: 0, bytes: 0, links: Vec::new() })
    }

    fn place(&mut self, name: &Path) -> anyhow::Result<PathBuf> {
        self.files += 1;
        ensure!(self.files <= MAX_FILES, "it has more than {MAX_FILES} files; name the skill's own folder after #");
        let path = self.root.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(path)
    }

    /// An archive may lie about a size, so what comes out is counted.
    fn file(&mut self, name: &Path, mode: u32, content: impl Read) -> anyhow::Result<()> {
        let mode = if mode & 0o111 == 0 { 0o644 } else { 0o755 };
        let mut file = File::options().write(true).create_new(true).mode(mode).open(self.place(name)?)?;
        let room = (MAX_BYTES - self.bytes).min(workspace::MAX_FILE_BYTES as u64);
        let size = io::copy(&mut content.take(room + 1), &mut file)?;
        let (all, one) = (MAX_BYTES >> 20, workspace::MAX_FILE_BYTES >> 20);
        ensure!(size <= room, "a skill may have {all} MiB, and one file {one} MiB; this one is too large");
        self.bytes += size;
        Ok(())
    }

    fn link(&mut self, name: &Path, target: PathBuf) -> anyhow::Result<()> {
        let path = self.place(name)?;
        self.links.push((path, target));
        Ok(())
    }

    fn finish(self) -> anyhow::Result<()> {
        self.links
            .iter()
            .try_for_each(|(path, target)| symlink(target, path))
            .context("it has a link in the place of a file or a folder")
    }
}

pub(super) fn folder(from: &Path, into: &Path) -> anyhow::Result<()> {
    ensure!(from.is_dir(), "{} is not a folder", from.display());
    let mut target = Target::new(into)?;
    let is_wanted =
        |entry: &walkdir::DirEntry| !is_left_out(entry.file_name().as_ref()) && !into.starts_with(entry.path());
    for entry in walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(is_wanted) {
        let entry = entry?;
        let name = entry.path().strip_prefix(from)?;
        let mut copy = || match entry.file_type() {
            kind if kind.is_symlink() => target.link(name, entry.path().read_link()?),
            kind if kind.is_file() => target.file(name, entry.metadata()?.mode(), File::open(entry.path())?),
            _ => Ok(()),
        };
        copy().with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    target.finish()
}

/// Only what is in `subfolder`.
pub(super) fn zip(file: &Path, subfolder: &Path, into: &Path) -> anyhow::Result<()> {
    let not_a_zip =
        || format!("{} is no zip, or is damaged; give a zip, or the folder that has SKILL.md", file.display());
    let mut archive = zip::ZipArchive::new(File::open(file)?).with_context(not_a_zip)?;
    let mut target = Target::new(into)?;
    for index in 0..archive.len() {
        let entry =
            archive.by_index(index).context("cannot unpack the zip; unpack it yourself, and install the folder")?;
        // Windows writes names in its own code page, and some of its tools with backslashes.
        let whole = domain::text::decode(entry.name_raw()).context("a name in the zip is not text")?.replace('\\', "/");
        let parts = Path::new(&whole).components().filter(|part| *part != Component::CurDir);
        let is_inside = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_inside, "the zip would write {whole}, outside the skill's folder; nothing was installed");
        let path: PathBuf = parts.collect();
        let name = path.strip_prefix(subfolder).ok().filter(|name| !whole.ends_with('/') && !is_left_out(name));
        let Some(name) = name else { continue };
        let unpacked = match entry.is_symlink() {
            true => target.link(name, io::read_to_string(entry.take(libc::PATH_MAX as u64))?.into()),
            false => target.file(name, entry.unix_mode().unwrap_or_default(), entry),
        };
        unpacked.with_context(|| format!("cannot unpack {whole}"))?;
    }
    target.finish()
}

/// A link out of the folder would bring something into the skill that its approval does not cover.
pub(super) fn check_links(folder: &Path) -> anyhow::Result<()> {
    for entry in walkdir::WalkDir::new(folder) {
        let path = entry?.into_path();
        let stays = || {
            path.read_link().is_ok_and(|it| it.is_relative())
                && path.canonicalize().is_ok_and(|it| it.starts_with(folder))
        };
        let name = path.strip_prefix(folder)?.display();
        ensure!(!path.is_symlink() || stays(), "{name} is a link out of the skill's folder; nothing was installed");
    }
    Ok(())
}

fn is_left_out(name: &Path) -> bool {
    name.iter().any(|part| LEFT_OUT.iter().any(|left| part == *left))
}
