//! Shows an owner what is about to happen, and goes on only if the page is still what they saw.

use std::time::Duration;

use domain::{
    text::{outside, shorten},
    tool::{Approval, File},
};
use service::{ToolError, ToolOutput};
use tokio::time::Instant;

use crate::{
    aim::Aim,
    arguments::Action,
    outline::{Line, Snapshot, missing_from},
    page::{Page, with_ring},
    ticket::{Sight, Ticket},
    visit::Visit,
};

/// Tells our tickets from the core's own, which `tools.ask` makes.
const PREFIX: &str = "browser-";
/// Long enough to see a clock tick. One that is redrawn every half second may show the same second for 1.5 s.
const SECOND_LOOK: Duration = Duration::from_millis(1600);
/// What does not fit in one message of a messenger is sent as a file.
const MAX_VALUES_CHARS: usize = 2500;
const VALUES_FILE: &str = "values.txt";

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
    pub(crate) async fn confirm_action(&mut self, page: &Page<'_>, aim: &Aim) -> Result<Option<ToolOutput>, ToolError> {
        let arguments = self.arguments;
        let sight = |snapshot: &Snapshot| Sight {
            deed: format!("{arguments:?} {} {} {:?}", aim.under_point(), snapshot.url, snapshot.document),
            lines: snapshot.rendered(),
        };
        let first = page.snapshot().await?;
        if self.is_approved(&sight(&first))? {
            return Ok(None);
        }
        let picture = async {
            match arguments.point() {
                Some(point) => with_ring(&page.view().await?.0, point),
                None => page.screenshot(true).await,
            }
        };
        let (picture, ()) = tokio::join!(picture, tokio::time::sleep(SECOND_LOOK));
        let mut files = vec![self.put_picture(&picture?).await?];
        let second = page.snapshot().await?;
        let pairs = first.lines.iter().zip(&second.lines).enumerate();
        // A page that listens for clicks at its root makes its plain text clickable.
        let is_text = |line: &Line| !line.control || matches!(line.role.as_str(), "clickable" | "heading");
        let ticks = |old: &Line, new: &Line| old.name != new.name && old.role == new.role && is_text(new);
        let restless = pairs.filter(|(_, (old, new))| ticks(old, new)).map(|(at, _)| at).collect();
        let summary =
            self.with_values(page, format!("{}\n{}", second.url, self.deed(aim, &second)), &mut files).await?;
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
        if self.is_approved(&sight)? {
            return Ok(None);
        }
        let mut files = Vec::new();
        let summary = self.with_values(page, summary, &mut files).await?;
        Ok(Some(ToolOutput { files, ..self.ask(summary, sight, Vec::new()) }))
    }

    fn deed(&self, aim: &Aim, snapshot: &Snapshot) -> String {
        let arguments = self.arguments;
        let with = match arguments.action {
            Action::Press => arguments.key.clone(),
            Action::Upload => arguments.path.clone(),
            Action::Type | Action::Select => Some(arguments.choices().join(", ")),
            _ => None,
        };
        let verb = format!("{:?}", arguments.action).to_lowercase();
        let deed: Vec<_> = [Some(verb), with, aim.label(snapshot)].into_iter().flatten().collect();
        shorten(&deed.join(" "), 600)
    }

    /// Adds all that has been entered in the tab.
    async fn with_values(&self, page: &Page<'_>, head: String, files: &mut Vec<File>) -> Result<String, ToolError> {
        let values = page.secrets.scrub(&page.with_tab(|tab| tab.entered.lines()).join("\n"));
        let Some((cut, _)) = values.char_indices().nth(MAX_VALUES_CHARS) else {
            return Ok(format!("{head}\n{values}").trim_end().into());
        };
        files.push(self.profiles.service.bus.put_file(VALUES_FILE, "text/plain", values.as_bytes()).await?);
        Ok(format!("{head}\n{}\n… → {VALUES_FILE}", &values[..cut]))
    }
}
