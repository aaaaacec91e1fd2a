//! Shows an owner what is about to happen, and goes on only if the page is still what they saw.

use std::time::Duration;

use domain::{
    text::{outside, shorten},
    tool::Approval,
};
use service::{ToolError, ToolOutput};
use tokio::time::Instant;

use crate::{
    arguments::Action,
    outline::{Line, Snapshot, missing_from},
    page::Page,
    ticket::{Sight, Ticket},
    visit::Visit,
};

/// Tells our tickets from the core's own, which `tools.ask` makes.
const PREFIX: &str = "browser-";
/// Long enough to see a clock tick. One that is redrawn every half second may show the same second for 1.5 s.
const SECOND_LOOK: Duration = Duration::from_millis(1600);
const FIELDS_SHOWN: usize = 25;

impl Visit<'_> {
    /// Whether an owner has said yes to exactly this. An error if they said yes to something else.
    pub(crate) fn is_approved(&mut self, now: &Sight) -> Result<bool, ToolError> {
        let Some(id) = self.call.approved.as_ref().filter(|id| id.starts_with(PREFIX)) else { return Ok(false) };
        let ticket = self.browser.tickets.remove(&self.desk).filter(|ticket| ticket.id == *id);
        let spent =
            "That approval is used up or lost, so nothing was done now. Check what the site has, then ask again.";
        let ticket = ticket.ok_or_else(|| ToolError::new(spent))?;
        if ticket.covers(now) {
            return Ok(true);
        }
        let new = outside("page", &domain::text::clip(&missing_from(&ticket.seen.lines, &now.lines).join("\n"), 3000));
        Err(ToolError(format!("The page changed after the owner saw it, so nothing was done. Ask again. New:\n{new}")))
    }

    pub(crate) fn ask(&mut self, summary: String, seen: Sight, restless: Vec<usize>) -> ToolOutput {
        let id = format!("{PREFIX}{}", bus::join::random_id());
        let turn = self.call.scope.turn.clone();
        let ticket = Ticket { id: id.clone(), turn, asked: Instant::now(), seen, restless };
        self.browser.tickets.insert(self.desk.clone(), ticket);
        ToolOutput { approval: Some(Approval { summary, ticket: id }), ..ToolOutput::default() }
    }

    /// Returns the question, or nothing once it has been answered with a yes.
    pub(crate) async fn confirm_action(
        &mut self,
        page: &Page<'_>,
        line: Option<&Line>,
    ) -> Result<Option<ToolOutput>, ToolError> {
        let arguments = self.arguments;
        let sight = |snapshot: &Snapshot| Sight {
            deed: format!("{arguments:?} {} {:?}", snapshot.url, snapshot.document),
            lines: snapshot.rendered(),
        };
        let first = page.snapshot().await?;
        if self.is_approved(&sight(&first))? {
            return Ok(None);
        }
        let (picture, ()) = tokio::join!(self.picture(page, true), tokio::time::sleep(SECOND_LOOK));
        let files = vec![picture?];
        let second = page.snapshot().await?;
        let pairs = first.lines.iter().zip(&second.lines).enumerate();
        let ticks = |old: &Line, new: &Line| old.name != new.name && old.role == new.role && !new.control;
        let restless = pairs.filter(|(_, (old, new))| ticks(old, new)).map(|(at, _)| at).collect();
        // The element may read differently than when the model last saw it.
        let line = line.map(|line| second.lines.iter().find(|now| now.node == line.node).unwrap_or(line));
        let summary = self.summary(&second, line);
        Ok(Some(ToolOutput { files, ..self.ask(summary, sight(&second), restless) }))
    }

    /// A page cannot be pictured while its dialog is open.
    pub(crate) async fn confirm_dialog(
        &mut self,
        page: &Page<'_>,
        words: &str,
    ) -> Result<Option<ToolOutput>, ToolError> {
        let key = self.arguments.key.as_deref().unwrap_or_default();
        let (_, url) = page.whereabouts().await?;
        let summary = format!("{url}\npress {key}: {}", page.secrets.brief(words, 1000));
        let sight = Sight { deed: format!("{:?} {summary}", self.arguments), lines: Vec::new() };
        Ok((!self.is_approved(&sight)?).then(|| self.ask(summary, sight, Vec::new())))
    }

    fn summary(&self, snapshot: &Snapshot, line: Option<&Line>) -> String {
        let arguments = self.arguments;
        let with = match arguments.action {
            Action::Press => arguments.key.clone(),
            Action::Upload => arguments.path.clone(),
            Action::Type | Action::Select => Some(arguments.choices().join(", ")),
            _ => None,
        };
        let verb = format!("{:?}", arguments.action).to_lowercase();
        let deed: Vec<_> = [Some(verb), with, line.map(Line::label)].into_iter().flatten().collect();
        let mut summary = vec![snapshot.url.clone(), shorten(&deed.join(" "), 600)];
        let field = |line: &Line| {
            let checked = line.states.iter().any(|state| state == "checked").then_some("✓");
            let value = checked.or(Some(line.value.as_str())).filter(|value| !value.is_empty())?;
            (line.control && line.role != "link")
                .then(|| format!("{}: {}", shorten(&line.name, 50), shorten(value, 80)))
        };
        let fields: Vec<_> = snapshot.lines.iter().filter_map(field).collect();
        summary.extend(fields.iter().take(FIELDS_SHOWN).cloned());
        summary.extend((fields.len() > FIELDS_SHOWN).then(|| format!("… +{}", fields.len() - FIELDS_SHOWN)));
        summary.join("\n")
    }
}
