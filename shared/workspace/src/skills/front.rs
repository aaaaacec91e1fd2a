//! What a SKILL.md says about itself. Real ones are often not valid YAML, so each key is read alone.

use std::collections::BTreeSet;

use domain::text::shorten;
use serde_json::Value;

const MAX_DESCRIPTION_CHARS: usize = 1024;
/// In one value. The JSON5 parser recurses without a limit, and a stack overflow would end the process.
const MAX_BRACKETS: usize = 200;
/// The names under which OpenClaw and its kin keep their gates, the first that is present counting.
const NAMESPACES: &[&str] = &["openclaw", "moltbot", "clawdbot", "nanobot"];
/// A variable that begins or ends with one of these says something about this machine.
const SYSTEM_WORDS: &str = "BASH DBUS DIR LC LD LLMAGENT PATH PROXY SSH SSL XDG";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Front {
    pub(super) name: Option<String>,
    pub(super) description: String,
    pub(super) user_invocable: bool,
    pub(super) model_invocable: bool,
    pub(super) browser: bool,
    pub(super) gates: Gates,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Gates {
    /// Its name under `skills.entries`.
    pub(super) key: Option<String>,
    pub(super) always: bool,
    pub(super) os: Vec<String>,
    pub(super) bins: Vec<String>,
    pub(super) any_bins: Vec<String>,
    pub(super) env: Vec<String>,
    /// The variables that its text uses, declared or not.
    pub(super) named_env: Vec<String>,
    pub(super) config: Vec<String>,
    pub(super) tools: Vec<String>,
    pub(super) primary_env: Option<String>,
    /// The only hosts that its keys are for.
    pub(super) hosts: Vec<String>,
    pub(super) install: Vec<Hint>,
}

/// One way to get programs that a skill needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hint {
    /// `apt`, `brew`, `node`, `go`, `uv` or `download`, as a rule.
    pub kind: String,
    /// The package, formula, module or URL.
    pub what: String,
    /// Empty: it does not say which.
    pub programs: Vec<String>,
}

