//! Whether something is made of a person's own words.

use url::Url;

/// What addresses are commonly made of besides.
const OF_URLS: &str = "www com ru org net io info en m api v1 v2 wiki search s q query text page p index html php json \
    format lang rss feed xml 1 2 3";
const MAX_COMMON_PARTS: usize = 6;
const LATIN: &str = "a b v g d e zh z i y k l m n o p r s t u f h ts ch sh sch  y  e yu ya";

fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('ё', "е");
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// Whether the words of `line` follow each other in `request`. Case and a little plain punctuation do not count.
pub(super) fn hold(request: &str, line: &str) -> bool {
    let signs: Vec<_> = line.chars().filter(|c| !c.is_alphanumeric() && *c != ' ').collect();
    let line = words(line);
    let is_plain = |sign: &char| ".,:;!?-–—*#()«»\"'".contains(*sign) || request.contains(*sign);
    signs.len() <= 2 * line.len() + 3
        && signs.iter().all(is_plain)
        && !line.is_empty()
        && words(request).windows(line.len()).any(|run| run == line)
}

/// The same for text that leaves, where each capital or comma of the model's choosing could carry a bit.
pub(super) fn hold_as_typed(request: &str, text: &str) -> bool {
    let mut letters = text.trim().chars();
    let first = letters.next().unwrap_or_default();
    let spellings = [first.to_lowercase().to_string(), first.to_uppercase().to_string()];
    hold(request, text) && spellings.iter().any(|first| request.contains(&format!("{first}{}", letters.as_str())))
}

/// In any case of Russian, and in either alphabet: «Анне» names `anna`.
pub(super) fn name(request: &str, name: &str) -> bool {
    let name = words(name);
    let is_named = |run: &[String]| run.iter().zip(&name).all(|(word, part)| is_form_of(word, part));
    !name.is_empty() && words(request).windows(name.len()).any(is_named)
}

fn is_form_of(word: &str, name: &str) -> bool {
    const ENDINGS: &[&str] = &["", "a", "e", "i", "u", "y", "o", "ya", "yu", "oy", "ey", "om", "em", "s", "ii", "ia"];
    let [word, name] = [word, name].map(in_latin);
    let stem = name.trim_end_matches(['a', 'e', 'i', 'o', 'u', 'y']);
    let is_name = stem.len() >= 2 && name.len() >= 3 && !name.contains(|c: char| c.is_ascii_digit());
    word == name || is_name && word.strip_prefix(stem).is_some_and(|rest| ENDINGS.contains(&rest) && word.len() >= 3)
}

fn in_latin(word: &str) -> String {
    let letter = |c: char| LATIN.split(' ').nth((c as usize).checked_sub('а' as usize)?);
    word.chars().map(|c| letter(c).map_or(c.to_string(), String::from)).collect()
}

/// Whether `url` has nothing but words of the request, each once, and a few that any address has.
pub(super) fn make_up_url(request: &str, url: &Url) -> bool {
    let whole = percent_encoding::percent_decode_str(&url[url::Position::BeforeUsername..]).decode_utf8_lossy();
    let parts: Vec<_> = whole.split(|c: char| !c.is_alphanumeric()).collect();
    // Capitals and runs of signs could spell something out.
    let is_plain = |part: &&str| part.chars().skip(1).all(|c| !c.is_uppercase()) || request.contains(*part);
    let has_plain_signs = whole.chars().all(|c| c.is_alphanumeric() || "./?=&+_-: ".contains(c))
        && parts.iter().filter(|part| part.is_empty()).count() <= 2;
    // Or a long ending could.
    let is_near = |word: &str, part: &str| part.chars().count() <= word.chars().count() + 2;
    let mut unused = words(request);
    let mut common = 0;
    for part in parts.iter().filter(|part| !part.is_empty()).flat_map(|part| words(part)) {
        match unused.iter().position(|word| is_form_of(word, &part) && is_near(word, &part)) {
            Some(at) => drop(unused.swap_remove(at)),
            None if OF_URLS.split(' ').any(|word| word == part) => common += 1,
            None => return false,
        }
    }
    parts.iter().all(is_plain) && has_plain_signs && common <= MAX_COMMON_PARTS
}
