//! Turns Russian and English text into the terms that are indexed and looked up.

mod lists;
mod script;

use rust_stemmers::{Algorithm, Stemmer};

pub use self::lists::is_filler;

/// Longer runs are hashes or encoded data, which their start identifies well enough.
const MAX_WORD_BYTES: usize = 64;
const ROOT_LETTERS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub stem: String,
    /// How the stem begins to sound, in either script. It links `докер` to `Docker`, and `аллергия` to `аллергик`.
    pub root: Option<String>,
    /// A word that says nothing of the subject.
    pub filler: bool,
}

/// Lowercase words in one script each, with `ё` as `е`. `Wi-Fi` gives `wi`, `fi` and `wifi`.
pub fn words(text: &str) -> Vec<String> {
    let folded = script::fold(text);
    let mut words = Vec::new();
    for compound in folded.split(|c: char| !c.is_alphanumeric() && c != '-') {
        let start = words.len();
        compound.split('-').filter(|part| !part.is_empty()).for_each(|part| script::separate(part, &mut words));
        if words.len() > start + 1 && compound.contains('-') && !words[start..].iter().any(|w| lists::is_filler(w)) {
            words.push(words[start..].concat());
        }
    }
    words.iter_mut().for_each(|word| word.truncate(word.floor_char_boundary(MAX_WORD_BYTES)));
    words
}

/// The terms of `words` in order, each stem once.
pub fn terms(words: &[String]) -> Vec<Term> {
    let mut seen = std::collections::HashSet::new();
    words.iter().map(|word| term(word)).filter(|term| seen.insert((term.stem.clone(), term.filler))).collect()
}

/// The stems that carry a text's meaning.
pub fn subject(text: &str) -> Vec<String> {
    terms(&words(text)).into_iter().filter(|term| !term.filler).map(|term| term.stem).collect()
}

/// Greetings, thanks and the like, with nothing else in them.
pub fn is_small_talk(words: &[String]) -> bool {
    words.iter().all(|word| lists::is_filler(word) || lists::is_small_talk(word))
}

pub fn term(word: &str) -> Term {
    let filler = lists::is_filler(word);
    if word.contains(|c: char| c.is_numeric()) {
        return Term { stem: word.into(), root: None, filler };
    }
    let word = lists::regular_form(word);
    let stem = if word.starts_with(script::is_cyrillic) {
        without_fleeting_vowel(&Stemmer::create(Algorithm::Russian).stem(word))
    } else {
        Stemmer::create(Algorithm::English).stem(word).into_owned()
    };
    let root: String = script::sound(without_leftover_ending(&stem)).chars().take(ROOT_LETTERS).collect();
    Term { root: (!filler && root.chars().count() >= 3).then_some(root), stem, filler }
}

/// `подарок` and `подарка`, `отец` and `отца` differ in a vowel that Snowball keeps.
fn without_fleeting_vowel(stem: &str) -> String {
    let mut letters: Vec<char> = stem.chars().collect();
    if let [_, .., before, 'о' | 'е', 'к' | 'ц'] = letters[..]
        && !"аеиоуыэюя".contains(before)
    {
        letters.remove(letters.len() - 2);
    }
    letters.into_iter().filter(|&letter| letter != 'ь').collect()
}

/// Snowball leaves the ending on `живет` but not on `живу`, and takes the end off `магазин` only when it has no other.
fn without_leftover_ending(stem: &str) -> &str {
    let shorter =
        ["ет", "еш", "ут", "ют", "ат", "ят", "ит", "ил", "ел", "ал"].iter().find_map(|e| stem.strip_suffix(e));
    shorter.filter(|rest| rest.chars().count() >= 3).unwrap_or(stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meet(one: &str, other: &str) -> bool {
        let (one, other) = (terms(&words(one)), terms(&words(other)));
        one.iter().any(|a| other.iter().any(|b| a.stem == b.stem || (a.root.is_some() && a.root == b.root)))
    }

    #[test]
    fn forms_of_one_word_meet() {
        let pairs = [
            ("соседке", "СОСЕДКА"),
            ("пятницу", "пятница"),
            ("ёлка", "елки"),
            ("подарок", "подарки"),
            ("живёт", "живу"),
            ("ребёнок", "детей"),
            ("bought", "buying"),
            ("Docker", "докере"),
            ("Netflix", "нетфликс"),
            ("Wi-Fi", "wifi"),
            ("iPhone'ом", "iphone"),
            ("Zoomе", "zoom"),
            ("cоседка", "соседка"),
            ("за\u{301}мок", "замка"),
            ("маи\u{306}ка", "майку"),
            ("café", "cafe"),
            ("去北京了", "北京"),
        ];
        for (one, other) in pairs {
            assert!(meet(one, other), "{one} and {other}");
        }
    }

    #[test]
    fn different_words_do_not() {
        for (one, other) in [("кот", "код"), ("4821", "4822"), ("паспорт", "пастила"), ("car", "cat")]
        {
            assert!(!meet(one, other), "{one} and {other}");
        }
    }

    #[test]
    fn any_text_gives_terms_that_are_single_tokens() {
        let alphabet: Vec<char> = "aZяЁй9 -_\"'*():^\0\n\u{301}\u{306}İß北😀№²ьъ".chars().collect();
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..40)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            for term in terms(&words(&text)) {
                assert!(term.stem.chars().chain(term.root.iter().flat_map(|r| r.chars())).all(char::is_alphanumeric));
            }
        }
    }
}
