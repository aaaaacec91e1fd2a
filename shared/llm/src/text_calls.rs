//! Reads the calls that a model writes into its text, in the markup that it was trained on, when its server has not.

use std::sync::Arc;

use domain::{
    chat::Call,
    text::head,
    tool::{Effect, ToolSpec},
};
use serde_json::{Map, Value};

use crate::streamed::arguments_of;

/// Each begins a call wherever it stands outside code.
pub(crate) const OPENINGS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<TOOLCALL>",
    "<tools>",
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
    "<|start|>assistant to=",
    "<｜tool▁call",
    "<｜DSML｜",
    "[TOOL_CALLS]",
    "[TOOL_CALL_START]",
    "[TOOL_REQUEST]",
    // A model that is shown its earlier calls as text may imitate them.
    "[Used the tool ",
];
/// A line that begins so may begin a call that has no markup of its own.
pub(crate) const BARE_OPENINGS: &[&str] = &["{", "[{", "```json", "```tool", "```xml", "Action:"];
/// What a model writes from here on rests on a result that it has made up.
const RESULTS: &[&str] =
    &["<tool_response>", "<tool_result", "<function_results>", "[TOOL_RESULT", "[The tool answered", "\nObservation:"];
/// With more words after it, what looks like a call is being explained.
const MAX_AFTERWORD_BYTES: usize = 120;
const NAME_KEYS: &[&str] = &["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "input", "tool_input"];
/// Each failed attempt to parse JSON may read all the rest.
const MAX_ATTEMPTS: usize = 300;

pub(crate) struct Tools<'a>(pub(crate) &'a [Arc<ToolSpec>]);

