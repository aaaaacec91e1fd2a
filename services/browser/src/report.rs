//! Tells the model what an action led to: the page or its changes, downloads, dialogs and refused requests.

use std::{collections::BTreeSet, time::Duration};

use domain::{text::outside, tool::File};
use service::{ToolError, ToolOutput};

use crate::{
    outline::{missing_from, pages},
    tabs::{Download, MAX_DOWNLOAD_BYTES, State},
    visit::Visit,
};

const DOWNLOAD_WAIT: Duration = Duration::from_secs(30);
const GONE_LINES_SHOWN: usize = 8;
const REFUSALS_SHOWN: usize = 5;
const CAPTCHA: &str = "The page has a CAPTCHA, which is for the owner to solve. Send them a screenshot, ask, and enter \
                       their answer. A click in it waits for their approval.";

#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// What differs from the last report; the first page if the document is new.
    Changes,
    Page(usize),
}

impl Visit<'_> {
    /// The action is done by now, so a page that cannot be read must not make it look failed.
    pub(crate) async fn report(&self, done: &str, extent: Extent) -> ToolOutput {
        let described = match self.describe(extent).await {
            // The likely cause is a navigation that began late.
            Err(_) => self.describe(extent).await,
            described => described,
        };
        match described {
            Ok(page) => ToolOutput::text(format!("{done} {page}").trim_start()),
            Err(error) if done.is_empty() => error.into(),
            Err(ToolError(why)) => ToolOutput::text(format!("{done} The page cannot be read now. {why}")),
        }
    }

    async fn describe(&self, extent: Extent) -> Result<String, ToolError> {
        let current = || self.browser.tabs.read(|state| state.current(&self.desk));
        let Some(acted_on) = current() else { return Ok("No tab is open.".into()) };
        let mut settled = self.page(acted_on)?.settle().await;
        let Some(number) = current() else { return Ok("No tab is open.".into()) };
        let page = self.page(number)?;
        if number != acted_on {
            settled = page.settle().await;
        }
        self.recall_passwords(&page).await;
        let snapshot = page.snapshot().await?;
        let lines = snapshot.rendered();
        let (before, status) = page.with_tab(|tab| (tab.memory.shown.replace(lines.clone()), tab.status));
        let mut head = format!("Tab {number}");
        head.extend((status >= 400).then(|| format!(", HTTP {status}")));
        head.extend((!settled).then_some(", still loading"));
        let changes =
            before.as_ref().filter(|_| matches!(extent, Extent::Changes)).and_then(|old| changes(old, &lines));
        let body = match changes {
            Some(changes) if changes.is_empty() => return Ok(format!("{head}: nothing changed.")),
            Some(changes) => {
                head.push_str(", changes only");
                changes
            }
            None => {
                let pages = pages(&lines);
                let wanted = if let Extent::Page(wanted) = extent { wanted } else { 1 };
                head.extend((pages.len() > 1).then(|| format!(", snapshot page {wanted} of {}", pages.len())));
                let beyond = || ToolError(format!("The snapshot ends at page {}.", pages.len()));
                format!("title: {}\n{}", snapshot.title, pages.get(wanted - 1).ok_or_else(beyond)?)
            }
        };
        let captcha = snapshot.lines.iter().any(|line| line.captcha && body.contains(&line.render()));
        Ok(format!("{head}:\n{}\n{}", outside(&snapshot.url, &body), if captcha { CAPTCHA } else { "" })
            .trim_end()
            .into())
    }

    pub(crate) async fn with_news(&self, mut output: ToolOutput) -> ToolOutput {
        if output.approval.is_some() || !output.actions.is_empty() {
            return output;
        }
        let tabs = &self.browser.tabs;
        let secrets = &self.profiles.secrets;
        let own = |download: &Download| download.desk == self.desk;
        let running =
            |state: &State| state.downloads.iter().any(|download| own(download) && download.complete.is_none());
        let finished = tokio::time::timeout(DOWNLOAD_WAIT, tabs.until(|state| (!running(state)).then_some(()))).await;
        let (mut news, ended): (Vec<String>, Vec<Download>) = tabs.change(|state| {
            let ended = state.downloads.extract_if(.., |download| own(download) && download.complete.is_some());
            (state.news.remove(&self.desk).unwrap_or_default(), ended.collect())
        });
        news.extend(finished.err().map(|_| "A download is still running; wait for it.".into()));
        for download in ended {
            match self.collect(&download).await {
                Ok(file) => output.files.push(file),
                Err(ToolError(why)) => news.push(format!("The download of {} failed: {why}", download.name)),
            }
        }
        let refusals = self.browser.proxy.refusals(self.began).into_iter().map(|refused| refused.refusal.to_string());
        let refusals: BTreeSet<_> = refusals.collect();
        news.extend(refusals.iter().take(REFUSALS_SHOWN).map(|why| format!("A request did not go through: {why}")));
        if !news.is_empty() {
            let news: Vec<_> = news.iter().map(|item| secrets.brief(item, 500)).collect();
            output.text = format!("{}\nMeanwhile:\n{}", output.text, outside("browser", &news.join("\n")));
        }
        output
    }

    async fn collect(&self, download: &Download) -> Result<File, ToolError> {
        let path = self.browser.files.path().join(&download.id);
        let secrets = &self.profiles.secrets;
        let read = if download.complete == Some(true) { tokio::fs::read(&path).await.ok() } else { None };
        tokio::fs::remove_file(&path).await.ok();
        let broken = || ToolError(format!("it was cut short, or is over {} MiB.", MAX_DOWNLOAD_BYTES >> 20));
        let bytes = read.ok_or_else(broken)?;
        if !secrets.is_empty() && !secrets.find(&String::from_utf8_lossy(&bytes)).is_empty() {
            return Err(ToolError::new("it holds a password, so it was discarded."));
        }
        let mime = mime_guess::from_path(&download.name).first_or_octet_stream();
        Ok(self.profiles.service.bus.put_file(&secrets.scrub(&download.name), mime.as_ref(), &bytes).await?)
    }
}

