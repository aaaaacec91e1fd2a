//! `login` and `save_login`: values go from the vault to the fields of the frame's own origin, and nowhere else.

mod form;

use bus::{
    names::VAULT,
    vault::{CreateLogin, FindLogins, Login},
};
use domain::Secret;
use serde_json::json;
use service::{ToolError, ToolOutput};

use self::form::{Field, Form};
use crate::{
    outline::Line,
    page::{Page, is_web},
    report::Extent,
    ticket::Sight,
    visit::Visit,
};

const MAX_FIELDS: usize = 100;
const MAY_BE_FOREIGN: &str = "The entry may be for another site: a parent domain, a name that ends alike, another port \
                              or https. Check the address.";

impl Visit<'_> {
    pub(crate) async fn login(&mut self, page: &Page<'_>, line: Option<&Line>) -> Result<ToolOutput, ToolError> {
        let form = find_form(page, line, false).await?;
        let logins = self.vault(&FindLogins { origin: form.origin.clone() }).await?;
        let typed = form.user.as_ref().map(|field| field.value.as_str());
        let login = choose(&logins, self.arguments.words(), typed, &form.origin)?;
        if !login.exact {
            let summary = format!("{}\nlogin {}\n{MAY_BE_FOREIGN}", form.origin, name(login));
            let sight = Sight { deed: format!("{} {}", form.origin, login.id), lines: Vec::new() };
            if !self.browser.trusted.contains(&sight.deed) && !self.is_approved(&sight)? {
                return Ok(self.ask(summary, sight, Vec::new()));
            }
            self.browser.trusted.insert(sight.deed);
        }
        let mut filled = Vec::new();
        if let Some(field) = form.user.as_ref().filter(|field| field.editable && !login.user.is_empty()) {
            page.run(&field.node, "fill", json!([form.origin, login.user])).await?;
            filled.push("user name");
        }
        if let Some(field) = form.passwords.first() {
            self.entrust(&form.origin, login)?;
            fill(page, field, &login.password).await?;
            filled.push("password");
        }
        if let (Some(code), [first, others @ ..]) = (&login.totp, form.code.as_slice()) {
            page.secrets.learn(code, true)?;
            if others.is_empty() || first.max_length != Some(1) {
                fill(page, first, code).await?;
            } else {
                for (field, digit) in form.code.iter().zip(code.expose().chars()) {
                    fill(page, field, &Secret::new(digit)).await?;
                }
            }
            filled.push("one-time code");
        }
        if filled.is_empty() {
            return Err(ToolError(format!(
                "{} has nothing for these fields. Ask the owner for the code.",
                name(login)
            )));
        }
        let done =
            format!("Filled the {} from {}. Submit; call login again on a next step.", filled.join(", "), name(login));
        Ok(self.report(&done, Extent::Changes).await)
    }

    pub(crate) async fn save_login(&self, page: &Page<'_>, line: Option<&Line>) -> Result<ToolOutput, ToolError> {
        let form = find_form(page, line, true).await?;
        let typed = form.user.as_ref().map(|field| field.value.trim()).filter(|typed| !typed.is_empty());
        let user = self.arguments.words().or(typed).ok_or_else(|| ToolError::new("Give the user name as `text`."))?;
        let max_length = form.new_passwords().filter_map(|field| field.max_length).min();
        let created = self.vault(&CreateLogin { origin: form.origin.clone(), user: user.into(), max_length }).await?;
        let login = &created.login;
        self.entrust(&form.origin, login)?;
        if let Some(field) = form.user.as_ref().filter(|field| field.editable && typed.is_none()) {
            page.run(&field.node, "fill", json!([form.origin, user])).await?;
        }
        for field in form.new_passwords() {
            fill(page, field, &login.password).await?;
        }
        let done = match created.existed {
            true => format!("KeePassXC has {} already, so the account may exist. Filled its password.", name(login)),
            false => format!("Stored a new password in KeePassXC as {}, and filled it.", name(login)),
        };
        Ok(self.report(&done, Extent::Changes).await)
    }

    /// Must succeed before a password goes to a site.
    fn entrust(&self, origin: &str, login: &Login) -> Result<(), ToolError> {
        self.profiles.secrets.learn(&login.password, false)?;
        Ok(self.profiles.sites.add(origin)?)
    }

    async fn vault<R: bus::Request>(&self, request: &R) -> Result<R::Reply, ToolError> {
        self.profiles.service.bus.request(VAULT, request).await.map_err(|error| {
            let why = match error {
                bus::Error::Absent(_) => {
                    "the KeePassXC bridge is not running; ask the owner to start it and to unlock KeePassXC".into()
                }
                error => error.to_string(),
            };
            ToolError(format!("Nothing was filled: {why}. Never ask for a password, least of all the master password."))
        })
    }
}

