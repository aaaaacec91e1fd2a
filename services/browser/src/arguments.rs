//! The arguments of the `browser` tool, as the model sees and writes them.

use schemars::JsonSchema;
use serde::Deserialize;
use service::ToolError;

use crate::page::{Point, is_web};

const MAX_TEXT_BYTES: usize = 1 << 20;

/// A real browser. Actions return the page or its changes; act by ref, else by text, else by x and y on a screenshot. login fills a KeePassXC entry (text picks one),
/// save_login stores and fills a new password (text: user name); never ask for or type passwords. Set confirm on a
/// click or press that submits, pays or deletes.
#[derive(Debug, Deserialize, JsonSchema)]
pub(crate) struct Call {
    pub(crate) action: Action,
    #[serde(alias = "targetUrl")]
    pub(crate) url: Option<String>,
    #[serde(rename = "ref")]
    pub(crate) reference: Option<String>,
    /// To type, wait for or aim at
    pub(crate) text: Option<String>,
    pub(crate) x: Option<f64>,
    pub(crate) y: Option<f64>,
    pub(crate) values: Option<Vec<String>>,
    pub(crate) key: Option<String>,
    #[schemars(extend("x-file" = true))]
    pub(crate) path: Option<String>,
    /// 0 opens a new one
    pub(crate) tab: Option<u32>,
    /// Of a long snapshot
    pub(crate) page: Option<usize>,
    /// Show the owner a screenshot and wait for a yes
    pub(crate) confirm: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Navigate,
    Snapshot,
    Click,
    Hover,
    Type,
    Select,
    Press,
    Upload,
    Wait,
    Screenshot,
    Tabs,
    Close,
    Login,
    SaveLogin,
}

impl Action {
    fn arguments(self) -> &'static [&'static str] {
        match self {
            Self::Navigate => &["url", "tab"],
            Self::Snapshot => &["page", "tab"],
            Self::Click => &["ref", "text", "x", "y", "confirm", "tab"],
            Self::Hover => &["ref", "text", "x", "y", "tab"],
            Self::Type => &["ref", "text", "confirm", "tab"],
            Self::Select => &["ref", "values", "text", "confirm", "tab"],
            Self::Press => &["key", "ref", "text", "confirm", "tab"],
            Self::Upload => &["ref", "path", "confirm", "tab"],
            Self::Wait => &["text", "tab"],
            Self::Screenshot => &["ref", "tab"],
            Self::Tabs | Self::Close => &["tab"],
            Self::Login | Self::SaveLogin => &["text", "ref", "tab"],
        }
    }
}

impl Call {
    /// What can be refused without starting a browser.
    pub(crate) fn check(&self) -> Result<(), ToolError> {
        self.check_all_are_used()?;
        let reference = ("ref", self.reference()?.is_some());
        let text = ("text", self.text.is_some());
        let needed = match self.action {
            Action::Navigate => return self.address().map(drop),
            Action::Click | Action::Hover => return self.check_aim(),
            Action::Type => vec![reference, text],
            Action::Select => vec![reference, ("values", !self.choices().is_empty())],
            Action::Press => vec![("key", self.key.is_some())],
            Action::Upload => vec![reference, ("path", self.path.is_some())],
            _ => vec![],
        };
        if let Some((name, _)) = needed.iter().find(|(_, given)| !given) {
            return Err(ToolError(format!("This action needs `{name}`.")));
        }
        if self.text.as_ref().is_some_and(|text| text.len() > MAX_TEXT_BYTES) {
            return Err(ToolError::new("The text is longer than 1 MiB. Upload it as a file."));
        }
        Ok(())
    }

    fn check_aim(&self) -> Result<(), ToolError> {
        let named = self.reference()?.is_some() || self.words().is_some();
        match (named, self.point()) {
            _ if self.x.is_some() != self.y.is_some() && !named => {
                Err(ToolError::new("A point needs both `x` and `y`."))
            }
            (false, None) => Err(ToolError::new("This action needs `ref`, or else `text`, or else `x` and `y`.")),
            (true, Some(_)) => Err(ToolError::new("Give either a point, or `ref` or `text`. Nothing was done.")),
            _ => Ok(()),
        }
    }

    /// The corner says nothing: some models fill in every argument.
    pub(crate) fn point(&self) -> Option<Point> {
        let point = Point { x: self.x.unwrap_or_default(), y: self.y.unwrap_or_default() };
        (point.x != 0.0 || point.y != 0.0).then_some(point)
    }

