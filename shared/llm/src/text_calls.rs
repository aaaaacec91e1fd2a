//! Reads the calls that a model writes into its text, in the markup that it was trained on, when its server has not.

use std::sync::Arc;

use domain::{chat::Call, text::head, tool::ToolSpec};
use serde_json::{Map, Value};

use crate::streamed::arguments_of;

/// Each begins a call wherever it stands outside code.
pub(crate) const OPENINGS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<tool_use>",
    "<function_call>",
    "<function_calls>",
    "<function=",
    "<invoke name=",
    "<minimax:tool_call>",
    "<start_function_call>",
    "<|tool_call",
    "<|python_tag|>",
    "<|channel|>commentary to=",
    "<｜tool▁call",
    "<｜DSML｜",
    "[TOOL_CALLS]",
    "[TOOL_REQUEST]",
    // A model that is shown its earlier calls as text may imitate them.
    "[Used the tool ",
];
/// A line that begins so may begin a call that has no markup of its own.
pub(crate) const BARE_OPENINGS: &[&str] = &["{", "[{", "```json", "```tool"];
const NAME_KEYS: &[&str] = &["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "input", "tool_input"];
/// Each failed attempt to parse JSON may read all the rest.
const MAX_ATTEMPTS: usize = 300;

pub(crate) struct Tools<'a>(pub(crate) &'a [Arc<ToolSpec>]);

impl Tools<'_> {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name == name)
    }

    /// Of text that begins with one of [`OPENINGS`]. Markup that cannot be read becomes a call that fails, and so the
    /// model is asked for it again.
    pub(crate) fn marked_calls(&self, markup: &str) -> Vec<Call> {
        let readers: [fn(&Self, &str) -> Vec<Call>; 3] = [tagged, Self::json_calls, Self::pythonic];
        readers.into_iter().map(|read| read(self, markup)).find(|calls| !calls.is_empty()).unwrap_or_else(|| {
            let name = names(head(markup, 200)).find(|name| self.has(name));
            vec![call(name.unwrap_or("unreadable_call"), markup.into())]
        })
    }

    /// Of text that is nothing but calls of these tools, as JSON or as Python, and perhaps in a code block.
    pub(crate) fn bare_calls(&self, text: &str) -> Option<Vec<Call>> {
        let fenced = text.strip_prefix("```").and_then(|rest| rest.split_once('\n')?.1.trim_end().strip_suffix("```"));
        let text = fenced.unwrap_or(text).trim();
        let values: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
        let calls = match values {
            Ok(values) => values.iter().map(shaped).collect::<Option<Vec<_>>>()?.concat(),
            Err(_) => {
                let code = text.trim_start_matches('[').trim_start_matches("print(");
                let is_call =
                    code.split_once('(').is_some_and(|(name, _)| self.has(name)) && text.ends_with([')', ']']);
                if is_call { self.pythonic(text) } else { Vec::new() }
            }
        };
        (!calls.is_empty() && calls.iter().all(|call| self.has(&call.name))).then_some(calls)
    }

    /// JSON that names its tool, or else follows its tool's name.
    fn json_calls(&self, mut rest: &str) -> Vec<Call> {
        let mut calls = Vec::new();
        for _ in 0..MAX_ATTEMPTS {
            let Some((before, from)) = rest.find('{').map(|at| rest.split_at(at)) else { break };
            let Some((value, after)) = leading_json(from) else { break };
            // After a bracket it is one argument of a call in Python.
            let named = names(before).filter(|name| self.has(name) && !before.contains('(')).last();
            match (named, shaped(&value)) {
                (Some(name), _) => calls.push(call(name, value.to_string())),
                (None, Some(found)) => calls.extend(found),
                (None, None) => break,
            }
            rest = after;
        }
        calls
    }

    /// `read(path="a", limit=5)`
    fn pythonic(&self, mut rest: &str) -> Vec<Call> {
        let mut calls = Vec::new();
        while let Some((before, after)) = rest.split_once('(') {
            rest = after;
            if let Some(name) = names(before).last().filter(|name| self.has(name) && before.ends_with(name)) {
                let Some((arguments, after)) = keywords(rest) else { return Vec::new() };
                calls.push(call(name, Value::Object(arguments).to_string()));
                rest = after;
            }
        }
        calls
    }
}

