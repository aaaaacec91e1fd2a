//! Takes a log's lines at once and writes them on a thread, so that a reader or a disk that stalls holds up no work.

use std::{collections::VecDeque, io, sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::Level;

use super::Line;

/// Beyond this the oldest lines give way, since the newest tell why a process ended.
const MAX_WAITING_BYTES: usize = 1 << 20;

pub struct Spool(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    lines: VecDeque<Line>,
    bytes: usize,
    /// How many are missing before the first of `lines`.
    dropped: u64,
    is_writing: bool,
}

impl Queue {
    fn pop(&mut self) -> Option<Line> {
        self.lines.pop_front().inspect(|line| self.bytes -= weight(line))
    }
}

fn weight(line: &Line) -> usize {
    size_of::<Line>() + line.text.len()
}

impl Spool {
    pub fn start(write: impl FnMut(&Line) -> io::Result<()> + Send + 'static) -> Self {
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        // A process that can start no thread cannot work either, and there is no log to say so in.
        let _ = std::thread::Builder::new().name("log".into()).spawn(move || theirs.keep_writing(write));
        Self(shared)
    }

    pub fn push(&self, line: Line) {
        let mut queue = self.0.queue.lock();
        while queue.bytes + weight(&line) > MAX_WAITING_BYTES && queue.pop().is_some() {
            queue.dropped += 1;
        }
        queue.bytes += weight(&line);
        queue.lines.push_back(line);
        self.0.changed.notify_all();
    }

    /// Waits until all is written, but no longer than `patience`.
    pub fn flush(&self, patience: Duration) {
        let is_busy = |queue: &mut Queue| queue.is_writing || !queue.lines.is_empty();
        self.0.changed.wait_while_for(&mut self.0.queue.lock(), is_busy, patience);
    }
}

impl Shared {
    fn keep_writing(&self, mut write: impl FnMut(&Line) -> io::Result<()>) {
        let mut lost = 0;
        let mut queue = self.queue.lock();
        loop {
            let next = queue.pop();
            queue.is_writing = next.is_some();
            let Some(line) = next else {
                self.changed.notify_all();
                self.changed.wait(&mut queue);
                continue;
            };
            lost += std::mem::take(&mut queue.dropped);
            MutexGuard::unlocked(&mut queue, || {
                if lost > 0 && write(&gap(lost, &line)).is_ok() {
                    lost = 0;
                }
                if lost > 0 || write(&line).is_err() {
                    lost += 1;
                }
            });
        }
    }
}

fn gap(lost: u64, before: &Line) -> Line {
    let text = format!(" WARN dropped {lost} lines here, because the log was not read or could not be written");
    Line { at: before.at, level: Level::WARN, source: None, text }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn line(text: impl ToString) -> Line {
        Line::now(Level::INFO, text.to_string())
    }

    #[test]
    fn a_stalled_reader_holds_nobody_up_and_every_line_is_written_or_counted() {
        const LINES: usize = 5000;
        let (writes, written) = mpsc::sync_channel(0);
        let spool = Spool::start(move |line| writes.send(line.text.clone()).map_err(io::Error::other));
        (1..=LINES).for_each(|number| spool.push(line(format!("{number:1000}"))));
        spool.flush(Duration::ZERO);

        let (mut next, mut dropped) = (1, 0);
        while next <= LINES {
            let text = written.recv().unwrap();
            if let Some(count) = text.strip_prefix(" WARN dropped ") {
                let count: usize = count.split(' ').next().unwrap().parse().unwrap();
                (next, dropped) = (next + count, dropped + count);
            } else {
                assert_eq!(text.trim(), next.to_string());
                next += 1;
            }
        }
        assert!((LINES - MAX_WAITING_BYTES / 1000..LINES).contains(&dropped), "{dropped}");
    }

    #[test]
    fn lines_that_could_not_be_written_are_counted_in_the_next_that_can() {
        let disk = Arc::new(Mutex::new(None::<Vec<String>>));
        let theirs = disk.clone();
        let spool = Spool::start(move |line| {
            theirs.lock().as_mut().ok_or(io::ErrorKind::StorageFull)?.push(line.text.clone());
            Ok(())
        });
        ["one", "two"].into_iter().for_each(|text| spool.push(line(text)));
        spool.flush(Duration::from_secs(60));
        *disk.lock() = Some(Vec::new());
        spool.push(line("three"));
        spool.flush(Duration::from_secs(60));
        let written = disk.lock().take().unwrap();
        assert!(written[0].contains("dropped 2 lines") && written[1..] == ["three"], "{written:?}");
    }
}
