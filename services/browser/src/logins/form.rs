//! Finds which fields of a page take the user name, the password and the one-time code.

use serde::Deserialize;

use crate::outline::Node;

const USER_WORDS: &[&str] = &["user", "login", "mail", "account", "phone", "логин", "почт", "телефон", "пользовател"];
const CODE_WORDS: &[&str] = &["otp", "2fa", "mfa", "code", "код"];
const OTHER_CODES: &[&str] = &["promo", "промо", "zip", "post", "coupon", "invite", "приглаш", "картинк"];
const OLD_WORDS: &[&str] = &["current", "old", "текущ", "стар"];

/// What `describe` in `helpers.js` tells of a text field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Field {
    #[serde(skip)]
    pub(super) node: Node,
    pub(super) origin: String,
    /// Its form's place in the document, or -1.
    pub(super) form: i64,
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) autocomplete: String,
    /// Its name, id, placeholder and label.
    pub(super) hints: String,
    pub(super) max_length: Option<usize>,
    pub(super) visible: bool,
    pub(super) editable: bool,
    pub(super) value: String,
}

impl Field {
    fn hints_at(&self, words: &[&str]) -> bool {
        let hints = format!("{} {}", self.hints, self.autocomplete).to_lowercase();
        words.iter().any(|word| hints.contains(word))
    }

    fn is_code(&self) -> bool {
        let named = self.hints_at(CODE_WORDS) && !self.hints_at(OTHER_CODES) && self.kind != "password";
        self.autocomplete.contains("one-time-code") || self.max_length == Some(1) || named
    }

    fn is_password(&self) -> bool {
        self.kind == "password" && !self.is_code()
    }

    fn could_be_user(&self) -> bool {
        matches!(self.kind.as_str(), "text" | "email" | "tel") && !self.is_code()
    }
}

/// The fields of one form, in one document.
#[derive(Debug, Default)]
pub(super) struct Form {
    pub(super) origin: String,
    pub(super) user: Option<Field>,
    pub(super) passwords: Vec<Field>,
    /// One field, or a box for each digit.
    pub(super) code: Vec<Field>,
}

impl Form {
    /// The form that holds `chosen`; else the best one for signing in, or for signing up.
    pub(super) fn pick(fields: &[Field], chosen: Option<&Node>, signing_up: bool) -> Option<Self> {
        let together = |a: &Field, b: &Field| a.node.document == b.node.document && a.form == b.form;
        let anchors = fields.iter().filter(|field| chosen.is_none_or(|chosen| field.node == *chosen));
        let forms = anchors.map(|anchor| {
            Self::of(fields.iter().filter(|field| field.visible && together(field, anchor)).collect(), chosen)
        });
        forms
            .filter_map(|form| Some((form.rank(signing_up)?, form)))
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, form)| form)
    }

    fn of(fields: Vec<&Field>, chosen: Option<&Node>) -> Self {
        let all =
            |wanted: fn(&Field) -> bool| fields.iter().filter(move |f| f.editable && wanted(f)).map(|&f| f.clone());
        let passwords: Vec<_> = all(Field::is_password).collect();
        let code = all(Field::is_code).collect();
        let candidates = || fields.iter().filter(|field| field.could_be_user());
        let before_password = fields.iter().take_while(|field| !field.is_password()).filter(|f| f.could_be_user());
        let user = (candidates().find(|field| Some(&field.node) == chosen))
            .or_else(|| candidates().find(|field| field.autocomplete.contains("username")))
            .or_else(|| candidates().find(|field| field.kind == "email"))
            .or_else(|| candidates().find(|field| field.hints_at(USER_WORDS)))
            .or_else(|| before_password.last().filter(|_| !passwords.is_empty()));
        let origin = fields.first().map(|field| field.origin.clone()).unwrap_or_default();
        Self { origin, user: user.map(|&field| field.clone()), passwords, code }
    }

    /// Lower is better.
    fn rank(&self, signing_up: bool) -> Option<u8> {
        let is_new = self.passwords.len() > 1 || self.passwords.iter().any(|f| f.autocomplete.contains("new-password"));
        match self.passwords.is_empty() {
            false => Some(u8::from(is_new != signing_up)),
            true if signing_up => None,
            true if !self.code.is_empty() => Some(2),
            true => self.user.as_ref().map(|_| 3),
        }
    }

    /// The fields for a new password: all but the one that asks for the old.
    pub(super) fn new_passwords(&self) -> impl Iterator<Item = &Field> {
        self.passwords.iter().filter(|field| self.passwords.len() == 1 || !field.hints_at(OLD_WORDS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is `form type hints`, and its id is its place.
    fn fields(specs: &[&str]) -> Vec<Field> {
        let field = |(id, spec): (i64, &&str)| {
            let words: Vec<_> = spec.splitn(3, ' ').collect();
            let form = words[0].parse().unwrap();
            let kind = words[1].into();
            let hints = words[2].to_owned();
            let node = Node { id, ..Node::default() };
            let visible = hints != "hidden";
            Field { node, form, kind, hints, visible, editable: true, ..Field::default() }
        };
        (0..).zip(specs).map(field).collect()
    }

    fn ids(form: Option<Form>) -> (Option<i64>, Vec<i64>, Vec<i64>) {
        let form = form.unwrap();
        let ids = |fields: Vec<Field>| fields.iter().map(|field| field.node.id).collect();
        (form.user.map(|field| field.node.id), ids(form.passwords), ids(form.code))
    }

    #[test]
    fn signing_in_and_signing_up_each_find_their_form_on_one_page() {
        let page = fields(&[
            "0 email Подписка",
            "1 text Имя",
            "1 text Эл. почта",
            "1 password Пароль",
            "1 password Ещё раз",
            "1 text Промокод",
            "2 text u",
            "2 password p",
        ]);
        assert_eq!(ids(Form::pick(&page, None, true)), (Some(2), vec![3, 4], vec![]));
        assert_eq!(ids(Form::pick(&page, None, false)), (Some(6), vec![7], vec![]));
        assert_eq!(ids(Form::pick(&page, Some(&page[1].node), true)), (Some(1), vec![3, 4], vec![]));
    }

    #[test]
    fn each_step_of_a_sign_in_is_known_and_a_hidden_field_gets_nothing() {
        let pick = |specs| Form::pick(&fields(specs), None, false);
        assert_eq!(ids(pick(&["0 text Логин", "0 password hidden"])), (Some(0), vec![], vec![]));
        assert_eq!(ids(pick(&["0 text Код из приложения"])), (None, vec![], vec![0]));
        assert!(pick(&["0 text Поиск"]).is_none());
    }
}
