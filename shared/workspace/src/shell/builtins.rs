//! The shell's own commands and variables: which are harmless, and which can make it run something.

use super::{walk::Walk, words::is_name};

/// With any arguments. `printf`, `test` and `[` are so only after the prelude.
const HARMLESS: &str = ": [ break continue echo exit false printf pwd shift test true type umask";
/// All the others that bash has, but `kill`, which is judged like the program of that name.
const OTHERS: &str = ". alias bg bind builtin caller command compgen complete compopt coproc declare dirs disown enable \
    eval exec fc fg function getopts hash help history jobs let local logout mapfile popd pushd read readarray readonly \
    return select set shopt source suspend time times trap typeset ulimit unalias unset wait";
/// They say where programs and code come from, are run or taken for arithmetic themselves, or are set by the shell.
const RESERVED: &str = "_ CDPATH DIRSTACK ENV EPOCHSECONDS EUID EXECIGNORE GCONV_PATH GROUPS HISTCMD LINENO MAILCHECK \
    OLDPWD OPTARG OPTIND PATH POSIXLY_CORRECT POSIX_PEDANTIC PPID PS4 PWD RANDOM REPLY SECONDS SHELLOPTS SRANDOM \
    TEXTDOMAIN TEXTDOMAINDIR UID";

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

impl Walk<'_> {
    /// False: it is a program. An argument that is not a plain word is `None`.
    pub(super) fn built_in(&mut self, name: &str, arguments: &[Option<String>]) -> bool {
        let plain: Option<Vec<&str>> = arguments.iter().map(Option::as_deref).collect();
        let is_option = |word: &str, letters: &str| {
            word.strip_prefix(['-', '+']).is_some_and(|rest| rest.chars().all(|letter| letters.contains(letter)))
        };
        let is_setting = |word: &&str| is_option(word, "efouxE") || lists("errexit nounset pipefail xtrace", word);
        match (name, plain) {
            ("printf", _) if arguments.first().is_some_and(|it| it.as_deref() == Some("-v")) => {
                self.unknown("the built-in", "printf -v");
            }
            _ if lists(HARMLESS, name) => {}
            ("command", _) if matches!(arguments.first().and_then(Option::as_deref), Some("-v" | "-V")) => {}
            ("set", Some(words)) if words.iter().all(is_setting) => {}
            ("read" | "unset", Some(words)) => {
                let is_value = |word: &&str| word.chars().all(|c| c.is_ascii_digit());
                let names = words.into_iter().filter(|word| !is_option(word, "adnrst") && !is_value(word));
                names.for_each(|name| self.assign(name, false));
            }
            _ if lists(OTHERS, name) => self.unknown("the built-in", name),
            _ => return false,
        }
        true
    }

    pub(super) fn assign(&mut self, name: &str, is_number: bool) {
        if !is_name(name) || lists(RESERVED, name) || name.starts_with("BASH") || name.starts_with("LD_") {
            return self.unknown("a change of the variable", name);
        }
        if is_number { &mut self.given_numbers } else { &mut self.given_text }.insert(name.into());
    }
}
