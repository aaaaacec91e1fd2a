//! Why a database cannot be used, and what to do about it.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use sqlx::migrate::MigrateError;

/// What SQLite needs for the index of a log, before it reads anything.
const LEAST_ROOM_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("was emptied: it has no bytes, only zeros, or no tables")]
    Emptied,
    #[error("is damaged: {0}")]
    Damaged(String),
    #[error("cannot be opened, because the disk is full")]
    DiskFull,
    #[error("cannot be opened, because it or its folder may not be read or written")]
    Forbidden,
    #[error("is locked by another program")]
    Locked,
    #[error("has format {stored}, and this release reads up to {known}")]
    Later { stored: i64, known: i64 },
    #[error("cannot be opened: {0}")]
    Other(String),
}

impl Fault {
    /// Whether the file itself is at fault. In every other case it may be whole, and must stay where it is.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Emptied | Self::Damaged(_))
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Emptied | Self::Damaged(_) => {
                "stop llmagent and `llmagent restore` a backup; or move the file away to start that service empty"
            }
            Self::DiskFull => "make room on the disk, and leave the database where it is",
            Self::Forbidden => "give the folder and its files to the user that runs llmagent, on a writable disk",
            Self::Locked => "close the program that has it open",
            Self::Later { .. } => "upgrade llmagent, or restore a backup",
            Self::Other(_) => "check the disk and the folder, and leave the database where it is",
        }
    }

    /// By SQLite's result code.
    pub fn of(error: &sqlx::Error) -> Self {
        let Some(error) = error.as_database_error() else { return Self::Other(error.to_string()) };
        match error.code().and_then(|code| code.parse::<u32>().ok()).map(|extended| extended & 0xff) {
            Some(3 | 8) => Self::Forbidden,
            Some(5 | 6) => Self::Locked,
            Some(11 | 26) => Self::Damaged(error.message().into()),
            Some(13) => Self::DiskFull,
            _ => Self::Other(error.message().into()),
        }
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::of(&error)
    }
}

impl From<MigrateError> for Fault {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => error.into(),
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Self::Forbidden,
            _ => Self::Other(error.to_string()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{} {fault}; {}", path.display(), fault.remedy())]
pub struct Error {
    pub path: PathBuf,
    pub fault: Fault,
}

impl Error {
    pub(super) fn new(path: &Path, fault: Fault) -> Self {
        // SQLite reports a full disk or a closed folder as a failure of whichever file it needed next.
        let fault = match fault {
            Fault::Other(_) => try_writing_beside(path).err().map_or(fault, Fault::from),
            known => known,
        };
        Self { path: path.into(), fault }
    }
}

fn try_writing_beside(path: &Path) -> io::Result<()> {
    let trial = path.with_extension(format!("trial-{}", std::process::id()));
    let written = File::create(&trial)?.write_all(&vec![1; LEAST_ROOM_BYTES]);
    written.and(fs::remove_file(trial))
}
