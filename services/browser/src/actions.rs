//! One call of the tool: finds its tab, does the action, and has the outcome reported.

use std::time::{Duration, Instant};

use domain::text::outside;
use serde_json::json;
use service::{ToolError, ToolOutput};

use crate::{
    aim::Aim,
    arguments::Action,
    outline::Line,
    page::{Gesture, Page, stale},
    report::Extent,
    visit::Visit,
};

const WAIT_FOR_TEXT: Duration = Duration::from_secs(30);
const WAIT_STEP: Duration = Duration::from_millis(700);
const PLAIN_WAIT: Duration = Duration::from_secs(2);

impl Visit<'_> {
    pub(crate) async fn make(mut self) -> Result<ToolOutput, ToolError> {
        let tabs = self.browser.tabs.clone();
        let desk = self.desk.clone();
        if let Some((number, words)) = tabs.read(|state| state.dialog(&desk))
            && let Some(output) = self.meet_dialog(number, &words).await?
        {
            return Ok(output);
        }
        // A dialog stops the page, and with it whatever command made it open.
        let outcome = tokio::select! {
            (number, words) = tabs.until(|state| state.dialog(&desk)) => Ok(ToolOutput::text(self.dialog(number, &words))),
            outcome = self.act() => outcome,
        };
        Ok(self.with_news(outcome.unwrap_or_else(Into::into)).await)
    }

    fn dialog(&self, number: u32, words: &str) -> String {
        let words = outside("dialog", &self.profiles.secrets.brief(words, 2000));
        format!(
            "Tab {number} waits on a dialog. Press Enter to accept it (with text for a prompt), or Escape.\n{words}"
        )
    }

    /// Returns nothing once the dialog is out of the way.
    async fn meet_dialog(&mut self, number: u32, words: &str) -> Result<Option<ToolOutput>, ToolError> {
        let page = self.page(number)?;
        let accept = match (self.arguments.action, self.arguments.key.as_deref().map(|key| key.trim().to_lowercase())) {
            (Action::Press, Some(key)) if key == "enter" => true,
            (Action::Press, Some(key)) if key.starts_with("esc") => false,
            (Action::Close | Action::Navigate, _) => {
                return Ok(page.answer_dialog(false, None).await.map(|()| None)?);
            }
            _ => return Ok(Some(ToolOutput::failure(self.dialog(number, words)))),
        };
        if let Some(first) = self.clear_answer(&page).await? {
            return Ok(Some(first));
        }
        if self.arguments.confirm == Some(true)
            && let Some(question) = self.confirm_dialog(&page, words).await?
        {
            return Ok(Some(question));
        }
        page.answer_dialog(accept, self.arguments.text.as_deref()).await?;
        let tabs = self.browser.tabs.clone();
        let desk = self.desk.clone();
        let output = tokio::select! {
            (number, words) = tabs.until(|state| state.dialog(&desk)) => ToolOutput::text(self.dialog(number, &words)),
            report = self.report(if accept { "Accepted." } else { "Dismissed." }, Extent::Changes) => report,
        };
        Ok(Some(self.with_news(output).await))
    }

    /// The tab that holds the ref, else the one named, else the one last used.
    fn chosen_tab(&self) -> Result<Option<u32>, ToolError> {
        let reference = self.arguments.reference()?;
        self.browser.tabs.read(|state| {
            let mut own = state.on_desk(&self.desk);
            let chosen = match (reference, self.arguments.tab.filter(|&number| number > 0)) {
                _ if state.current(&self.desk).is_none() => return Ok(None),
                (Some(reference), named) => match own.find(|(_, tab)| tab.memory.refs.contains_key(&reference)) {
                    Some((number, _)) if named.is_some_and(|named| named != number) => Err(ToolError(format!(
                        "That ref is in tab {number}, so nothing was done. Correct `ref` or `tab`."
                    ))),
                    found => found.ok_or_else(stale),
                },
                (None, Some(named)) => own
                    .find(|(number, _)| *number == named)
                    .ok_or_else(|| ToolError(format!("There is no tab {named}."))),
                (None, None) => return Ok(state.current(&self.desk)),
            };
            chosen.map(|(number, _)| Some(number))
        })
    }

    async fn act(&mut self) -> Result<ToolOutput, ToolError> {
        let arguments = self.arguments;
        match arguments.action {
            Action::Navigate => return self.navigate().await,
            Action::Tabs => return self.list_tabs().await,
            Action::Login | Action::SaveLogin => self.ensure_logins_allowed()?,
            Action::Press if arguments.words().is_some() => {
                return Err(ToolError::new("No prompt is open to take `text`, so nothing was pressed. Use type."));
            }
            _ => {}
        }
        let no_tab =
            "No page is open (the browser may have been idle or restarted), so nothing was done. Navigate first.";
        let page = self.page(self.chosen_tab()?.ok_or_else(|| ToolError::new(no_tab))?)?;
        page.make_current();
        if arguments.action != Action::Close {
            self.recall_passwords(&page).await;
        }
        let aim = self.aim(&page).await?;
        let line = aim.line();
        let node = line.map(|line| &line.node);
        if let Some(first) = self.clear_input(&page, &aim).await? {
            return Ok(first);
        }
        if self.needs_approval(&aim)
            && let Some(question) = self.confirm_action(&page, &aim).await?
        {
            return Ok(question);
        }
        // Reaching an element, or a key, may scroll a pane, which the window's own position does not show.
        if line.is_some() || arguments.action == Action::Press {
            page.with_tab(|tab| tab.memory.view = None);
        }
        let done = match (arguments.action, line) {
            (Action::Click, _) => aim.reach(&page, Gesture::Click).await.map(|()| "Clicked."),
            (Action::Hover, _) => aim.reach(&page, Gesture::Hover).await.map(|()| "The mouse is on it."),
            (Action::Type, Some(line)) => {
                page.type_text(&line.node, arguments.text.as_deref().unwrap_or_default()).await.map(|()| "Typed.")
            }
            (Action::Select, Some(line)) => page.select(line, &arguments.choices()).await.map(|()| "Selected."),
            (Action::Upload, Some(line)) => self.upload(&page, line).await.map(|()| "Attached."),
            (Action::Press, _) => {
                page.press(node, arguments.key.as_deref().unwrap_or_default()).await.map(|()| "Pressed.")
            }
            (Action::Wait, _) => self.wait(&page).await,
            (Action::Login, _) => return self.login(&page, line).await,
            (Action::SaveLogin, _) => {
                return self.save_login(&page, line).await.inspect(|_| page.with_tab(|tab| tab.entered.begin()));
            }
            (Action::Screenshot, _) => return self.screenshot(&page, line).await,
            (Action::Close, _) => {
                self.browser.tabs.change(|state| state.close(page.number));
                return Ok(ToolOutput::text(format!("Closed tab {}.", page.number)));
            }
            _ => return Ok(self.report("", Extent::Page(arguments.page.unwrap_or(1).max(1))).await),
        };
        let done = done?;
        page.with_tab(|tab| tab.entered.acted(arguments, line));
        Ok(self.report(done, Extent::Changes).await)
    }

    fn needs_approval(&self, aim: &Aim) -> bool {
        let acts = matches!(self.arguments.action, Action::Click | Action::Press | Action::Select | Action::Upload);
        let changes = acts || self.arguments.action == Action::Type;
        (changes && self.arguments.confirm == Some(true)) || (acts && aim.may_be_captcha())
    }

    async fn navigate(&mut self) -> Result<ToolOutput, ToolError> {
        let url = self.arguments.address()?;
        let guard = self.profiles.guard.borrow().clone();
        // The proxy would refuse it too, but for https a browser cannot tell why.
        guard.route(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default()).await?;
        let number = match self.chosen_tab()?.filter(|_| self.arguments.tab != Some(0)) {
            Some(number) => number,
            None => self.browser.open_tab(&self.desk).await?,
        };
        let page = self.page(number)?;
        page.make_current();
        page.with_tab(|tab| tab.entered.leave_for(&url));
        match page.navigate(url.as_str()).await? {
            Some(error) if error.contains("_CERT") => {
                Err(ToolError(format!("The site's certificate is not trusted ({error}), so it was not opened.")))
            }
            Some(error) if error != "net::ERR_HTTP_RESPONSE_CODE_FAILURE" => {
                Err(ToolError(format!("The page could not be loaded ({error}).")))
            }
            _ => Ok(self.report("", Extent::Page(1)).await),
        }
    }

    async fn list_tabs(&self) -> Result<ToolOutput, ToolError> {
        if let Some(number) = self.chosen_tab()? {
            self.page(number)?.make_current();
        }
        let (numbers, current) = self.browser.tabs.read(|state| {
            (state.on_desk(&self.desk).map(|(number, _)| number).collect::<Vec<_>>(), state.current(&self.desk))
        });
        let mut lines = Vec::new();
        for number in numbers {
            let (title, url) = self.page(number)?.whereabouts().await?;
            lines.push(format!("{number}{}: {title} {url}", if current == Some(number) { " (current)" } else { "" }));
        }
        Ok(ToolOutput::text(if lines.is_empty() {
            "No tab is open.".into()
        } else {
            outside("tabs", &lines.join("\n"))
        }))
    }

    async fn wait(&self, page: &Page<'_>) -> Result<&'static str, ToolError> {
        let Some(wanted) = self.arguments.words().map(|text| domain::text::shorten(text, usize::MAX).to_lowercase())
        else {
            tokio::time::sleep(PLAIN_WAIT).await;
            return Ok("Waited.");
        };
        let began = Instant::now();
        while began.elapsed() < WAIT_FOR_TEXT {
            // A page cannot be read while it navigates.
            let lines = page.snapshot().await.map(|snapshot| snapshot.rendered()).unwrap_or_default();
            if lines.iter().any(|line| line.to_lowercase().contains(&wanted)) {
                return Ok("The text is there.");
            }
            tokio::time::sleep(WAIT_STEP).await;
        }
        Ok("The text did not appear within 30 seconds.")
    }

    async fn upload(&self, page: &Page<'_>, line: &Line) -> Result<(), ToolError> {
        let file =
            self.call.files.first().ok_or_else(|| ToolError::new("Give the path of a file in the workspace."))?;
        // Chromium reads the file only when the form is sent, so it stays until the browser stops.
        let folder = self.browser.files.path().join(bus::join::random_id());
        let path = folder.join(std::path::Path::new(&file.name).file_name().unwrap_or("file".as_ref()));
        tokio::fs::create_dir(&folder).await?;
        tokio::fs::write(&path, self.profiles.service.bus.get_file(file).await?).await?;
        page.upload(&line.node, &path).await
    }

    async fn screenshot(&self, page: &Page<'_>, line: Option<&Line>) -> Result<ToolOutput, ToolError> {
        if let Some(line) = line {
            page.run(&line.node, "reveal", json!([])).await?;
        }
        let (picture, view) = page.view().await?;
        page.with_tab(|tab| tab.memory.view = Some(view));
        let said = format!("A screenshot of tab {}, {}x{} pixels.", page.number, view.width, view.height);
        Ok(ToolOutput { files: vec![self.put_picture(&picture).await?], ..ToolOutput::text(said) })
    }
}
