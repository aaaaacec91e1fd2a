//! The numbers of lists and headings. A file holds only the rule for them, and its text refers to “clause 3.2”.

use std::collections::BTreeMap;

/// Levels count from 0.
#[derive(Clone, Default)]
pub(super) struct List {
    pub(super) levels: BTreeMap<usize, Level>,
    counts: BTreeMap<usize, u32>,
}

#[derive(Clone)]
pub(super) struct Level {
    pub(super) start: u32,
    /// The first number as this level writes it: `1`, `a`, `I` and so on. None: it has bullets.
    pub(super) digits: Option<char>,
    /// `%1` stands for the count of the first level.
    pub(super) pattern: String,
}

impl List {
    pub(super) fn start_again(&mut self) {
        self.counts.clear();
    }

    /// What the next item of this level begins with. `from` is its number, if the file names one.
    pub(super) fn next(&mut self, depth: usize, from: Option<u32>) -> String {
        let indent = "  ".repeat(depth.min(9));
        let Some(level) = self.levels.get(&depth).filter(|level| level.digits.is_some()) else {
            return format!("{indent}- ");
        };
        self.counts.retain(|counted, _| *counted <= depth);
        let count = from.unwrap_or(self.counts.get(&depth).map_or(level.start, |count| count.saturating_add(1)));
        self.counts.insert(depth, count);
        let label = self.levels.range(..=depth.min(8)).fold(level.pattern.clone(), |label, (at, level)| {
            let number = spelled(self.counts.get(at).copied().unwrap_or(level.start), level.digits.unwrap_or('1'));
            label.replace(&format!("%{}", at + 1), &number)
        });
        if label.trim().is_empty() { String::new() } else { format!("{} ", label.trim()) }
    }
}

fn spelled(number: u32, digits: char) -> String {
    const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    let letter = |alphabet: &str| alphabet.chars().nth((number as usize).checked_sub(1)?).map(String::from);
    let text = match digits {
        'a' | 'A' => letter("abcdefghijklmnopqrstuvwxyz"),
        'а' | 'А' => letter("абвгдежзиклмнопрстуфхцчшщыэюя"),
        'i' | 'I' if number < 40 => Some("x".repeat(number as usize / 10) + ROMAN[number as usize % 10]),
        _ => None,
    };
    text.map_or_else(|| number.to_string(), |text| if digits.is_uppercase() { text.to_uppercase() } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deeper_level_starts_again_under_each_higher_item() {
        let level = |digits, pattern: &str| Level { start: 1, digits, pattern: pattern.into() };
        let levels = [level(Some('I'), "%1."), level(Some('1'), "%1.%2"), level(Some('а'), "%3)"), level(None, "")];
        let mut list = List { levels: levels.into_iter().enumerate().collect(), ..List::default() };
        let labels = [0, 1, 1, 2, 2, 3, 0, 1].map(|depth| list.next(depth, None).trim().to_owned());
        assert_eq!(labels, ["I.", "I.1", "I.2", "а)", "б)", "-", "II.", "II.1"]);
    }
}
