//! Letters: case, accents, look-alikes and sound.

const ACCENTED: &str = "ёàáâãäåçèéêëìíîïñòóôõöùúûüý";
const PLAIN: &str = "еaaaaaaceeeeiiiinooooouuuuy";
/// Lowercase, but alike in either case: `b`, `h`, `k`, `m` and `t` are twins as capitals.
const LATIN_TWINS: &str = "aceopxybhkmt";
const CYRILLIC_TWINS: &str = "асеорхувнкмт";

pub(super) fn is_cyrillic(letter: char) -> bool {
    ('\u{400}'..='\u{4ff}').contains(&letter)
}

fn swapped(letter: char, from: &str, to: &str) -> Option<char> {
    from.chars().zip(to.chars()).find(|&(known, _)| known == letter).map(|(_, other)| other)
}

/// Lowercase, without accents, stress marks and soft hyphens.
pub(super) fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars().flat_map(char::to_lowercase) {
        match letter {
            '\u{306}' if folded.ends_with('и') => {
                folded.pop();
                folded.push('й');
            }
            '\u{300}'..='\u{36f}' | '\u{ad}' => {}
            'ё' | 'à'..='ý' => folded.push(swapped(letter, ACCENTED, PLAIN).unwrap_or(letter)),
            _ => folded.push(letter),
        }
    }
    folded
}

/// Adds the words in one run of letters and digits.
pub(super) fn separate(run: &str, words: &mut Vec<String>) {
    let unspaced = |letter: char| ('\u{3040}'..='\u{9fff}').contains(&letter);
    let latin = run.chars().filter(char::is_ascii_alphabetic).count();
    let cyrillic = run.chars().filter(|&letter| is_cyrillic(letter)).count();
    if (latin == 0 || cyrillic == 0) && !run.contains(unspaced) {
        return words.push(run.into());
    }
    // A Russian word with a Latin twin in it is a slip of the keyboard layout.
    let mend = |c: char| if c.is_ascii_alphabetic() { swapped(c, LATIN_TWINS, CYRILLIC_TWINS) } else { Some(c) };
    if let Some(mended) = run.chars().map(mend).collect::<Option<String>>().filter(|_| cyrillic >= latin.max(1)) {
        return words.push(mended);
    }
    // Otherwise it is a Latin name with a Russian ending, or a script that has no spaces.
    let letters: Vec<char> = run.chars().collect();
    let together = |&a: &char, &b: &char| is_cyrillic(a) == is_cyrillic(b) && !unspaced(a) && !unspaced(b);
    words.extend(letters.chunk_by(together).map(String::from_iter));
}

/// A rough spelling by sound, the same for a name in Latin and in Cyrillic letters.
pub(super) fn sound(stem: &str) -> String {
    const LATIN: [(&str, &str); 13] = [
        ("ch", "4"),
        ("sh", "6"),
        ("zh", "j"),
        ("kh", "h"),
        ("ph", "f"),
        ("th", "t"),
        ("oo", "u"),
        ("ee", "i"),
        ("x", "ks"),
        ("c", "k"),
        ("q", "k"),
        ("w", "v"),
        ("y", "i"),
    ];
    let spelled = if stem.is_ascii() {
        LATIN.iter().fold(stem.to_owned(), |word, (from, to)| word.replace(from, to))
    } else {
        let (from, to) = ("абвгдежзийклмнопрстуфхцчшщыэюя", "abvgdejziiklmnoprstufhc466ieua");
        stem.chars().map(|letter| swapped(letter, from, to).unwrap_or(letter)).collect()
    };
    let mut letters: Vec<char> = spelled.chars().collect();
    letters.dedup();
    letters.into_iter().collect()
}