fn call(name: &str, arguments: String) -> Call {
    Call { name: name.trim().trim_start_matches("functions.").into(), arguments, ..Call::default() }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').filter(|name| !name.is_empty())
}

fn leading_json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

/// The calls in JSON that has the shape of one or of a list of them, and nothing else.
fn shaped(value: &Value) -> Option<Vec<Call>> {
    if let Some(list) = value.get("tool_calls").unwrap_or(value).as_array() {
        return Some(list.iter().map(shaped).collect::<Option<Vec<_>>>()?.concat());
    }
    let wrapped = ["function", "function_call", "tool_call"].iter().find_map(|key| value.get(key)?.as_object());
    let fields = wrapped.or(value.as_object())?;
    let is_known = |key: &String| [NAME_KEYS, ARGUMENT_KEYS, &["type", "id"]].concat().contains(&key.as_str());
    let name = NAME_KEYS.iter().find_map(|key| fields.get(*key)?.as_str())?;
    let arguments = ARGUMENT_KEYS.iter().find_map(|key| fields.get(*key))?;
    fields.keys().all(is_known).then(|| vec![call(name, arguments_of(arguments))])
}

/// The name in a tag, and each argument in a tag of its own. Values are text, and get their types from the schema.
fn tagged(tools: &Tools<'_>, markup: &str) -> Vec<Call> {
    // How a call begins, how an argument does, what ends its name, and what ends its value.
    const FORMS: &[[&str; 4]] = &[
        ["<function=", "<parameter=", ">", "</parameter>"],
        ["<invoke name=\"", "<parameter name=\"", ">", "</parameter>"],
        ["<tool_call>", "<arg_key>", "<arg_value>", "</arg_value>"],
    ];
    let markup = markup.replace("｜DSML｜", "");
    let read = |[opening, key, separator, closing]: &[&str; 4]| -> Option<Vec<Call>> {
        let one = |text: &str| {
            let name = text.split(['>', '"', '<', '\n']).next().filter(|name| names(name).count() <= 2)?;
            let mut arguments = Map::new();
            for argument in text.split(key).skip(1) {
                let (name, value) = argument.split_once(closing)?.0.split_once(separator)?;
                let value = value.strip_prefix('\n').map_or(value, |value| value.strip_suffix('\n').unwrap_or(value));
                arguments.insert(name.split(['"', '<']).next()?.trim().into(), value.into());
            }
            let arguments = match text.find('{').filter(|_| arguments.is_empty()) {
                Some(at) => leading_json(&text[at..])?.0,
                None => arguments.into(),
            };
            Some(call(name, arguments.to_string())).filter(|call| tools.has(&call.name))
        };
        markup.split(opening).skip(1).map(one).collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
    };
    FORMS.iter().find_map(read).unwrap_or_default()
}

