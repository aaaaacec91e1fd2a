//! Keyboard, lists and files, as events that a page cannot tell from a person's.

use std::{path::Path, time::Duration};

use chromiumoxide::{
    Command,
    cdp::browser_protocol::{
        dom::{BackendNodeId, SetFileInputFilesParams},
        input::{
            DispatchKeyEventParams,
            DispatchKeyEventType::{self, KeyDown, KeyUp},
            InsertTextParams,
        },
    },
    keys::{KeyDefinition, USKEYBOARD_LAYOUT},
};
use serde_json::json;
use service::ToolError;

use super::{LOOKS_CHOSEN, Page};
use crate::{
    cdp,
    outline::{Line, Node},
};

/// Input masks and suggestions listen for keys. A longer text goes in at once, like a paste.
const MAX_KEYED_CHARS: usize = 64;
const CHOOSER_TIMEOUT: Duration = Duration::from_secs(10);
const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;

#[derive(Debug, PartialEq)]
struct Key {
    name: String,
    modifiers: u8,
}

impl Key {
    /// `Enter`, `ж` or `Control+a`, in any case.
    fn parse(chord: &str) -> Result<Self, ToolError> {
        let unknown = || ToolError::new("Unknown key. Give one such as Enter, Tab, Escape, ArrowDown or Control+a.");
        let mut rest = if chord == " " { chord } else { chord.trim() };
        let mut modifiers = 0;
        while let Some((modifier, key)) = rest.split_once('+').filter(|(_, key)| !key.is_empty()) {
            modifiers |= match modifier.trim().to_lowercase().as_str() {
                "alt" => ALT,
                "control" | "ctrl" => CONTROL,
                "meta" | "cmd" => META,
                "shift" => SHIFT,
                _ => return Err(unknown()),
            };
            rest = key.trim();
        }
        let name = match rest.to_lowercase().as_str() {
            _ if rest.chars().count() == 1 => rest,
            "space" => " ",
            "esc" => "Escape",
            "return" => "Enter",
            _ => USKEYBOARD_LAYOUT.iter().find(|key| key.key.eq_ignore_ascii_case(rest)).ok_or_else(unknown)?.key,
        };
        Ok(Self { name: name.into(), modifiers })
    }

    fn uses_clipboard(&self) -> bool {
        let name = self.name.to_lowercase();
        (self.modifiers & (CONTROL | META) != 0 && ["c", "x", "v", "insert"].contains(&name.as_str()))
            || (self.modifiers & SHIFT != 0 && ["insert", "delete"].contains(&name.as_str()))
    }

    fn event(&self, kind: DispatchKeyEventType) -> DispatchKeyEventParams {
        let on_main_keyboard = |key: &&KeyDefinition| key.key == self.name && !key.code.starts_with("Numpad");
        let (code, number) = USKEYBOARD_LAYOUT.iter().find(on_main_keyboard).map_or(("", 0), |k| (k.code, k.key_code));
        let typed = match self.name.as_str() {
            _ if kind == KeyUp || self.modifiers & !SHIFT != 0 => "",
            "Enter" => "\r",
            name if name.chars().count() == 1 => name,
            _ => "",
        };
        DispatchKeyEventParams {
            key: Some(self.name.clone()),
            code: Some(code.into()),
            windows_virtual_key_code: Some(number),
            text: Some(typed.into()),
            modifiers: Some(self.modifiers.into()),
            ..DispatchKeyEventParams::new(kind)
        }
    }
}