    /// A blank, a `false` or a first page says nothing: some models fill in every argument.
    fn check_all_are_used(&self) -> Result<(), ToolError> {
        let has = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.trim().is_empty());
        let given = [
            ("url", has(&self.url)),
            ("ref", has(&self.reference)),
            ("text", has(&self.text)),
            ("x", self.x.is_some_and(|x| x != 0.0)),
            ("y", self.y.is_some_and(|y| y != 0.0)),
            ("values", self.values.iter().flatten().any(|value| !value.is_empty())),
            ("key", has(&self.key)),
            ("path", has(&self.path)),
            ("page", self.page > Some(1)),
            ("confirm", self.confirm == Some(true)),
        ];
        let taken = self.action.arguments();
        if let Some((name, _)) = given.iter().find(|(name, is_given)| *is_given && !taken.contains(name)) {
            let taken = taken.join(", ");
            return Err(ToolError(format!(
                "This action has no use for `{name}`, so nothing was done. It takes: {taken}."
            )));
        }
        if self.action == Action::Select && self.words().is_some_and(|text| self.choices() != [text]) {
            return Err(ToolError::new("Give the choices in `values`, and no `text`."));
        }
        Ok(())
    }

    /// `text`, unless it is blank: some models fill in every argument.
    pub(crate) fn words(&self) -> Option<&str> {
        self.text.as_deref().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn choices(&self) -> Vec<String> {
        let values = self.values.clone().filter(|values| !values.is_empty());
        values.unwrap_or_else(|| self.words().map(String::from).into_iter().collect())
    }

    pub(crate) fn reference(&self) -> Result<Option<u32>, ToolError> {
        let Some(given) = self.reference.as_deref().filter(|given| !given.trim().is_empty()) else { return Ok(None) };
        let bare = given.trim_matches([' ', '[', ']', '@']).to_lowercase();
        let number = bare.trim_start_matches("ref=").trim_start_matches('e').parse();
        number.map(Some).map_err(|_| ToolError::new("A ref looks like e3. Take it from a snapshot."))
    }

    pub(crate) fn address(&self) -> Result<url::Url, ToolError> {
        let given = self.url.as_deref().map(str::trim).ok_or_else(|| ToolError::new("This action needs `url`."))?;
        // `example.org:8443` would otherwise read as a scheme.
        let has_scheme = |(scheme, rest): (&str, &str)| {
            !scheme.contains(['/', '.', '[']) && !rest.starts_with(|c: char| c.is_ascii_digit())
        };
        let whole =
            if given.split_once(':').is_some_and(has_scheme) { given.into() } else { format!("https://{given}") };
        let web = url::Url::parse(&whole).ok().filter(|url| is_web(url.as_str()) && !given.starts_with('/'));
        web.ok_or_else(|| ToolError::new("Only http and https addresses can be opened."))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use service::Arguments;

    use super::*;

    #[test]
    fn only_web_addresses_are_opened() {
        let address = |url: &str| Call::parse(&json!({"action": "navigate", "url": url})).unwrap().address();
        assert_eq!(address(" example.org:8443/a ").unwrap().as_str(), "https://example.org:8443/a");
        assert_eq!(address("HTTP://пример.рф").unwrap().as_str(), "http://xn--e1afmkfd.xn--p1ai/");
        let inner = ["file:///a", "FILE:/a", "/a", "chrome://version", "view-source:http://a.org", "javascript:a", ""];
        for url in inner.into_iter().chain(["data:text/html,a", "about:version", "fi\nle:///a", "devtools://a"]) {
            assert!(address(url).is_err(), "{url}");
        }
    }

    #[test]
    fn an_argument_that_the_action_does_not_use_is_refused_unless_it_says_nothing() {
        let check = |arguments| Call::parse(&arguments).and_then(|call| call.check());
        for (arguments, named) in [
            (json!({"action": "login", "confirm": true}), "`confirm`"),
            (json!({"action": "snapshot", "url": "https://a.org"}), "`url`"),
            (json!({"action": "type", "ref": "e1", "text": "a", "key": "Enter"}), "`key`"),
            (json!({"action": "type", "ref": "e1", "text": "a", "submit": true}), "press"),
            (json!({"action": "select", "ref": "e1", "text": "a", "values": ["b"]}), "no `text`"),
            (json!({"action": "type", "ref": "e1", "text": "a", "x": 4, "y": 4}), "`x`"),
            (json!({"action": "click", "ref": "e1", "x": 4, "y": 4}), "either a point"),
            (json!({"action": "click", "x": 4}), "both `x` and `y`"),
            (json!({"action": "hover"}), "needs `ref`"),
            (json!({"action": "close", "targetId": "A1"}), "use `tab`"),
        ] {
            let refusal = check(arguments).unwrap_err().0;
            assert!(refusal.contains(named), "{refusal}");
        }
        let filled = json!({"action": "click", "ref": "e1", "url": "", "text": " ", "values": [], "key": null,
            "tab": 0, "page": 1, "x": 0, "y": 0, "confirm": false, "profile": null});
        assert_eq!(check(filled), Ok(()));
    }

    #[test]
    fn a_missing_argument_is_named_and_a_ref_is_read_as_models_write_it() {
        let call = |arguments| Call::parse(&arguments).unwrap();
        assert_eq!(call(json!({"action": "type", "ref": "e1"})).check().unwrap_err().0, "This action needs `text`.");
        for given in ["e12", "12", "[ref=e12]", " E12"] {
            assert_eq!(call(json!({"action": "click", "ref": given})).reference(), Ok(Some(12)));
        }
        assert!(call(json!({"action": "click", "ref": "#send"})).check().is_err());
    }
}
