//! Shows what the core sends: answers on stdout, all else on stderr.

use std::io::{IsTerminal, Write};

use domain::outbound::{Delivery, DeliveryKind, Sign};

use crate::output::{self, harmless};

pub(crate) struct Screen {
    streams: bool,
    /// What stands on the screen of a text that is still being written.
    draft: String,
}

impl Screen {
    /// Text is streamed only to a terminal: a pipe gets just the answer, which a draft may differ from.
    pub(crate) fn new(streams: bool) -> Self {
        Self { streams: streams && std::io::stdout().is_terminal(), draft: String::new() }
    }

    pub(super) fn live(&mut self, sign: &Sign) -> anyhow::Result<()> {
        match sign {
            Sign::Text { text } if self.streams => self.write(text),
            Sign::Progress { text } if std::io::stderr().is_terminal() => {
                self.end_draft()?;
                output::remark(format!("· {}", domain::text::shorten(text, 160)));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// `will_ask`: its buttons become a question, so they are not listed.
    pub(super) fn delivery(
        &mut self,
        delivery: &Delivery,
        is_answer: bool,
        saved: &[String],
        will_ask: bool,
    ) -> anyhow::Result<()> {
        let is_result = is_answer && delivery.kind != DeliveryKind::Failure;
        let finishes_draft = !self.draft.is_empty() && tidy(&delivery.text).starts_with(&self.draft);
        let on_stdout = is_result || finishes_draft;
        if on_stdout {
            self.write(&delivery.text)?;
        }
        self.end_draft()?;
        let text = Some(delivery.text.clone()).filter(|text| !on_stdout && !text.is_empty());
        let buttons = Self::buttons(delivery).filter(|_| !will_ask);
        text.iter().chain(saved).chain(&buttons).for_each(output::remark);
        Ok(())
    }

    /// The commands that stand in for a delivery's buttons.
    pub(crate) fn buttons(delivery: &Delivery) -> Option<String> {
        let choices = delivery.buttons.iter().map(|button| format!("[{}: {}]", button.label, button.command));
        Some(choices.collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
    }

    /// The terminal has echoed `^C`.
    pub(super) fn interrupted(&mut self) {
        self.draft.clear();
        output::remark("");
    }

    /// Makes the screen end in `text`, continuing the draft if it can.
    fn write(&mut self, text: &str) -> anyhow::Result<()> {
        let text = tidy(text);
        if !text.starts_with(&self.draft) {
            self.end_draft()?;
        }
        output::raw(&text[self.draft.len()..])?;
        self.draft = text;
        Ok(())
    }

    fn end_draft(&mut self) -> anyhow::Result<()> {
        if std::mem::take(&mut self.draft).is_empty() { Ok(()) } else { output::raw("\n") }
    }
}

/// Blanks at the end are held back, because the final text may lack them.
fn tidy(text: &str) -> String {
    harmless(text.trim_start_matches(['\r', '\n']).trim_end())
}

pub(super) fn prompt(text: &str) {
    // If stderr is gone, so is the person.
    let _ = std::io::stderr().write_all(harmless(text).as_bytes());
}
