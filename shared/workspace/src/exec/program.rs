//! A command that runs: its output so far, and its end.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use bytesize::ByteSize;
use domain::{settings::ExecRules, tool::ToolOutput};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::{guard::Tracker, output::Output};
use crate::{
    Outcome,
    keys::Keys,
    origins::Mark,
    sandbox::{self, Control, End, Ended, Launch},
    undo::Watch,
};

const MAX_WAITING_CONTROLS: usize = 16;

/// It is watched by a task of its own, so that what follows its end happens after a stop too.
#[derive(Clone)]
pub(super) struct Program {
    printed: Arc<Mutex<Printed>>,
    /// Changes with each output too.
    end: watch::Receiver<Option<Finished>>,
    controls: mpsc::WeakSender<Control>,
    /// Of its output, for as long as it is not known what it has read.
    pub(super) mark: Mark,
}

/// The program runs for as long as this is kept.
pub(super) struct Keeper(#[expect(dead_code, reason = "it acts by being dropped")] mpsc::Sender<Control>);

struct Printed {
    all: Output,
    unread: Output,
}

#[derive(Clone)]
pub(super) struct Finished {
    pub(super) failed: bool,
    /// For the model.
    pub(super) note: String,
    pub(super) untrusted: Vec<String>,
    pub(super) mark: Mark,
}

/// How a program is watched.
pub(super) struct Terms {
    pub(super) rules: ExecRules,
    pub(super) time: Duration,
    pub(super) is_background: bool,
    pub(super) keys: Keys,
    /// Told in any case.
    pub(super) notes: Vec<String>,
    /// Told after a failure.
    pub(super) hints: Vec<&'static str>,
}

impl Program {
    /// It counts as ended once its changes are noted for `/undo`. `watch` may block.
    pub(super) fn start(
        child: PathBuf,
        launch: Launch,
        terms: Terms,
        watch: impl FnOnce() -> Watch + Send + 'static,
        mut tracker: Tracker,
    ) -> (Self, Keeper) {
        let new = || Output::new(terms.rules.max_output_bytes);
        let printed = Arc::new(Mutex::new(Printed { all: new(), unread: new() }));
        let (controls, received) = mpsc::channel(MAX_WAITING_CONTROLS);
        let (tell, end) = watch::channel(None);
        let at_most = tracker.mark(None);
        let program = Self { printed: printed.clone(), end, controls: controls.downgrade(), mark: at_most.clone() };
        tokio::spawn(async move {
            let mut held = Vec::new();
            let mut show = |chunk: &[u8], is_last| {
                held.extend(chunk);
                let shown = terms.keys.take(&mut held, is_last);
                let Printed { all, unread } = &mut *printed.lock();
                all.push(&shown);
                unread.push(&shown);
                tell.send_replace(None);
            };
            let whole = async {
                let begin = move || tracker.begin().map(|()| (watch(), tracker));
                let (watch, tracker) = tokio::task::spawn_blocking(begin).await??;
                let end = sandbox::run(&child, &launch, terms.time, received, |chunk| show(chunk, false)).await;
                let seen = end.as_ref().ok().and_then(|end| end.seen.clone());
                let finish = move || {
                    watch.finish();
                    tracker.end(seen.as_ref())
                };
                let mark = tokio::task::spawn_blocking(finish).await?;
                Ok((end?, mark))
            };
            let not_run = |error: io::Error| {
                (End { ended: Ended::Stopped, notes: format!("It could not be run: {error}."), seen: None }, at_most)
            };
            let (end, mark) = whole.await.unwrap_or_else(not_run);
            show(&[], true);
            tell.send_replace(Some(terms.judge(end, mark, &printed.lock().all.text())));
        });
        (program, Keeper(controls))
    }

    pub(super) fn finished(&self) -> Option<Finished> {
        self.end.borrow().clone()
    }

    pub(super) async fn wait(&self) -> Finished {
        let end = self.end.clone().wait_for(Option::is_some).await.ok().and_then(|end| end.clone());
        end.unwrap_or(Finished {
            failed: true,
            note: "It was lost.".into(),
            untrusted: Vec::new(),
            mark: self.mark.clone(),
        })
    }

    /// Until there is something unread, or it has ended.
    pub(super) async fn wait_for_news(&self) {
        let mut end = self.end.clone();
        while self.printed.lock().unread.is_empty() && self.finished().is_none() && end.changed().await.is_ok() {}
    }

    /// False: it has ended.
    pub(super) async fn send(&self, control: Control) -> bool {
        let Some(controls) = self.controls.upgrade() else { return false };
        controls.send(control).await.is_ok()
    }

    pub(super) fn output(&self) -> String {
        self.printed.lock().all.text()
    }

    pub(super) fn take_unread(&self) -> String {
        self.printed.lock().unread.take_text()
    }
}

impl Finished {
    pub(super) fn report(&self, output: &str) -> Outcome {
        let text = match (output.trim_end(), self.note.as_str()) {
            ("", "") => "(done, no output)".into(),
            (output, "") => output.into(),
            ("", note) => format!("[{note}]"),
            (output, note) => format!("{output}\n[{note}]"),
        };
        Outcome::from(ToolOutput { failed: self.failed, ..ToolOutput::text(text) }).with_mark(self.mark.clone())
    }
}

impl Terms {
    fn judge(self, End { ended, notes, seen }: End, mark: Mark, output: &str) -> Finished {
        let failed = ended != Ended::Exit(0);
        let (key, most) = match self.is_background {
            true => ("backgroundTimeout", self.rules.background_timeout),
            false => ("timeout", self.rules.timeout),
        };
        let mut told = Vec::from_iter(match ended {
            Ended::Exit(code) => (failed || self.is_background).then(|| format!("Exit status {code}.")),
            Ended::Stopped => Some("Stopped.".into()),
            Ended::TimedOut => Some(format!(
                "Timed out after {:?}, and was stopped with everything that it started. tools.exec.{key} allows {most:?}.{}",
                self.time,
                if self.is_background { "" } else { " Longer work can run with `background`." }
            )),
        });
        // The kernel tells only the process that hits this cap, by a signal or an error. These are libc's words for them.
        let lower = output.to_lowercase();
        let says_so = lower.contains("file size limit exceeded") || failed && lower.contains("file too large");
        if ended == Ended::Exit(128 + libc::SIGXFSZ) || says_so {
            told.push(format!(
                "A file that a command writes can grow only to {} (tools.exec.maxFileSize).",
                ByteSize(self.rules.caps.file_size)
            ));
        }
        told.extend(Some(notes).filter(|notes| !notes.is_empty()).into_iter().chain(self.notes));
        told.extend(self.hints.into_iter().filter(|_| failed).map(String::from));
        Finished { failed, note: self.keys.hide(told.join(" ")), untrusted: seen.unwrap_or_default().untrusted, mark }
    }
}
