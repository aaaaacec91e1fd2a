//! A real disk that fills up: a tmpfs over the home's `state`, in a mount namespace of its own.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use crate::{Output, Running, eventually, process, skipped};

pub struct SmallDisk {
    /// The namespace lives as long as this.
    holder: Running,
    state: PathBuf,
}

impl SmallDisk {
    /// None, with a note that the test is skipped, where this user may not make such a namespace.
    pub(crate) async fn over(state: &Path, mebibytes: u32) -> Option<Self> {
        fs::create_dir_all(state).unwrap();
        let mount = |then: &str| {
            let mut command = process::command("unshare");
            let script = format!("mount -t tmpfs -o size={mebibytes}m,mode=700 none \"$0\" && {then}");
            command.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(state);
            command
        };
        if Output::of(&mut mount("true"), b"").await.code != Some(0) {
            skipped("this user may not mount a small disk in a namespace");
            return None;
        }
        let holder = Running(mount(": >\"$0/ballast\" && exec sleep infinity").spawn().unwrap());
        let disk = Self { holder, state: state.into() };
        eventually("the disk is mounted", async || disk.ballast().exists()).await;
        Some(disk)
    }

    /// The way to one of its paths from outside the namespace.
    pub(crate) fn reach(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.pid(), path.display()).into()
    }

    /// The start of a command line that runs the rest in the namespace.
    pub(crate) fn enter(&self, folder: &Path) -> tokio::process::Command {
        let mut command = process::command("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target"]).arg(self.holder.pid().to_string());
        command.args(["env", "--chdir"]).arg(folder);
        command
    }

    fn ballast(&self) -> PathBuf {
        self.reach(&self.state.join("ballast"))
    }

    pub fn fill_but(&self, bytes: u64) {
        let mut ballast = File::options().append(true).open(self.ballast()).unwrap();
        while ballast.write_all(&[1; 1 << 16]).is_ok() {}
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(bytes)).unwrap();
    }

    pub fn make_room(&self) {
        File::create(self.ballast()).unwrap();
    }
}
