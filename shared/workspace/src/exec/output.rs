//! What a program has printed, within a limit.

use std::collections::VecDeque;

/// The start and the end of a stream. A build's error is usually at the end.
pub(super) struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    left_out: usize,
}

impl Output {
    pub(super) fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: limit.div_ceil(2), left_out: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    pub(super) fn push(&mut self, chunk: &[u8]) {
        let (start, rest) = chunk.split_at(chunk.len().min(self.half - self.head.len()));
        self.head.extend(start);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    /// Leaves it empty.
    pub(super) fn take_text(&mut self) -> String {
        std::mem::replace(self, Self::new(self.half * 2)).text()
    }

    pub(super) fn text(&self) -> String {
        let tail = Vec::from(self.tail.clone());
        if self.left_out == 0 {
            return String::from_utf8_lossy(&[&self.head[..], &tail].concat()).into();
        }
        let [head, tail] = [&self.head, &tail].map(|bytes| String::from_utf8_lossy(bytes));
        let split = char::REPLACEMENT_CHARACTER;
        format!(
            "{}\n[… {} bytes left out …]\n{}",
            head.trim_end_matches(split),
            self.left_out,
            tail.trim_start_matches(split)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_never_cut_inside_a_character() {
        let text = format!("a{}z", "ж".repeat(3000));
        let mut rng = fastrand::Rng::with_seed(3);
        for limit in (4..80).chain([6002, 7000]) {
            let mut output = Output::new(limit);
            text.as_bytes().chunks(rng.usize(1..50)).for_each(|chunk| output.push(chunk));
            let shown = output.text();
            assert!(shown.starts_with('a') && shown.ends_with('z') && !shown.contains('\u{fffd}'), "{shown}");
            assert_eq!(shown == text, limit >= text.len());
        }
    }
}