/// Nothing when the page is better shown afresh.
fn changes(before: &[String], after: &[String]) -> Option<String> {
    let new = missing_from(before, after);
    let mut gone = missing_from(after, before);
    let reference =
        |line: &str| line.split_once("\" [ref=").and_then(|(_, rest)| rest.split_once(']')).map(|(r, _)| r.to_owned());
    let changed: BTreeSet<_> = new.iter().filter_map(|line| reference(line)).collect();
    gone.retain(|line| reference(line).is_none_or(|reference| !changed.contains(&reference)));
    let more = gone.len().saturating_sub(GONE_LINES_SHOWN);
    let gone = gone.iter().take(GONE_LINES_SHOWN).map(|line| format!("- {}", domain::text::shorten(line, 100)));
    let mut lines: Vec<_> = gone.chain((more > 0).then(|| format!("- and {more} more lines"))).collect();
    lines.extend(new.iter().map(|line| format!("+ {}", line.trim_start())));
    let mut pages = pages(&lines);
    pages.pop().filter(|_| pages.is_empty() && (lines.len() <= after.len() || lines.len() < GONE_LINES_SHOWN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_field_is_shown_once_and_a_new_screen_whole() {
        let lines = |text: &str| text.lines().map(String::from).collect::<Vec<_>>();
        let before = lines("heading \"A\"\ntextbox \"Name\" [ref=e1]\ntext \"Required\"");
        let after = lines("heading \"A\"\ntextbox \"Name\" [ref=e1]: Ян");
        assert_eq!(changes(&before, &after).unwrap(), "- text \"Required\"\n+ textbox \"Name\" [ref=e1]: Ян");
        assert_eq!(changes(&before, &before).unwrap(), "");
        assert_eq!(changes(&before, &lines("a\nb\nc\nd\ne\nf")), None);
    }
}
