//! What surrounds every page: its head, the sections, and the preferences.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::{THEME_COOKIE, View, parts::Icon};
use crate::{gate, words::CATALOGS};

pub(super) const THEMES: [&str; 3] = ["auto", "light", "dark"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Chat,
    Overview,
    Why,
    Can,
    Memory,
    Jobs,
    Spending,
}

const SECTIONS: [(Section, &str, Icon); 7] = [
    (Section::Chat, "/", Icon::CHAT),
    (Section::Overview, "/overview", Icon::PULSE),
    (Section::Why, "/why", Icon::STEPS),
    (Section::Can, "/can", Icon::SHIELD),
    (Section::Memory, "/memory", Icon::NOTE),
    (Section::Jobs, "/jobs", Icon::CLOCK),
    (Section::Spending, "/spending", Icon::BARS),
];

impl Section {
    pub(super) fn name(self, view: &View) -> String {
        match self {
            Self::Chat => say!(view, "section-chat"),
            Self::Overview => say!(view, "section-overview"),
            Self::Why => say!(view, "section-why"),
            Self::Can => say!(view, "section-can"),
            Self::Memory => say!(view, "section-memory"),
            Self::Jobs => say!(view, "section-jobs"),
            Self::Spending => say!(view, "section-spending"),
        }
    }
}

impl View {
    fn theme(&self) -> &str {
        gate::cookie(&self.headers, THEME_COOKIE).filter(|theme| THEMES.contains(theme)).unwrap_or(THEMES[0])
    }

    pub(super) fn document(&self, title: &str, body: Markup) -> Response {
        let start = self.app.service.pulse.health().started_at.timestamp();
        let page = html! {
            (DOCTYPE)
            html lang=(self.words.code()) data-theme=(self.theme()) {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content";
                    title { (title) " · llmagent" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href={ "/assets/console.css?" (start) };
                    script type="module" src={ "/assets/console.js?" (start) } {}
                }
                body { (body) }
            }
        };
        Html(page.0).into_response()
    }

    pub(super) fn frame(&self, current: Section, content: Markup) -> Response {
        let body = html! {
            a.skip href="#main" { (say!(self, "frame-skip")) }
            header.side {
                a.brand href="/" { img src="/assets/icon.svg" alt="" width="26" height="26"; "llmagent" }
                nav aria-label=(say!(self, "frame-sections")) {
                    @for (section, path, icon) in SECTIONS {
                        a href=(path) aria-current=[(section == current).then_some("page")] { (icon) span { (section.name(self)) } }
                    }
                }
                (self.preferences())
            }
            main #main tabindex="-1" { (content) }
            p #toast role="alert" hidden data-offline=(say!(self, "frame-offline")) {}
        };
        self.document(&current.name(self), body)
    }

    fn preferences(&self) -> Markup {
        html! {
            details.preferences {
                summary { (Icon::SLIDERS) span { (say!(self, "frame-preferences")) } }
                form method="post" action="/prefer" data-plain {
                    div.switch role="group" aria-label=(say!(self, "frame-language")) {
                        @for (code, name, _) in CATALOGS {
                            button name="language" value=(code) lang=(code) aria-pressed=(code == self.words.code()) { (name) }
                        }
                    }
                    div.switch role="group" aria-label=(say!(self, "frame-theme")) {
                        @for theme in THEMES {
                            button name="theme" value=(theme) aria-pressed=(theme == self.theme()) {
                                (say!(self, "frame-theme-name", theme = theme))
                            }
                        }
                    }
                    button formaction="/signout" { (say!(self, "frame-sign-out")) }
                }
            }
        }
    }
}
