//! Small pieces that several pages have.

use domain::origin::Origin;
use maud::{Markup, Render, html};

use super::View;

/// A path on a grid of 24.
#[derive(Clone, Copy)]
pub(super) struct Icon(&'static str);

impl Icon {
    pub(super) const CHAT: Self =
        Self("M6 5h12a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7l-4 4v-4H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2z");
    pub(super) const PULSE: Self = Self("M3 12h4l3-7 4 14 3-7h4");
    pub(super) const STEPS: Self = Self("M4 6h7M8 12h9M13 18h7M4 4v16");
    pub(super) const SHIELD: Self = Self("M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4");
    pub(super) const NOTE: Self = Self("M7 4h10a1 1 0 0 1 1 1v15l-6-4-6 4V5a1 1 0 0 1 1-1z");
    pub(super) const CLOCK: Self = Self("M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2");
    pub(super) const BARS: Self = Self("M6 19v-6M12 19V5M18 19v-9");
    pub(super) const SLIDERS: Self = Self("M4 8h16M4 16h16M9 5v6M15 13v6");
    pub(super) const CLIP: Self = Self("M17 8v7a5 5 0 0 1-10 0V7a3.3 3.3 0 0 1 6.6 0v8a1.6 1.6 0 0 1-3.2 0V8");
    pub(super) const UP: Self = Self("M12 19V5M6 11l6-6 6 6");
    pub(super) const STOP: Self = Self("M7 7h10v10H7z");
    pub(super) const PLUS: Self = Self("M12 5v14M5 12h14");
    pub(super) const FIND: Self = Self("M11 5a6 6 0 1 0 0 12 6 6 0 0 0 0-12zM15.5 15.5L20 20");
    pub(super) const FILE: Self = Self("M7 3h7l4 4v13a1 1 0 0 1-1 1H7a1 1 0 0 1-1-1V4a1 1 0 0 1 1-1zM13 3v5h5");
}

impl Render for Icon {
    fn render(&self) -> Markup {
        html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(self.0) {} } }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tone {
    Good,
    Warning,
    Bad,
    Plain,
}

impl Render for Tone {
    fn render_to(&self, page: &mut String) {
        *page += match self {
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Plain => "plain",
        };
    }
}

pub(super) fn badge(tone: Tone, words: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (words) } }
}

pub(super) fn heading(title: &str, tools: Markup) -> Markup {
    html! { div.heading { h1 { (title) } div.tools { (tools) } } }
}

pub(super) fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

pub(super) fn tile(label: &str, value: &str, remark: &str) -> Markup {
    html! { div.tile { span { (label) } strong { (value) } small { (remark) } } }
}

/// What there is none of, and what to do next.
pub(super) fn empty(what: &str, next: &str) -> Markup {
    html! { div.empty { strong { (what) } p { (with_code(next)) } } }
}

/// What stands between backticks is code, and all the rest is text.
pub(super) fn with_code(text: &str) -> Markup {
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A bar from `start` over `length`, both as shares of the whole. The policy allows no inline style, so it is drawn.
pub(super) fn bar(kind: impl Render, start: f64, length: f64) -> Markup {
    let length = (100.0 * length).clamp(0.6, 100.0);
    let start = (100.0 * start).clamp(0.0, 100.0 - length);
    html! { svg.bar aria-hidden="true" { rect class=(kind) x=(format!("{start:.1}%")) width=(format!("{length:.1}%")) height="100%" rx="3" {} } }
}

/// A choice that applies at once. With one option there is nothing to show.
pub(super) fn choice(label: &str, name: &str, options: &[(&str, &str)], chosen: &str) -> Markup {
    html! {
        @if options.len() > 1 {
            select name=(name) aria-label=(label) data-applies {
                @for (value, words) in options { option value=(value) selected[*value == chosen] { (words) } }
            }
        }
    }
}

pub(super) fn named(names: &[String]) -> Vec<(&str, &str)> {
    names.iter().map(|name| (name.as_str(), name.as_str())).collect()
}

impl View {
    pub(super) fn origin(&self, origin: &Origin) -> Markup {
        let words = || say!(self, "outside-text", origin = origin.words().in_language(self.words.language()));
        html! { @if !origin.is_empty() { (badge(Tone::Warning, &words())) } }
    }

    pub(super) fn outcome(&self, outcome: &str) -> Markup {
        let tone = match outcome {
            "answered" => Tone::Good,
            "running" | "stopped" => Tone::Plain,
            _ => Tone::Bad,
        };
        badge(tone, &say!(self, "outcome", outcome = outcome))
    }

    pub(super) fn place(&self, chat: &domain::Address) -> String {
        match chat {
            chat if chat.is_console() => say!(self, "place-console"),
            chat if chat.is_web() => "API".into(),
            chat if chat.is_terminal() => say!(self, "place-terminal"),
            chat => chat.channel.clone(),
        }
    }
}
