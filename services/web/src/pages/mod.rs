//! The pages. Each is whole without its script, which only keeps it current.

pub(crate) mod approvals;
pub(crate) mod can;
pub(crate) mod chat;
mod conversation;
mod figures;
mod frame;
pub(crate) mod jobs;
pub(crate) mod live;
pub(crate) mod memory;
pub(crate) mod overview;
mod parts;
pub(crate) mod send;
pub(crate) mod sessions;
pub(crate) mod signin;
pub(crate) mod spending;
mod timeline;
pub(crate) mod turns;
pub(crate) mod why;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Form,
    extract::FromRequestParts,
    http::{HeaderMap, StatusCode, Uri, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use bus::slices::Web;
use domain::Zone;
use frame::{Section, THEMES};
use maud::{Markup, html};
pub(crate) use overview::Doctor;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::{
    app::App,
    gate,
    words::{CATALOGS, Words},
};

const LANGUAGE_COOKIE: &str = "llmagent-language";
const THEME_COOKIE: &str = "llmagent-theme";

/// Who looks at a page, and how they like it.
pub(crate) struct View {
    app: Arc<App>,
    config: Arc<Web>,
    words: Words,
    zone: Zone,
    headers: HeaderMap,
}

impl FromRequestParts<Arc<App>> for View {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, app: &Arc<App>) -> Result<Self, Infallible> {
        let (config, headers) = (app.config(), request.headers.clone());
        let chosen = gate::cookie(&headers, LANGUAGE_COOKIE);
        let words = Words::choose(chosen, config.language, gate::text(&headers, "accept-language"));
        Ok(Self { app: app.clone(), zone: config.timezone.parse().unwrap_or_default(), config, words, headers })
    }
}

impl View {
    fn has_service(&self, name: &str) -> bool {
        self.config.services.iter().any(|own| own == name)
    }

    /// A page, or why it cannot be shown.
    fn show(&self, section: Section, content: Result<Markup, bus::Error>) -> Response {
        match content {
            Ok(content) => self.frame(section, content),
            Err(error) => {
                let (status, words) = self.explain(&error);
                let notice =
                    html! { (parts::heading(&section.name(self), html! {})) p.problem role="alert" { (words) } };
                // An open page goes on trying, and fills in once the service is back.
                let is_passing = status == StatusCode::SERVICE_UNAVAILABLE;
                (
                    status,
                    self.frame(
                        section,
                        html! { div #failure data-events=[is_passing.then_some("/events")] { (notice) } },
                    ),
                )
                    .into_response()
            }
        }
    }

    /// After a form: back to its page, or why nothing was done.
    fn done<T>(&self, section: Section, outcome: Result<T, bus::Error>) -> Response {
        match outcome {
            Ok(_) => {
                self.app.service.pulse.worked("took a form");
                self.back().into_response()
            }
            Err(error) => self.show(section, Err(error)),
        }
    }

    fn explain(&self, error: &bus::Error) -> (StatusCode, String) {
        match error {
            bus::Error::Absent(name) => (StatusCode::SERVICE_UNAVAILABLE, say!(self, "error-absent", name = name)),
            bus::Error::TimedOut(name) => (StatusCode::SERVICE_UNAVAILABLE, say!(self, "error-silent", name = name)),
            other => (StatusCode::BAD_REQUEST, say!(self, "error-refused", why = other.to_string())),
        }
    }

    fn back(&self) -> Redirect {
        let referer = gate::text(&self.headers, "referer").parse::<Uri>().ok();
        Redirect::to(local(referer.as_ref().and_then(Uri::path_and_query).map_or("/", |path| path.as_str())))
    }
}

/// A path of this site, or else its first page.
fn local(path: &str) -> &str {
    let is_local = path.starts_with('/') && !path.starts_with("//") && !path.contains('\\');
    if is_local && path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "/" }
}

pub(crate) fn encoded(text: &str) -> String {
    const KEPT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(text, KEPT).to_string()
}

pub(crate) async fn not_found(view: View) -> Response {
    let content = parts::empty(&say!(view, "error-no-page"), &say!(view, "error-no-page-next"));
    (StatusCode::NOT_FOUND, view.frame(Section::Overview, content)).into_response()
}

#[derive(Deserialize)]
pub(crate) struct Preference {
    language: Option<String>,
    theme: Option<String>,
}

pub(crate) async fn prefer(view: View, Form(Preference { language, theme }): Form<Preference>) -> Response {
    let language = language.filter(|code| CATALOGS.iter().any(|(own, ..)| own == code)).map(|it| (LANGUAGE_COOKIE, it));
    let theme = theme.filter(|theme| THEMES.contains(&theme.as_str())).map(|it| (THEME_COOKIE, it));
    let cookie =
        |(name, value)| [(header::SET_COOKIE, format!("{name}={value}; Path=/; Max-Age=31536000; SameSite=Lax"))];
    (language.or(theme).map(cookie), view.back()).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_on_this_site() {
        assert_eq!(local("/why/a1?x=%2F"), "/why/a1?x=%2F");
        for elsewhere in ["//example.org", "/\\example.org", "/\t/example.org", "https://example.org", "", "/a\r\nb"] {
            assert_eq!(local(elsewhere), "/", "{elsewhere:?}");
        }
    }
}
