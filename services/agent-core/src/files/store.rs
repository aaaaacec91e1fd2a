//! The folder of the files that are on their way between the core and a service.

use std::{
    fs,
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::SystemTime,
};

use bus::{
    Bus, Error,
    files::{Bytes, GetPart, MAX_FILE_BYTES, PART_BYTES, PutPart, new_object},
    names::{CLI, CORE},
    services,
};
use domain::tool::File;

use crate::on_disk;

/// What one process may have here at once. The core's own wait in the outbox for days.
const MAX_BYTES: u64 = 1 << 30;
const MAX_CORE_BYTES: u64 = 2 << 30;
const MAX_FILES: usize = 2000;
/// No file may take the last of the disk, which the journal needs.
const RESERVE_BYTES: u64 = 8 << 20;

/// Cheap to clone.
#[derive(Clone)]
pub struct FileStore(PathBuf);

pub(super) struct Kept {
    pub(super) object: String,
    pub(super) written: SystemTime,
    size: u64,
}

/// Files of format 1 bear no name, and were the core's or the terminal's.
pub(super) fn maker(object: &str) -> &str {
    object.split_once('.').map_or(CORE, |(maker, _)| maker)
}

impl FileStore {
    pub fn new(state: &Path) -> Self {
        Self(state.join("files"))
    }

    /// Answers the services' requests for parts.
    pub async fn serve(&self, bus: &Bus) -> Result<(), Error> {
        let store = self.clone();
        bus.serve(move |part: PutPart, sender| {
            let store = store.clone();
            on_disk(move || store.write_part(&sender, &part))
        })
        .await?;
        let store = self.clone();
        bus.serve(move |GetPart { object, offset }, _| {
            let store = store.clone();
            on_disk(move || match store.read_from(&object, offset, PART_BYTES as u64) {
                Err(Error::FileGone) => Ok(None),
                part => part.map(|part| Some(Bytes(part))).map_err(|error| error.to_string()),
            })
        })
        .await
    }

    pub async fn keep(&self, name: &str, mime: &str, bytes: Vec<u8>) -> Result<File, Error> {
        let file = File { object: new_object(CORE), name: name.into(), mime: mime.into(), size: bytes.len() as u64 };
        self.keep_as(&file.object, bytes).await.map(|()| file)
    }

    /// The file survives a power cut, as the journal's row that will name it does.
    pub(crate) async fn keep_as(&self, object: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let (store, object) = (self.clone(), object.to_owned());
        on_disk(move || {
            let path = store.path(&object)?;
            store.make_room(&object, bytes.len() as u64)?;
            service::write_atomically(&path, &bytes).map_err(failed)
        })
        .await
    }

    /// Reads and removes a file that `service` has put here.
    pub async fn take(&self, service: &str, file: &File) -> Result<Vec<u8>, Error> {
        if maker(&file.object) != service {
            return Err(Error::FileGone);
        }
        let (store, object) = (self.clone(), file.object.clone());
        on_disk(move || store.read_from(&object, 0, MAX_FILE_BYTES).inspect(|_| store.remove(&object))).await
    }

    /// Reads a file that a row of the journal names. From now on it is kept only for that row's sake.
    pub(crate) async fn read(&self, file: &File) -> Result<Vec<u8>, Error> {
        let (store, object) = (self.clone(), file.object.clone());
        on_disk(move || {
            fs::File::open(store.path(&object)?)
                .and_then(|it| it.set_modified(SystemTime::UNIX_EPOCH))
                .map_err(failed)?;
            store.read_from(&object, 0, MAX_FILE_BYTES)
        })
        .await
    }

    /// It blocks.
    pub(super) fn list(&self) -> Vec<Kept> {
        let kept = |entry: fs::DirEntry| {
            let about = entry.metadata().ok()?;
            Some(Kept {
                object: entry.file_name().into_string().ok()?,
                written: about.modified().ok()?,
                size: about.len(),
            })
        };
        fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(kept).collect()
    }

    /// It blocks. What this fails to remove is tried again at the next sweep.
    pub(super) fn remove(&self, object: &str) {
        let _ = fs::remove_file(self.0.join(object));
    }

    fn path(&self, object: &str) -> Result<PathBuf, Error> {
        let is_plain = object.split('.').count() <= 2 && object.split('.').all(domain::address::is_name);
        is_plain.then(|| self.0.join(object)).ok_or(Error::FileGone)
    }

    fn read_from(&self, object: &str, offset: u64, most: u64) -> Result<Vec<u8>, Error> {
        let mut file = fs::File::open(self.path(object)?).map_err(failed)?;
        let mut bytes = Vec::new();
        file.seek(io::SeekFrom::Start(offset)).and_then(|_| file.take(most).read_to_end(&mut bytes)).map_err(failed)?;
        Ok(bytes)
    }

