//! Through the commands of a line.

use std::{collections::BTreeSet, path::PathBuf, sync::LazyLock};

use brush_parser::{
    Parser, ParserOptions,
    ast::{
        self, AndOr, AssignmentName, AssignmentValue, BinaryPredicate, CommandPrefixOrSuffixItem as Item,
        CompoundCommand, CompoundList, ExtendedTestExpr, IoFileRedirectTarget, IoRedirect, UnaryPredicate,
    },
};
use domain::text::shorten;
use regex::Regex;

use super::{Command, Line, Word, words};

/// A runner, two words of its own, and a script.
const WORDS_KEPT: usize = 4;

/// Where the parser and bash disagree: a here-document's word that goes on in the next line.
#[expect(clippy::unwrap_used, reason = "the pattern is fixed")]
static READ_OTHERWISE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<<-?[ \t]*\S*\\\n").unwrap());

#[derive(Default)]
pub(super) struct Walk<'a> {
    text: &'a str,
    found: Line,
    /// See [`Command::folder`].
    folder: Option<PathBuf>,
    folder_changes: usize,
    /// How many substitutions are around the text in hand.
    depth: usize,
    /// Bash runs what stands in a variable that arithmetic reads, so such a variable must only ever hold a number.
    pub(super) in_arithmetic: BTreeSet<String>,
    pub(super) given_numbers: BTreeSet<String>,
    pub(super) given_text: BTreeSet<String>,
}

pub(super) fn options() -> ParserOptions {
    ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() }
}

pub(super) fn line(text: &str) -> Line {
    let mut walk = Walk { text, folder: Some(PathBuf::new()), ..Walk::default() };
    if let Some(found) = READ_OTHERWISE.find(text) {
        walk.unknown("the spelling", found.as_str());
    }
    walk.found.is_plain = walk.program(text).is_some_and(|program| is_plain(&program));
    for name in std::mem::take(&mut walk.in_arithmetic) {
        if walk.given_text.contains(&name) || !walk.given_numbers.contains(&name) {
            walk.unknown("arithmetic on a variable that may hold text,", &name);
        }
    }
    walk.found
}

fn is_plain(program: &ast::Program) -> bool {
    let [CompoundList(items)] = &program.complete_commands[..] else { return false };
    let [ast::CompoundListItem(chain, _)] = &items[..] else { return false };
    let ([ast::Command::Simple(command)], []) = (&chain.first.seq[..], &chain.additional[..]) else { return false };
    let is_literal = |item: &Item| word_of(item).is_some_and(|word| words::literal(&word.value).is_some());
    command.prefix.is_none() && command.suffix.iter().flat_map(|suffix| &suffix.0).all(is_literal)
}

fn word_of(item: &Item) -> Option<&ast::Word> {
    match item {
        Item::Word(word) | Item::AssignmentWord(_, word) => Some(word),
        Item::IoRedirect(_) | Item::ProcessSubstitution(..) => None,
    }
}

