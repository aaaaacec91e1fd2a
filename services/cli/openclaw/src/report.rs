//! What became of each thing, and what the user does next. It never holds a secret or a line of dialogue.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Carried,
    Changed,
    LeftBehind,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Line {
    pub outcome: Outcome,
    pub what: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub items: Vec<Line>,
    /// The user's steps, in order.
    pub next: Vec<String>,
}

const LAST_STEPS: [&str; 2] = [
    "Stop OpenClaw (`openclaw gateway stop`) and keep it from starting again: two programs that poll one bot conflict.",
    "Run `llmagent doctor --probe`, then `llmagent up`.",
];

impl Default for Report {
    fn default() -> Self {
        Self { items: Vec::new(), next: LAST_STEPS.map(Into::into).into() }
    }
}

impl Report {
    pub(crate) fn add(&mut self, outcome: Outcome, what: String, reason: String) {
        let line = Line { outcome, what, reason };
        if !self.items.contains(&line) {
            self.items.push(line);
        }
    }

    pub(crate) fn ask(&mut self, step: String) {
        if !self.next.contains(&step) {
            self.next.insert(self.next.len() - LAST_STEPS.len(), step);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (outcome, title) in
            [(Outcome::Carried, "Carried"), (Outcome::Changed, "Changed"), (Outcome::LeftBehind, "Left behind")]
        {
            let lines: String = self
                .items
                .iter()
                .filter(|line| line.outcome == outcome)
                .map(|line| format!("  {}: {}\n", line.what, line.reason))
                .collect();
            if !lines.is_empty() {
                writeln!(f, "{title}\n{lines}")?;
            }
        }
        writeln!(f, "Next steps")?;
        self.next.iter().zip(1..).try_for_each(|(step, number)| writeln!(f, "  {number}. {step}"))
    }
}