/// The front matter, which may be empty, and the body.
pub(super) fn split(text: &str) -> Result<(&str, &str), String> {
    let text = text.trim_start();
    let mut lines = text.split_inclusive('\n');
    let Some(start) = lines.next().filter(|line| line.trim() == "---").map(str::len) else { return Ok(("", text)) };
    let mut end = start;
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            return Ok((&text[start..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    Err("its front matter has no closing --- line".into())
}

pub(super) fn parse(text: &str) -> Result<Front, String> {
    let (front, body) = split(text)?;
    let fields = fields(front);
    let raw = |key: &str| fields.iter().rev().find(|(name, _)| name == key).map(|(_, value)| value.as_str());
    let flag = |key: &str, usual: bool| match raw(key).map(|raw| raw.split('#').next().map(scalar).unwrap_or_default())
    {
        Some(word) if !word.is_empty() => truth(&word).ok_or(format!("{key} must be true or false, not {word}")),
        _ => Ok(usual),
    };
    let metadata = raw("metadata").map(structure).transpose()?.unwrap_or_default();
    let own = nested(&metadata["llmagent"]);
    let theirs = NAMESPACES.iter().map(|name| nested(&metadata[name])).find(Value::is_object).unwrap_or_default();
    let pick = |key: &str| own.get(key).unwrap_or(&theirs[key]);
    let requires = pick("requires");
    let is_on = |value: &Value| *value == true || value.as_str().and_then(truth) == Some(true);
    let gates = Gates {
        key: list(pick("skillKey")).pop(),
        always: is_on(pick("always")),
        os: list(pick("os")),
        bins: list(&requires["bins"]),
        any_bins: list(&requires["anyBins"]),
        env: list(&requires["env"]),
        named_env: variables_in(body),
        config: list(&requires["config"]),
        tools: list(&requires["tools"]),
        primary_env: list(pick("primaryEnv")).pop(),
        hosts: list(&own["hosts"]),
        install: pick("install").as_array().into_iter().flatten().filter_map(hint).collect(),
    };
    let description = raw("description").map(scalar).filter(|text| !text.is_empty()).or_else(|| first_paragraph(body));
    Ok(Front {
        name: raw("name").and_then(|raw| raw.split(" #").next()).map(scalar).filter(|name| !name.is_empty()),
        description: shorten(&description.ok_or("it has no description and no text")?, MAX_DESCRIPTION_CHARS),
        user_invocable: flag("user-invocable", true)?,
        model_invocable: !flag("disable-model-invocation", false)?,
        browser: is_on(&own["browser"]),
        gates,
    })
}

/// Without the system's own, and those that the text computes.
fn variables_in(body: &str) -> Vec<String> {
    let is_in_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    let names =
        body.split('$').skip(1).filter_map(|rest| rest.trim_start_matches('{').split(|c| !is_in_name(c)).next());
    let is_the_systems = |name: &str| {
        SYSTEM_WORDS.split(' ').any(|word| name.starts_with(&format!("{word}_")) || name.ends_with(&format!("_{word}")))
            || name.ends_with("_HOME")
    };
    let is_wanted = |name: &&str| name.contains('_') && !is_the_systems(name) && !body.contains(&format!("{name}=$("));
    names.collect::<BTreeSet<_>>().into_iter().filter(is_wanted).map(String::from).collect()
}

/// None: it is for another system, or names nothing.
fn hint(given: &Value) -> Option<Hint> {
    let systems = list(&given["os"]);
    let what = ["package", "formula", "module", "crate", "url"].iter().find_map(|key| given[key].as_str())?;
    let what = given["tap"].as_str().filter(|_| !what.contains('/')).map_or(what.into(), |tap| format!("{tap}/{what}"));
    let hint = Hint { kind: given["kind"].as_str()?.into(), what, programs: list(&given["bins"]) };
    (systems.is_empty() || systems.iter().any(|os| os == std::env::consts::OS)).then_some(hint)
}

/// Each top-level key, in lowercase, with everything up to the next one.
fn fields(front: &str) -> Vec<(String, String)> {
    let indent =
        front.lines().find(|line| !line.trim().is_empty()).map_or(0, |line| line.len() - line.trim_start().len());
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in front.lines().filter(|line| !line.starts_with('#')) {
        let line =
            line.split_at_checked(indent).filter(|(start, _)| start.trim().is_empty()).map_or(line, |(_, rest)| rest);
        let is_key = |key: &str| {
            key.starts_with(|c: char| c.is_ascii_alphabetic())
                && key.trim_end().chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        match (line.split_once(':').filter(|(key, _)| is_key(key)), fields.last_mut()) {
            (Some((key, value)), _) => fields.push((key.trim().to_lowercase().replace('_', "-"), value.into())),
            (None, Some((_, value))) => value.extend(["\n", line]),
            (None, None) => {}
        }
    }
    fields
}

/// Quoted and block values are YAML. A plain one is taken whole, with any `: ` or ` #` in it.
fn scalar(raw: &str) -> String {
    let marked = raw.trim_start().starts_with(['"', '\'', '|', '>']);
    let parsed = marked.then(|| yaml(raw)).flatten();
    parsed.as_ref().and_then(Value::as_str).unwrap_or(raw).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn yaml(raw: &str) -> Option<Value> {
    serde_saphyr::from_str::<Value>(&format!("value: {}\n", raw.replace('\t', "  "))).ok()?.get("value").cloned()
}

fn json(text: &str) -> Option<Value> {
    (text.matches(['[', '{']).count() <= MAX_BRACKETS).then(|| json5::from_str(text).ok()).flatten()
}

/// Gates that cannot be read must not count as passed.
fn structure(raw: &str) -> Result<Value, String> {
    let value = json(raw).or_else(|| yaml(raw)).map(|value| nested(&value));
    let unreadable = || format!("its metadata is neither YAML nor JSON5 of at most {MAX_BRACKETS} lists and maps");
    value.filter(|value| value.is_object() || value.is_null()).ok_or_else(unreadable)
}

/// The Agent Skills format allows only strings in metadata, so some skills put JSON in one.
fn nested(value: &Value) -> Value {
    value.as_str().and_then(json).unwrap_or_else(|| value.clone())
}

fn list(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let words = items.iter().filter_map(Value::as_str).flat_map(|item| item.split(',')).map(str::trim);
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

pub(super) fn truth(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn first_paragraph(body: &str) -> Option<String> {
    let is_prose = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let lines = body.lines().map(|line| line.trim().trim_start_matches('>').trim());
    let paragraph = lines.clone().skip_while(|line| !is_prose(line)).take_while(is_prose).collect::<Vec<_>>().join(" ");
    let heading =
        || lines.map(|line| line.trim_start_matches(['#', ' '])).find(|line| !line.is_empty()).map(String::from);
    Some(paragraph).filter(|text| !text.is_empty()).or_else(heading)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_is_read_whole_however_it_is_written() {
        let whole = "Notes tool: adds #tags and finds notes";
        let spellings = [
            whole.to_owned(),
            format!("\"{whole}\"  # why"),
            format!("'{whole}'"),
            ">-\n  Notes tool: adds #tags\n  and finds notes".into(),
            "Notes tool: adds #tags\n\tand finds notes".into(),
        ];
        for spelling in spellings {
            let front = parse(&format!("\n--- \nName: notes\ndescription: {spelling}\nunknown: [\n---\nBody")).unwrap();
            assert_eq!((front.name.as_deref(), front.description.as_str()), (Some("notes"), whole), "{spelling}");
        }
    }

    #[test]
    fn gates_are_read_from_yaml_and_from_json5() {
        let spellings = [
            r#"{"openclaw": {"requires": {"bins": ["jq"]}}}"#,
            "\n  {\n    clawdbot: { requires: { bins: ['jq',], }, }, // why\n  }",
            "\n  openclaw:\n    requires:\n      bins:\n        - jq",
            "\n  openclaw: '{\"requires\": {\"bins\": \"jq\"}}'",
        ];
        for spelling in spellings {
            let front = parse(&format!("---\nmetadata: {spelling}\ndescription: x\n---\n")).unwrap();
            assert_eq!(front.gates.bins, ["jq"], "{spelling}");
        }
        assert!(parse("---\ndescription: x\nmetadata: {\"openclaw\": {\n---\n").unwrap_err().contains("metadata"));
    }

    #[test]
    fn endless_brackets_do_not_overflow_the_stack() {
        for metadata in ["[".repeat(MAX_BRACKETS), "[".repeat(100_000), format!("'{}'", "{a:".repeat(50_000))] {
            assert!(parse(&format!("---\ndescription: x\nmetadata: {metadata}\n---\n")).is_err());
        }
    }

    #[test]
    fn a_damaged_skill_is_refused_or_described_in_one_short_line() {
        let samples = [
            "---\nname: notes\ndescription: Заметки: ищет 😀\nmetadata: {openclaw: {requires: {bins: ['jq']}}}\n---\nText",
            "---\n  description: >-\n    Два\n    слова\n  user-invocable: no\n  metadata:\n    openclaw: &a\n      os: [linux]\n...\n",
            "---\r\nname: \"a\" # b\r\nmetadata:\r\n  llmagent: '{\"browser\": true}'\r\n---\r\n# Заголовок\r\n\r\n> Абзац.",
        ];
        for case in fuzz::cases(2000, &samples) {
            let text = case.text();
            let Ok(Front { description, .. }) = parse(&text) else { continue };
            assert!(text.ends_with(split(&text).unwrap().1));
            assert!((1..=MAX_DESCRIPTION_CHARS).contains(&description.chars().count()) && !description.contains('\n'));
        }
    }
}