/// `a="b", c=1)`, and what follows it.
fn keywords(mut rest: &str) -> Option<(Map<String, Value>, &str)> {
    let mut arguments = Map::new();
    loop {
        rest = rest.trim_start_matches([',', ' ', '\n']);
        if let Some(after) = rest.strip_prefix(')') {
            return Some((arguments, after));
        }
        let (name, text) = rest.split_once('=').filter(|(name, _)| names(name).eq([name.trim()]))?;
        let text = text.trim_start();
        let value;
        (value, rest) = match text.chars().next()? {
            '"' | '[' | '{' => leading_json(text)?,
            '\'' => {
                text[1..].split_once('\'').filter(|(it, _)| !it.contains('\\')).map(|(it, rest)| (it.into(), rest))?
            }
            _ => text.find([',', ')']).map(|end| (text[..end].trim().into(), &text[end..]))?,
        };
        arguments.insert(name.trim().into(), value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::visible::Visible;

    const JSON: &str = r#"{"name": "read", "arguments": {"path": "ж.txt"}}"#;

    fn samples() -> Vec<String> {
        let arguments = r#"{"path": "ж.txt"}"#;
        vec![
            format!("<tool_call>\n{JSON}\n</tool_call>"),
            format!("<tool_call>{JSON}"),
            "<tool_call>\n<function=read>\n<parameter=path>\nж.txt\n</parameter>\n</function>\n</tool_call>".into(),
            "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>ж.txt</arg_value>\n</tool_call>".into(),
            format!("<function=read>{arguments}</function>"),
            r#"<function_calls><invoke name="read"><parameter name="path">ж.txt</parameter></invoke>"#.into(),
            r#"<｜DSML｜invoke name="read"><｜DSML｜parameter name="path" string="true">ж.txt</｜DSML｜parameter>"#
                .into(),
            format!("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{arguments}\n```"),
            format!(
                "<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{arguments}"
            ),
            format!("<|channel|>commentary to=functions.read <|constrain|>json<|message|>{arguments}<|call|>"),
            format!("<|python_tag|>{}", JSON.replace("arguments", "parameters")),
            "<|tool_call_start|>[read(path='ж.txt')]<|tool_call_end|>".into(),
            format!("[TOOL_CALLS] [{JSON}]"),
            format!("[TOOL_CALLS]read[ARGS]{arguments}"),
            format!("[Used the tool read with {arguments}]"),
            JSON.into(),
            format!("```json\n{JSON}\n```"),
            json!({"type": "function", "function": {"name": "read", "arguments": arguments}}).to_string(),
            "```tool_code\nprint(read(path=\"ж.txt\"))\n```".into(),
        ]
    }

    fn read(text: &str) -> (String, Vec<Call>, String) {
        let mut visible = Visible::default();
        let mut previews = String::new();
        for c in text.chars() {
            visible.push(&c.to_string());
            previews += visible.so_far();
        }
        let (text, calls) = visible.finish(&[ToolSpec { name: "read".into(), ..ToolSpec::default() }.into()]);
        (text, calls, previews)
    }

    #[test]
    fn a_call_in_any_markup_is_read_and_never_shown() {
        for (sample, remark) in samples().iter().flat_map(|sample| [(sample, ""), (sample, "Смотрю.")]) {
            let (text, calls, previews) = read(&format!("{remark}\n{sample}"));
            let calls: Vec<_> = calls.iter().map(|it| (&*it.name, it.arguments.parse::<Value>().ok())).collect();
            assert_eq!((&*text, calls), (remark, vec![("read", Some(json!({"path": "ж.txt"})))]), "{sample}");
            assert!(!previews.contains("read") && !previews.contains('<'), "{sample}");
        }
        assert_eq!(read("[read(path=\"a\", limit=5), read(path=\"b\")]").1.len(), 2);
        assert_eq!(read(&format!("<tool_call>{JSON}</tool_call>\n<tool_call>{JSON}</tool_call>")).1.len(), 2);
    }

    #[test]
    fn a_broken_call_is_not_shown_and_not_run() {
        for broken in [r#"<tool_call>{"name": "read", "arguments": {"path": "a}}"#, "<function=read><parameter=path>a"]
        {
            let (text, calls, _) = read(broken);
            assert!(text.is_empty() && calls[0].name == "read" && calls[0].arguments.parse::<Value>().is_err());
        }
    }

    #[test]
    fn talk_about_calls_stays_text() {
        for text in [
            "The <tool_call> tag opens a call.".into(),
            r#"Like so: <tool_call>{"name": "weather", "arguments": {}}</tool_call>, and done."#.into(),
            format!("Write `<tool_call>{JSON}</tool_call>`"),
            format!("```\n<tool_call>{JSON}</tool_call>\n```"),
            format!("```json\n{JSON}\n```\nThat is how it looks."),
            r#"{"name": "Анна", "arguments": ["за", "против"]}"#.into(),
            r#"{"name": "read", "description": "A tool", "parameters": {}}"#.into(),
            "read(2) is a system call (see man)".into(),
            "[Tools](a) and [x]".into(),
        ] {
            let (shown, calls, _) = read(&text);
            assert_eq!((shown, calls.len()), (text, 0));
        }
    }

    #[test]
    fn damaged_markup_is_never_both_shown_and_run() {
        let samples = samples();
        for case in fuzz::cases(2000, &samples.iter().map(String::as_str).collect::<Vec<_>>()) {
            let (text, calls, _) = read(&String::from_utf8_lossy(&case.bytes));
            assert!(calls.is_empty() || !OPENINGS.iter().any(|opening| text.starts_with(opening)), "{text}");
        }
    }
}