impl Page<'_> {
    /// An event that closes its own tab or frame is never acknowledged, and has still been delivered.
    pub(super) async fn dispatch(&self, session: &str, event: impl Command) -> Result<(), cdp::Error> {
        let gone = || !self.is_open() || (session != self.session && !self.has_frame(session));
        match self.cdp.call(session, event).await {
            Err(cdp::Error::Refused(_)) if gone() => Ok(()),
            result => result.map(drop),
        }
    }

    fn has_frame(&self, session: &str) -> bool {
        self.with_tab(|tab| tab.remote_frames.values().any(|frame| frame == session))
    }

    /// Replaces the field's content.
    pub(crate) async fn type_text(&self, node: &Node, text: &str) -> Result<(), ToolError> {
        if self.run(node, "edit", json!([text])).await? == false {
            return Ok(());
        }
        if text.is_empty() {
            self.strike(&Key { name: "Delete".into(), modifiers: 0 }).await?;
        } else if text.chars().count() > MAX_KEYED_CHARS || text.contains(char::is_control) {
            // A line break must not act as Enter.
            self.call(InsertTextParams::new(text)).await?;
        } else {
            for character in text.chars() {
                self.strike(&Key { name: character.into(), modifiers: 0 }).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn press(&self, node: Option<&Node>, chord: &str) -> Result<(), ToolError> {
        let key = Key::parse(chord)?;
        if key.uses_clipboard() {
            return Err(ToolError::new("The clipboard is off limits, as it may hold a password. Use type."));
        }
        self.ensure_readable().await?;
        if let Some(node) = node {
            self.run(node, "focus", json!([])).await?;
        }
        Ok(self.strike(&key).await?)
    }

    async fn strike(&self, key: &Key) -> Result<(), cdp::Error> {
        self.dispatch(&self.session, key.event(KeyDown)).await?;
        self.dispatch(&self.session, key.event(KeyUp)).await
    }

    /// A list that the page draws itself is opened, and the line that reads as each value is clicked.
    pub(crate) async fn select(&self, list: &Line, values: &[String]) -> Result<(), ToolError> {
        if self.run(&list.node, "choose", json!([values])).await? == true {
            return Ok(());
        }
        for value in values {
            let wanted = domain::text::shorten(value, usize::MAX).to_lowercase();
            let reads = |line: &&Line| {
                line.node.document == list.node.document && line.node != list.node && line.name.to_lowercase() == wanted
            };
            let before = self.snapshot().await?.lines;
            let open = before.iter().any(|line| line.node == list.node && line.is("expanded"));
            let opens = !open && list.role != "listbox";
            if opens {
                self.click(&list.node).await?;
                self.settle().await;
            }
            let after = self.snapshot().await?.lines;
            let is_new = |line: &&Line| before.iter().all(|old| old.node != line.node);
            let matching = || after.iter().filter(reads);
            let option = matching().find(is_new).or_else(|| matching().find(|line| line.role == "option"));
            let missing =
                || ToolError::new("The list is open, but has no such option. Take a snapshot, and click one.");
            let option = option.ok_or_else(missing)?;
            // Among several choices a second click takes one back. In a list of one, `selected` may be a mere highlight.
            let takes_several = after.iter().any(|line| line.is("multiselectable"));
            if !(option.is("checked") || (takes_several && option.is("selected"))) {
                self.choose(option).await?;
            } else if opens {
                // A list that covers its own button stays open, and the report shows that.
                self.click(&list.node).await.ok();
            }
        }
        Ok(())
    }

    /// Only a click tells whether a look means a choice or a highlight.
    async fn choose(&self, option: &Line) -> Result<(), ToolError> {
        self.click(&option.node).await?;
        if option.is(LOOKS_CHOSEN) {
            self.settle().await;
            let lines = self.snapshot().await?.lines;
            if lines.iter().any(|line| line.node == option.node && !line.is(LOOKS_CHOSEN)) {
                self.click(&option.node).await?;
            }
        }
        Ok(())
    }

    /// `node` is a file input, or whatever opens the file dialog for a hidden one.
    pub(crate) async fn upload(&self, node: &Node, file: &Path) -> Result<(), ToolError> {
        let (mut session, mut input) = (node.document.session.clone(), Some(BackendNodeId::new(node.id)));
        if self.run(node, "takesFiles", json!([])).await? != true {
            self.with_tab(|tab| tab.chooser = None);
            self.click(node).await?;
            let opened = self.tabs.until(|state| state.tabs.get(&self.number)?.chooser.clone());
            let opened = tokio::time::timeout(CHOOSER_TIMEOUT, opened).await;
            (session, input) = opened.map_err(|_| ToolError::new("It was clicked, but it asked for no file."))?;
        }
        let files = SetFileInputFilesParams::new(vec![file.display().to_string()]);
        self.cdp.call(&session, SetFileInputFilesParams { backend_node_id: input, ..files }).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_as_people_write_them() {
        let parsed = |chord| Key::parse(chord).map(|key| (key.name, key.modifiers)).unwrap();
        assert_eq!(parsed(" enter "), ("Enter".into(), 0));
        assert_eq!(parsed("ctrl + Shift+arrowleft"), ("ArrowLeft".into(), CONTROL | SHIFT));
        assert_eq!([parsed("+"), parsed("Alt++")], [("+".into(), 0), ("+".into(), ALT)]);
        assert_eq!(Key::parse("Ж").unwrap().event(KeyDown).text.unwrap(), "Ж");
        assert_eq!(Key::parse("Enter").unwrap().event(KeyDown).windows_virtual_key_code, Some(13));
        assert!(["", "Hyper+a", "Ввод"].iter().all(|chord| Key::parse(chord).is_err()));
        assert!(["Control+C", "shift+insert"].iter().all(|chord| Key::parse(chord).unwrap().uses_clipboard()));
    }
}