impl Walk<'_> {
    pub(super) fn unknown(&mut self, what: &str, text: &str) {
        let told = format!("{what} `{}`", shorten(text, 60));
        if !self.found.unknown.contains(&told) {
            self.found.unknown.push(told);
        }
    }

    pub(super) fn substitution(&mut self, text: &str) {
        self.depth += 1;
        self.program(text);
        self.depth -= 1;
    }

    fn process_substitution(&mut self, list: &CompoundList) {
        self.depth += 1;
        self.list(list);
        self.depth -= 1;
    }

    fn program(&mut self, text: &str) -> Option<ast::Program> {
        let parsed = Parser::new(text.as_bytes(), &options()).parse_program();
        let program = parsed.map_err(|error| self.unknown("a mistake in the syntax,", &error.to_string())).ok()?;
        program.complete_commands.iter().for_each(|list| self.list(list));
        Some(program)
    }

    /// A `cd` is certain only for what follows it by `&&`.
    fn list(&mut self, list: &CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            let changes_before = self.folder_changes;
            let mut all_ran = true;
            self.pipeline(&chain.first, all_ran);
            for next in &chain.additional {
                let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = next;
                all_ran &= matches!(next, AndOr::And(_));
                self.folder.take_if(|_| !all_ran && self.folder_changes != changes_before);
                self.pipeline(pipeline, all_ran);
            }
            self.folder.take_if(|_| self.folder_changes != changes_before);
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, is_sure_to_run: bool) {
        for command in &pipeline.seq {
            let changes_before = self.folder_changes;
            self.command(command);
            let counts = is_sure_to_run && pipeline.seq.len() == 1 && !pipeline.bang;
            self.folder.take_if(|_| !counts && self.folder_changes != changes_before);
        }
    }

    fn command(&mut self, command: &ast::Command) {
        let redirects = match command {
            ast::Command::Simple(simple) => return self.simple(simple),
            ast::Command::Function(function) => return self.unknown("the function", &function.fname.value),
            ast::Command::Compound(_, redirects) | ast::Command::ExtendedTest(_, redirects) => redirects,
        };
        redirects.iter().flat_map(|list| &list.0).for_each(|redirect| self.redirect(redirect));
        let commands_before = self.found.commands.len();
        let changes_before = self.folder_changes;
        match command {
            ast::Command::Compound(compound, _) => self.compound(compound),
            ast::Command::ExtendedTest(test, _) => self.test(&test.expr),
            ast::Command::Simple(_) | ast::Command::Function(_) => {}
        }
        let is_once = matches!(command, ast::Command::Compound(CompoundCommand::Subshell(_), _));
        // In a loop, a `cd` also comes before the commands that stand before it.
        if !is_once && self.folder_changes != changes_before {
            self.found.commands[commands_before..].iter_mut().for_each(|command| command.folder = None);
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            // To bash, two opening brackets in a row may begin arithmetic.
            CompoundCommand::Subshell(inner) if inner.list.to_string().starts_with('(') => {
                self.unknown("the brackets", "((")
            }
            CompoundCommand::Subshell(inner) => self.list(&inner.list),
            CompoundCommand::Arithmetic(sum) => self.arithmetic(&sum.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                parts.into_iter().flatten().for_each(|part| self.arithmetic(&part.value));
                self.list(&clause.body.list);
            }
            CompoundCommand::ForClause(clause) => {
                let values = || clause.values.iter().flatten();
                let is_count = |word: &ast::Word| word.value.chars().all(|c| c.is_ascii_digit() || "{.}".contains(c));
                self.assign(&clause.variable_name, clause.values.is_some() && values().all(is_count));
                values().for_each(|word| self.word(&word.value));
                self.list(&clause.body.list);
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|word| self.word(&word.value));
                    case.cmd.iter().for_each(|list| self.list(list));
                }
            }
            CompoundCommand::IfClause(clause) => {
                let others = clause.elses.iter().flatten().flat_map(|it| it.condition.iter().chain([&it.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).for_each(|list| self.list(list));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0);
                self.list(&clause.1.list);
            }
            CompoundCommand::Coprocess(_) => self.unknown("the built-in", "coproc"),
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        use BinaryPredicate as Binary;
        match test {
            ExtendedTestExpr::And(one, other) | ExtendedTestExpr::Or(one, other) => {
                self.test(one);
                self.test(other);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => self.test(inner),
            ExtendedTestExpr::UnaryTest(
                UnaryPredicate::ShellVariableIsSetAndAssigned | UnaryPredicate::ShellVariableIsSetAndNameRef,
                name,
            ) if !words::is_name(&name.value) => self.unknown("a test of the variable", &name.value),
            ExtendedTestExpr::UnaryTest(_, word) => self.word(&word.value),
            ExtendedTestExpr::BinaryTest(
                Binary::ArithmeticEqualTo
                | Binary::ArithmeticNotEqualTo
                | Binary::ArithmeticLessThan
                | Binary::ArithmeticLessThanOrEqualTo
                | Binary::ArithmeticGreaterThan
                | Binary::ArithmeticGreaterThanOrEqualTo,
                one,
                other,
            ) => [one, other].iter().for_each(|word| self.arithmetic(word.value.trim_matches('"'))),
            ExtendedTestExpr::BinaryTest(_, one, other) => [one, other].iter().for_each(|word| self.word(&word.value)),
        }
    }

    fn simple(&mut self, command: &ast::SimpleCommand) {
        let before = command.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let after = command.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        for item in before.iter().chain(after) {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect),
                Item::Word(word) | Item::AssignmentWord(_, word) => self.word(&word.value),
                Item::ProcessSubstitution(_, inner) => self.process_substitution(&inner.list),
            }
        }
        before.iter().for_each(|item| self.assignment(item));
        for pair in after.windows(2) {
            // `{name}>file` assigns to that name.
            if let [Item::Word(word), Item::IoRedirect(_)] = pair
                && word.value.strip_prefix('{').is_some_and(|rest| rest.ends_with('}') && words::begins_with_name(rest))
            {
                self.unknown("a redirection to the variable", &word.value);
            }
        }
        let Some(first) = &command.word_or_name else { return };
        let Some(name) = words::literal(&first.value) else {
            return self.unknown("a program whose name is worked out,", &first.value);
        };
        let arguments: Vec<_> = after.iter().filter(|item| !matches!(item, Item::IoRedirect(_))).collect();
        let literal = |item: &&Item| words::literal(&word_of(item)?.value);
        let literals: Vec<_> = arguments.iter().map(literal).collect();
        match (name.as_str(), &literals[..]) {
            ("cd", targets) => {
                let target = match targets {
                    [Some(target)] if !target.starts_with('-') => Some(PathBuf::from(target)),
                    _ => None,
                };
                let joined = |target: PathBuf| Some(self.folder.as_ref()?.join(target));
                self.folder =
                    target.and_then(|target| if target.is_absolute() { Some(target) } else { joined(target) });
                self.folder_changes += 1;
            }
            ("export", _) => {
                for item in arguments {
                    match word_of(item).map_or("", |word| &word.value) {
                        _ if matches!(item, Item::AssignmentWord(..)) => self.assignment(item),
                        name => self.assign(name, true),
                    }
                }
            }
            // Its options can name a variable.
            ("wait", _) => {
                arguments.into_iter().filter_map(word_of).for_each(|word| self.arithmetic(word.value.trim_matches('"')))
            }
            _ if self.built_in(&name, &literals) => {}
            _ => {
                let all = [Some(first)].into_iter().chain(arguments.into_iter().map(word_of));
                let words = all.map_while(|word| self.plain_word(word?)).take(WORDS_KEPT).collect();
                self.found.commands.push(Command { words, folder: self.folder.clone() });
            }
        }
    }

    fn plain_word(&self, word: &ast::Word) -> Option<Word> {
        let byte = |index| self.text.char_indices().nth(index).map_or(self.text.len(), |(byte, _)| byte);
        let place = word.loc.as_ref().filter(|_| self.depth == 0).map(|at| byte(at.start.index)..byte(at.end.index));
        let place = place.filter(|place| self.text.get(place.clone()) == Some(&word.value));
        Some(Word { text: words::literal(&word.value)?, place })
    }

    /// Its words have been gone through.
    fn assignment(&mut self, item: &Item) {
        let Item::AssignmentWord(assignment, word) = item else { return };
        match (&assignment.name, &assignment.value) {
            (AssignmentName::VariableName(name), AssignmentValue::Scalar(value)) => {
                self.assign(name, words::is_number(&value.value));
            }
            _ => self.unknown("the array", &word.value),
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => {}
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, inner)) => {
                self.process_substitution(&inner.list)
            }
            // Bash expands this word twice.
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(word)) => {
                if !word.value.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)) {
                    self.unknown("the redirection to", &word.value);
                }
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Filename(word))
            | IoRedirect::HereString(_, word)
            | IoRedirect::OutputAndError(word, _) => self.word(&word.value),
            IoRedirect::HereDocument(_, document) => {
                let end = words::literal(&document.here_end.value).unwrap_or_default();
                let joined = document.doc.value.replace("\\\n", "");
                let text = if document.requires_expansion { &joined } else { &document.doc.value };
                // Bash joins lines before it looks for the end, and in a substitution it takes `END)` for one.
                let after_end = |line: &str| line.trim_start_matches('\t').strip_prefix(&end).map(String::from);
                let ends_early = text.lines().filter_map(after_end).any(|rest| rest.is_empty())
                    || self.depth > 0
                        && self.text.replace("\\\n", "").lines().filter_map(after_end).any(|rest| rest.contains(')'));
                let is_simple = !end.is_empty() && end.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
                if !is_simple || ends_early {
                    self.unknown("the here-document that ends with", &document.here_end.value);
                } else if document.requires_expansion {
                    // Whether a backslash joins two lines depends on the backslashes before it.
                    self.document(&document.doc.value);
                    self.document(text);
                }
            }
        }
    }
}
