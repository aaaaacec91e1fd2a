//! What the agent says of itself, in the terminal and in a chat.

mod can;
mod lists;
mod usage;
mod why;

use std::fmt::Write;

use crate::words::escape;

/// A report as labelled rows, which reads well both in a terminal and on a phone.
#[derive(Default)]
pub(crate) struct Sheet {
    title: String,
    rows: Vec<(String, Vec<String>)>,
}

impl Sheet {
    pub(crate) fn titled(title: String) -> Self {
        Self { title, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, label: impl Into<String>, line: impl Into<String>) {
        self.rows(label, [line.into()]);
    }

    /// With no lines, the row is left out.
    pub(crate) fn rows(&mut self, label: impl Into<String>, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().collect();
        if !lines.is_empty() {
            self.rows.push((label.into(), lines));
        }
    }

    pub(crate) fn plain(&self) -> String {
        let width = self.rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0);
        let mut text = format!("{}\n\n", self.title);
        for (label, lines) in &self.rows {
            for (index, line) in lines.iter().enumerate() {
                let _ = writeln!(text, "{:width$}  {line}", if index == 0 { label } else { "" });
            }
        }
        text.trim_matches('\n').into()
    }

    pub(crate) fn markdown(&self) -> String {
        let mut text = if self.title.is_empty() { String::new() } else { format!("**{}**\n", escape(&self.title)) };
        for (label, lines) in &self.rows {
            let _ = match lines.as_slice() {
                [line] => write!(text, "\n**{}:** {}\n", escape(label), escape(line)),
                _ => write!(
                    text,
                    "\n**{}:**\n{}",
                    escape(label),
                    lines.iter().map(|line| format!("- {}\n", escape(line.trim()))).collect::<String>()
                ),
            };
        }
        text.trim().into()
    }
}

/// ` (config.yaml:12)`, for the first of these keys that stands in the file.
fn source(settings: &domain::Settings, keys: &[String]) -> String {
    located(settings, keys).map(|(key, line)| format!(" ({key}, config.yaml:{line})")).unwrap_or_default()
}

fn located<'a>(settings: &domain::Settings, keys: &'a [String]) -> Option<(&'a String, u32)> {
    keys.iter().find_map(|key| Some((key, *settings.lines.get(key)?)))
}