    fn write_part(&self, sender: &str, PutPart { object, offset, bytes }: &PutPart) -> Result<bool, String> {
        let own = services::row(sender).has_files && maker(object) == sender;
        let path = self.path(object).ok().filter(|_| own);
        let path =
            path.ok_or_else(|| format!("`object` must be {sender}, a dot, and up to 64 small letters or digits"))?;
        if *offset > fs::metadata(&path).map_or(0, |it| it.len()) {
            return Err("the parts before this one are missing; send them in order".into());
        }
        let size = offset + bytes.0.len() as u64;
        let write = || {
            let file = fs::File::options().create(true).write(true).truncate(false).mode(0o600).open(&path)?;
            file.write_all_at(&bytes.0, *offset)?;
            // A terminal's file waits for its turn. A service's is needed only until its answer.
            if sender == CLI { file.sync_data() } else { Ok(()) }
        };
        match self.make_room(object, size).and_then(|()| write().map_err(failed)).inspect_err(|_| self.remove(object)) {
            Err(Error::NoRoom) => Ok(false),
            written => written.map(|()| true).map_err(|error| error.to_string()),
        }
    }

    /// For `object` to grow to `size`.
    fn make_room(&self, object: &str, size: u64) -> Result<(), Error> {
        if size > MAX_FILE_BYTES {
            return Err(Error::FileTooLarge);
        }
        fs::create_dir_all(&self.0).map_err(failed)?;
        let own = self.list().into_iter().filter(|kept| maker(&kept.object) == maker(object));
        let (this, others): (Vec<_>, Vec<_>) = own.partition(|kept| kept.object == object);
        let total = |files: &[Kept]| files.iter().map(|kept| kept.size).sum::<u64>();
        let most = if maker(object) == CORE { MAX_CORE_BYTES } else { MAX_BYTES };
        let free = service::room_on_disk(&self.0).map_err(failed)?.free;
        let fits = others.len() < MAX_FILES
            && total(&others) + size <= most
            && size.saturating_sub(total(&this)) + RESERVE_BYTES <= free;
        if fits { Ok(()) } else { Err(Error::NoRoom) }
    }
}

fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::FileGone,
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::NoRoom,
        _ => Error::Refused(format!("the core cannot use its folder of files: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(object: &str, offset: u64, bytes: &[u8]) -> PutPart {
        PutPart { object: object.into(), offset, bytes: Bytes(bytes.into()) }
    }

    fn file(object: &str) -> File {
        File { object: object.into(), ..File::default() }
    }

    #[tokio::test]
    async fn parts_may_repeat_and_only_their_maker_writes_or_yields_a_file() {
        let state = tempfile::tempdir().unwrap();
        let store = FileStore::new(state.path());
        for (offset, bytes) in [(0, b"ab"), (2, b"cd"), (2, b"cd")] {
            assert_eq!(store.write_part("vk", &part("vk.1", offset, bytes)), Ok(true));
        }
        assert!(store.write_part("vk", &part("vk.1", 9, b"gap")).is_err());
        assert!(store.write_part("mail", &part("vk.1", 0, b"xx")).is_err());
        assert!(store.write_part("memory", &part("memory.1", 0, b"xx")).is_err());
        assert!(matches!(store.take("mail", &file("vk.1")).await, Err(Error::FileGone)));
        assert_eq!(store.take("vk", &file("vk.1")).await.unwrap(), b"abcd");
        assert!(store.list().is_empty());
    }

    #[tokio::test]
    async fn no_name_leads_out_of_the_folder() {
        let state = tempfile::tempdir().unwrap();
        fs::write(state.path().join("journal.sqlite"), "private").unwrap();
        let store = FileStore::new(state.path());
        store.keep("a", "b", Vec::new()).await.unwrap();
        let outside = state.path().join("journal.sqlite");
        for object in ["../journal.sqlite", "vk./../../journal.sqlite", outside.to_str().unwrap(), "..", ".", "", "vk."]
        {
            assert!(matches!(store.read_from(object, 0, 99), Err(Error::FileGone)), "{object}");
            assert!(store.write_part("vk", &part(object, 0, b"x")).is_err(), "{object}");
        }
        assert_eq!(fs::read(outside).unwrap(), b"private");
    }

    #[test]
    fn one_service_that_is_at_its_limit_takes_no_room_from_another() {
        let state = tempfile::tempdir().unwrap();
        let store = FileStore::new(state.path());
        assert_eq!(store.write_part("vk", &part("vk.big", 0, b"x")), Ok(true));
        fs::File::options().write(true).open(store.0.join("vk.big")).unwrap().set_len(MAX_BYTES).unwrap();
        assert_eq!(store.write_part("vk", &part("vk.more", 0, b"x")), Ok(false));
        assert_eq!(store.write_part("telegram", &part("telegram.1", 0, b"x")), Ok(true));
    }
}