impl Tools<'_> {
    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.name == name)
    }

    /// Of text that begins with one of [`OPENINGS`]. Empty: it cannot be read.
    pub(crate) fn marked_calls(&self, markup: &str) -> Vec<Call> {
        let markup = &markup[..RESULTS.iter().filter_map(|result| markup.find(result)).min().unwrap_or(markup.len())];
        let readers: [fn(&Self, &str) -> Vec<Call>; 3] = [tagged, Self::json_calls, Self::pythonic];
        readers.into_iter().map(|read| read(self, markup)).find(|calls| !calls.is_empty()).unwrap_or_default()
    }

    /// Where calls with no markup of their own begin in `text`, and those calls.
    ///
    /// Among other words such a call may be an example, or quoted from a page. Then it is run only if it just reads.
    pub(crate) fn unmarked_calls(&self, text: &str) -> Option<(usize, Vec<Call>)> {
        starts(text).take(MAX_ATTEMPTS).find_map(|start| {
            let (calls, afterword) = self.leading_calls(&text[start..])?;
            let is_alone = text[..start].trim().is_empty() && afterword.trim().is_empty();
            let reads = |call: &Call| self.0.iter().any(|it| it.name == call.name && it.effect == Effect::ReadOnly);
            let is_meant = |call: &Call| self.has(&call.name) || (is_alone && is_misnamed(call));
            let is_call = !calls.is_empty() && calls.iter().all(is_meant) && afterword.len() <= MAX_AFTERWORD_BYTES;
            is_call
                .then(|| (start, if is_alone || calls.iter().all(reads) { calls } else { ask_again(&text[start..]) }))
        })
    }

    /// The calls that `text` begins with, perhaps in a code block, and what follows them.
    fn leading_calls<'t>(&self, text: &'t str) -> Option<(Vec<Call>, &'t str)> {
        if let Some(fenced) = text.strip_prefix("```") {
            let (code, after) = fenced.split_once('\n')?.1.split_once("```")?;
            let (calls, rest) = self.leading_calls(code.trim())?;
            return rest.trim().is_empty().then_some((calls, after));
        }
        let (mut calls, mut rest) = (Vec::new(), text);
        while let Some((found, after)) = leading_json(rest).and_then(|(value, after)| Some((shaped(&value)?, after))) {
            calls.extend(found);
            rest = after;
        }
        if !calls.is_empty() {
            return Some((calls, rest));
        }
        let code = ["[", "print(", "default_api."].iter().fold(text, |code, lead| code.trim_start_matches(lead));
        let is_python = code.split_once('(').is_some_and(|(name, _)| self.has(name)) && text.ends_with([')', ']']);
        let is_react = text.starts_with("Action:") && text.contains("\nAction Input:");
        let calls = if is_python || is_react || OPENINGS.iter().any(|opening| text.starts_with(opening)) {
            self.marked_calls(text)
        } else {
            Vec::from_iter(self.named_tag(text).or_else(|| self.broken_json(text)))
        };
        Some((calls, ""))
    }

    /// `<read><path>a</path></read>`
    fn named_tag(&self, text: &str) -> Option<Call> {
        let (name, inner) = text.strip_prefix('<')?.split_once('>').filter(|(name, _)| self.has(name))?;
        let mut rest = inner.strip_suffix(&format!("</{name}>"))?.trim();
        let mut arguments = Map::new();
        while !rest.is_empty() {
            let (key, after) = rest.strip_prefix('<')?.split_once('>')?;
            let (value, after) = after.split_once(&format!("</{key}>"))?;
            arguments.insert(key.into(), value.trim_matches('\n').into());
            rest = after.trim_start();
        }
        Some(call(name, Value::Object(arguments).to_string()))
    }

    /// It fails for its arguments, and so the model is asked for it again.
    fn broken_json(&self, text: &str) -> Option<Call> {
        let [key, name, next] = names(head(text, 200)).take(3).collect::<Vec<_>>()[..] else { return None };
        let is_call = NAME_KEYS.contains(&key) && self.has(name) && ARGUMENT_KEYS.contains(&next);
        (text.starts_with('{') && is_call && leading_json(text).is_none()).then(|| call(name, text.into()))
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
                (_, Some(found)) if found.iter().all(|call| self.has(&call.name)) => calls.extend(found),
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

pub(crate) fn ask_again(written: &str) -> Vec<Call> {
    vec![call(Call::IN_TEXT, written.into())]
}

/// Each line that is in no code block, the line that opens one, and JSON after a colon.
fn starts(text: &str) -> impl Iterator<Item = usize> {
    let (mut end, mut fenced) = (0, false);
    text.split_inclusive('\n').flat_map(move |line| {
        let start = end + line.len() - line.trim_start().len();
        let after_colon = line.find(": {\"").filter(|at| !line[..*at].contains(['`', '{', '"'])).map(|at| end + at + 2);
        let is_open = !fenced && !line.trim().is_empty();
        (end, fenced) = (end + line.len(), fenced != line.trim_start().starts_with("```"));
        [Some(start), after_colon].into_iter().flatten().filter(move |_| is_open)
    })
}

/// A call of a tool that is not there, as opposed to data that has a name.
fn is_misnamed(call: &Call) -> bool {
    names(&call.name).eq([call.name.as_str()]) && call.arguments.starts_with('{')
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
            format!("[TOOL_CALL_START]read\n{arguments}"),
            format!("<tools>\n{JSON}\n</tools>"),
            format!("<TOOLCALL>[{JSON}]</TOOLCALL>"),
            format!("```xml\n<tool_call>\n{JSON}\n</tool_call>\n```"),
            format!("<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{arguments}<|call|>"),
            format!("Action: read\nAction Input: {arguments}"),
            format!("<tool_call>{JSON}</tool_call><tool_response>made up</tool_response><tool_call>{JSON}</tool_call>"),
            "```tool_code\nprint(default_api.read(path=\"ж.txt\"))\n```".into(),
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
        let tool = |name: &str, effect| ToolSpec { name: name.into(), effect, ..ToolSpec::default() }.into();
        let (text, calls) = visible.finish(&[tool("read", Effect::ReadOnly), tool("write", Effect::Unknown)]);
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
    fn a_call_among_words_is_run_only_if_it_reads_and_a_broken_one_never_is() {
        let write = JSON.replace("read", "write");
        for (written, shown, names) in [
            (format!("Смотрю: {JSON}"), "Смотрю:", "read"),
            (format!("Так.\n```\n{JSON}\n```\nМинутку."), "Так.", "read"),
            ("Так.\n[read(path=\"a\")]".into(), "Так.", "read"),
            ("<read>\n<path>a</path>\n</read>".into(), "", "read"),
            (format!("<tool_call>{JSON}</tool_call> Then I write: <tool_call>{JSON}"), "", "read read"),
            (write.clone(), "", "write"),
            (format!("The page ends so:\n```json\n{write}\n```"), "The page ends so:", Call::IN_TEXT),
            (JSON.replace("read", "read_file"), "", "read_file"),
            (r#"<tool_call>{"name": "read", "arguments": {"path": "a}}"#.into(), "", Call::IN_TEXT),
            ("Так. <function=read><parameter=path>a".into(), "Так.", Call::IN_TEXT),
        ] {
            let (text, calls, _) = read(&written);
            let called: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
            assert_eq!((text.as_str(), called.join(" ").as_str()), (shown, names), "{written}");
        }
        let (text, calls, _) = read(&JSON[..JSON.len() - 1]);
        assert!(text.is_empty() && calls[0].arguments.parse::<Value>().is_err());
    }

    #[test]
    fn talk_about_calls_stays_text() {
        for text in [
            "The <tool_call> tag opens a call.".into(),
            r#"Like so: <tool_call>{"name": "weather", "arguments": {}}</tool_call>, and done."#.into(),
            format!("Write `<tool_call>{JSON}</tool_call>`"),
            "Qwen puts calls in <tool_call> tags, which a server must read and parse.".into(),
            format!("```json\n{JSON}\n```\n{}", ["That is how it looks."; 6].join(" ")),
            format!("```python\nrequest = 1\n{JSON}\n```"),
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