async fn find_form(page: &Page<'_>, chosen: Option<&Line>, signing_up: bool) -> Result<Form, ToolError> {
    let lines = page.snapshot().await?.lines;
    let mut fields = Vec::new();
    let is_field = |line: &&Line| matches!(line.role.as_str(), "textbox" | "spinbutton" | "combobox") && !line.captcha;
    for line in lines.iter().filter(is_field).take(MAX_FIELDS) {
        // One that has gone meanwhile is no part of the form.
        if let Ok(described) = page.run(&line.node, "describe", json!([])).await {
            let field: Field = serde_json::from_value(described).unwrap_or_default();
            fields.push(Field { node: line.node.clone(), hints: format!("{} {}", field.hints, line.name), ..field });
        }
    }
    let chosen = chosen.map(|line| &line.node);
    let form = Form::pick(&fields, chosen, signing_up);
    let form = form.ok_or_else(|| ToolError::new("No such form is visible. Open it, or give the ref of its field."))?;
    if !is_web(&form.origin) {
        return Err(ToolError::new("That form's frame belongs to no site, so nothing was filled."));
    }
    Ok(form)
}

async fn fill(page: &Page<'_>, field: &Field, value: &Secret) -> Result<(), ToolError> {
    page.with_tab(|tab| tab.memory.filled.insert(field.node.clone()));
    page.run(&field.node, "fill", json!([field.origin, value])).await.map(drop)
}

fn name(login: &Login) -> String {
    format!("\"{}\" ({})", login.title, login.user)
}

/// The entry that `wanted` names by user or title; else the only one; else the one whose user is typed in already.
fn choose<'a>(
    logins: &'a [Login],
    wanted: Option<&str>,
    typed: Option<&str>,
    origin: &str,
) -> Result<&'a Login, ToolError> {
    let is = |text: &str, given: &str| text.to_lowercase() == given.trim().to_lowercase();
    let only = |fits: &dyn Fn(&Login) -> bool| {
        let mut fitting = logins.iter().filter(|login| fits(login));
        fitting.next().filter(|_| fitting.next().is_none())
    };
    let chosen = match wanted {
        Some(wanted) => only(&|login| is(&login.user, wanted) || is(&login.title, wanted) || is(&name(login), wanted)),
        None => only(&|login| typed.is_some_and(|typed| is(&login.user, typed))).or_else(|| only(&|_| true)),
    };
    chosen.ok_or_else(|| match logins.iter().map(name).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => ToolError(format!(
            "KeePassXC has no entry for {origin}, so nothing was filled. If you expected one, this may be a look-alike \
             site. For a new account, use save_login."
        )),
        names => ToolError(format!("Name one entry in `text`. For {origin} there is: {names}.")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn among_several_entries_none_is_guessed() {
        let login = |title: &str, user: &str| Login { title: title.into(), user: user.into(), ..Login::default() };
        let logins = [login("Работа", "ivan"), login("Дом", "vanya")];
        let user = |wanted, typed| choose(&logins, wanted, typed, "https://a.org").map(|login| login.user.as_str());
        assert_eq!([user(Some("дом"), None), user(None, Some("Ivan"))], [Ok("vanya"), Ok("ivan")]);
        assert!(user(None, Some("")).unwrap_err().0.ends_with(r#""Работа" (ivan), "Дом" (vanya)."#));
        assert!(choose(&logins[..1], Some("vanya"), None, "https://a.org").is_err());
    }
}
