//! How a messenger writes the ids of its people and its groups.

use std::ops::RangeInclusive;

/// Most messengers give these to groups alone.
pub const NEGATIVE: &[RangeInclusive<i64>] = &[i64::MIN..=-1];
const WHATSAPP_USER: &str = "@s.whatsapp.net";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ids {
    /// A plugin's.
    #[default]
    Unknown,
    /// With those that only groups have.
    Numbers(&'static [RangeInclusive<i64>]),
    /// Slack's `U012AB3CD` and `C012AB3CD`.
    Lettered,
    /// WhatsApp's `+79001234567`, `123@lid` for someone whose number is hidden, and `123@g.us` for a group.
    Phones,
}

impl Ids {
    /// An id that a person typed, as the messenger's service writes it. Anything else stays as it is.
    pub fn spell(self, typed: &str) -> String {
        let typed = typed.trim();
        let spelled = match self {
            // A name such as `walter` has no digit.
            Self::Lettered if typed.contains(|c: char| c.is_ascii_digit()) => {
                Some(typed.to_uppercase()).filter(|id| self.is_sender(id) || self.is_group(id))
            }
            Self::Phones => phone(typed.strip_suffix(WHATSAPP_USER).unwrap_or(typed)),
            _ => None,
        };
        spelled.unwrap_or_else(|| typed.into())
    }

    pub fn is_sender(self, id: &str) -> bool {
        match self {
            Self::Unknown => true,
            Self::Numbers(_) => id.parse::<i64>().is_ok(),
            Self::Lettered => is_lettered(id, ['U', 'W']),
            Self::Phones => phone(id).is_some() || id.ends_with("@lid"),
        }
    }

    /// False also where the id does not tell.
    pub fn is_group(self, id: &str) -> bool {
        match self {
            Self::Unknown => Self::Numbers(NEGATIVE).is_group(id),
            Self::Numbers(groups) => id.parse().is_ok_and(|id| groups.iter().any(|ids| ids.contains(&id))),
            Self::Lettered => is_lettered(id, ['C', 'G']),
            Self::Phones => id.ends_with("@g.us"),
        }
    }

    pub fn about_senders(self) -> &'static str {
        match self {
            Self::Unknown | Self::Numbers(_) => "a numeric id",
            Self::Lettered => "a member id such as U012AB3CD",
            Self::Phones => "a number with its country code, such as +79001234567",
        }
    }
}

fn is_lettered(id: &str, first: [char; 2]) -> bool {
    id.len() >= 3 && id.starts_with(first) && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

/// `+79001234567`, from any usual way to write it. No country's code begins with 0 or 89: those are national forms.
pub(crate) fn phone(typed: &str) -> Option<String> {
    // A phone's contact card wraps a number in marks of direction, and has hyphens of its own.
    let is_filler = |c: &char| c.is_whitespace() || "-\u{2010}\u{2011}\u{2013}().\u{202a}\u{202c}\u{200e}".contains(*c);
    let bare: String = typed.chars().filter(|c| !is_filler(c)).collect();
    let digits = bare.strip_prefix('+').unwrap_or(&bare);
    let is_number = (7..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    (is_number && !digits.starts_with('0') && !digits.starts_with("89")).then(|| format!("+{digits}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_one_id_however_it_is_written() {
        let pasted = "\u{202a}+7\u{a0}900\u{a0}123\u{2011}45\u{2011}67\u{202c}";
        for typed in ["+79001234567", "79001234567", "+7 (900) 123-45-67", "79001234567@s.whatsapp.net", pasted] {
            assert_eq!(Ids::Phones.spell(typed), "+79001234567");
        }
        for kept in ["*", "120363025246125486@g.us", "79001234567-1600000000@g.us", "123456789012345@lid"] {
            assert_eq!(Ids::Phones.spell(kept), kept);
        }
        assert!(!["8 900 123-45-67", "0171 2345678", "anna"].iter().any(|typed| Ids::Phones.is_sender(typed)));
    }

    #[test]
    fn slacks_ids_are_in_capitals_and_a_name_is_none() {
        let spelled = ["u012ab3cd", "c012ab3cd", "walter", "C1:topic:1.2"].map(|typed| Ids::Lettered.spell(typed));
        assert_eq!(spelled, ["U012AB3CD", "C012AB3CD", "walter", "C1:topic:1.2"]);
        assert_eq!(spelled.each_ref().map(|id| Ids::Lettered.is_sender(id)), [true, false, false, false]);
        assert!(Ids::Lettered.is_group(&spelled[1]) && !Ids::Lettered.is_group(&spelled[0]));
    }
}
