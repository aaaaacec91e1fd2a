//! Shows what the core sends: answers on stdout, all else on stderr.

use std::io::{IsTerminal, Write};

use channel::markdown::close_open_marks;
use domain::outbound::{Delivery, DeliveryKind, Sign};

use super::page::{self, Page, Size};
use crate::output::{self, harmless};

pub(crate) struct Screen {
    /// It streams, and renders Markdown.
    is_live: bool,
    /// What stands on the screen of a text that is still being written.
    draft: Page,
    /// Lines on the tools at work, which wait for the end of the draft.
    progress: Vec<String>,
    /// The turn's latest words before its end. A pipe gets them as the answer if nothing follows them.
    said: Option<String>,
}

impl Screen {
    /// Only a terminal is live: a pipe gets just the answer, as it was written.
    pub(crate) fn new(is_live: bool) -> Self {
        let is_live = is_live && std::io::stdout().is_terminal();
        Self { is_live, draft: Page::default(), progress: Vec::new(), said: None }
    }

    pub(super) fn live(&mut self, sign: &Sign) -> anyhow::Result<()> {
        match sign {
            // A sign may come after the message that it was the draft of.
            Sign::Text { text }
                if self.is_live && !self.said.as_ref().is_some_and(|said| said.starts_with(text.trim_end())) =>
            {
                if !self.progress.is_empty() {
                    self.end_draft()?;
                }
                self.draw(&close_open_marks(text))
            }
            Sign::Progress { text } if std::io::stderr().is_terminal() => {
                self.progress.push(format!("· {}", domain::text::shorten(text, 160)));
                if self.draft.is_empty() { self.end_draft() } else { Ok(()) }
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
        let is_on_the_way = delivery.turn.is_some() && delivery.kind == DeliveryKind::Notice;
        let is_models = is_on_the_way || delivery.turn.is_some() && is_result;
        let mut text = Some(delivery.text.clone()).filter(|text| !text.is_empty());
        let held = self.said.take().filter(|_| !self.is_live);
        match held {
            Some(held) if is_result && text.is_none() => text = Some(held),
            held => held.iter().for_each(output::remark),
        }
        if self.is_live && is_models {
            self.draw(text.as_deref().unwrap_or_default())?;
        }
        self.end_draft()?;
        match text {
            _ if is_on_the_way => self.said = text,
            Some(_) if self.is_live && is_models => {}
            Some(text) if is_result => output::line(text.trim_start_matches(['\r', '\n']).trim_end())?,
            text => text.iter().for_each(output::remark),
        }
        saved.iter().chain(&Self::buttons(delivery).filter(|_| !will_ask)).for_each(output::remark);
        Ok(())
    }

    /// The commands that stand in for a delivery's buttons.
    pub(crate) fn buttons(delivery: &Delivery) -> Option<String> {
        let choices = delivery.buttons.iter().map(|button| format!("[{}: {}]", button.label, button.command));
        Some(choices.collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
    }

    /// The terminal has echoed `^C`.
    pub(super) fn interrupted(&mut self) {
        self.draft = Page::default();
        output::remark("");
    }

    fn draw(&mut self, markdown: &str) -> anyhow::Result<()> {
        let size = Size::of_stdout();
        output::raw(self.draft.change_to(page::lines(markdown, size), size))
    }

    fn end_draft(&mut self) -> anyhow::Result<()> {
        if !std::mem::take(&mut self.draft).is_empty() {
            output::raw("\n")?;
        }
        self.progress.drain(..).for_each(output::remark);
        Ok(())
    }
}

pub(super) fn prompt(text: &str) {
    // If stderr is gone, so is the person.
    let _ = std::io::stderr().write_all(harmless(text).as_bytes());
}
