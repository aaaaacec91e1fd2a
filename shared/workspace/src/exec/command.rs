//! From a command line to a program and its arguments.

use std::path::{Path, PathBuf};

use domain::tool::ToolError;
use wildmatch::WildMatch;

use crate::{paths::real, sandbox::find_program};

const MAX_COMMAND_BYTES: usize = 100 << 10;

/// Splits as a shell would, and refuses what only a shell could do, since it would be passed on as plain words.
pub(super) fn split(command: &str) -> Result<Vec<String>, ToolError> {
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err(ToolError(format!("A command is text of at most {} KiB.", MAX_COMMAND_BYTES >> 10)));
    }
    let words = shell_words::split(command).map_err(|error| ToolError(format!("The command has a {error}.")))?;
    let bare = without_quoted(command.trim_start_matches([' ', '\t', '\n']).trim_end());
    let is_operator = |word: &&str| {
        word.trim_start_matches(['1', '2']).starts_with(['|', '&', '<', '>'])
            || word.ends_with(';')
            || word.contains("$(")
    };
    if let Some(operator) = bare.split_whitespace().find(is_operator).or(bare.contains('\n').then_some("a second line"))
    {
        let operator = operator.trim_matches('_');
        return Err(ToolError(format!(
            "There is no shell, so `{operator}` does not work. Run one program a call, use workdir instead of cd, \
             and quote the character if it is part of an argument."
        )));
    }
    match words.first() {
        None => Err(ToolError::new("The command is empty.")),
        Some(first) if first.contains('=') => Err(ToolError::new("There is no shell, so variables cannot be set.")),
        Some(_) => Ok(words),
    }
}

/// `command` with `_` for each character that is quoted, escaped or in a comment.
fn without_quoted(command: &str) -> String {
    let mut quote = None;
    let mut escaped = false;
    let mut between_words = true;
    let mask = |c| {
        let starts_word = between_words;
        let joins_lines = c == if escaped { '\n' } else { '\\' };
        between_words = quote.is_none() && (!escaped && matches!(c, ' ' | '\t') || joins_lines && starts_word);
        match (quote, c) {
            _ if escaped => escaped = false,
            (None, '#') if starts_word => quote = Some('\n'),
            (Some('\n'), '\n') => return c,
            (None | Some('"'), '\\') => escaped = true,
            (None, '"' | '\'') => quote = Some(c),
            (None, _) => return c,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        '_'
    };
    command.chars().map(mask).collect()
}

/// A bare name is looked up on `PATH`, never in the workspace.
pub(super) fn locate(word: &str, folder: &Path) -> Option<PathBuf> {
    if !word.contains('/') {
        return find_program(word);
    }
    // The last part stays as written: a virtual environment's `python` is a link that must be run by that name.
    let path = folder.join(word);
    Some(real(path.parent()?).ok()?.join(path.file_name()?)).filter(|path| path.is_file())
}

/// An entry is a name on `PATH` or an absolute path, with `*` and `?`. `./git` is not `git`.
pub(super) fn is_allowed(allow: &[String], word: &str, program: Option<&Path>) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let on_path = || find_program(name).and_then(|path| locate(path.to_str()?, Path::new("/")));
    let by_name = name == word || program.is_some() && on_path().as_deref() == program;
    allow.iter().map(|entry| entry.trim()).any(|entry| match entry {
        "*" => true,
        _ if entry.contains('/') => {
            program.and_then(Path::to_str).is_some_and(|path| WildMatch::new(entry).matches(path))
        }
        _ => by_name && WildMatch::new(entry).matches(name),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_punctuation_is_an_argument_and_bare_punctuation_is_refused() {
        let words = split(r#"git commit -m "fix a; see https://example.com/x?a=1&b=2""#).unwrap();
        assert_eq!(words[3], "fix a; see https://example.com/x?a=1&b=2");
        for command in
            ["git log | head", "make && make", "make; ls", "go test 2>&1", "git log >a", "make\nmake", "a $(b)"]
        {
            assert!(split(command).unwrap_err().0.contains("no shell"), "{command}");
        }
    }

    #[test]
    fn any_words_survive_quoting() {
        let mut rng = fastrand::Rng::with_seed(5);
        let alphabet = "aж |&;<>'\"\\$(\n#*".chars().collect::<Vec<_>>();
        for _ in 0..2000 {
            let mut word = || (0..rng.usize(..6)).map(|_| alphabet[rng.usize(..alphabet.len())]).collect::<String>();
            let words = vec!["git".to_owned(), word(), word()];
            assert_eq!(split(&shell_words::join(&words)), Ok(words));
        }
    }

    #[test]
    fn an_apostrophe_in_a_comment_hides_no_second_line() {
        for command in ["git clean -n # it's safe\nmake -f a", "git clean -n \\\n# it's safe\nmake -f a"] {
            assert!(split(command).unwrap_err().0.contains("a second line"), "{command}");
        }
        assert_eq!(split("git show a#b # log | head").unwrap(), ["git", "show", "a#b"]);
    }

    #[test]
    fn a_damaged_command_is_refused_or_means_the_same_when_quoted() {
        let samples = [r#"git commit -m "почини a; b \"😀\"" --author='Я <a@b>'"#, "go test \\\n  ./a\\ b # it's all"];
        for case in fuzz::cases(3000, &samples) {
            let Ok(words) = split(&case.text()) else { continue };
            assert_eq!(split(&shell_words::join(&words)), Ok(words));
            assert!(split(&format!("{} \n| head", case.text())).is_err());
        }
    }
}
