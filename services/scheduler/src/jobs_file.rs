//! Reads `jobs.yaml`.

use std::{collections::HashSet, fmt};

use bus::{scheduler::JobSpec, slices};
use domain::{
    Time,
    text::{shorten, tidy},
};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_saphyr::Spanned;

use crate::job::{Job, MAX_JOBS, Origin};

const KEYS: &[&str] = &[
    "name", "cron", "every", "at", "tz", "from", "until", "count", "message", "text", "to", "agent", "model", "tools",
    "silent", "enabled",
];
const MISTAKES_SHOWN: usize = 5;

/// Every job of the file, or its mistakes, each with its job and line.
pub(crate) fn read(config: &slices::Scheduler, now: Time) -> Result<Vec<Job>, String> {
    if let Some(problem) = &config.jobs_file_problem {
        return Err(problem.clone());
    }
    let entries = entries(&tidy(&config.jobs_file))?;
    if entries.len() > MAX_JOBS {
        return Err(format!("jobs.yaml has {} jobs, and the limit is {MAX_JOBS}", entries.len()));
    }
    let mut jobs = Vec::new();
    let mut mistakes = Vec::new();
    let mut ids = HashSet::new();
    for (index, Spanned { value: entry, referenced, .. }) in entries.into_iter().enumerate() {
        let name = shorten(&entry.spec.name, 60);
        let label = if name.is_empty() { format!("job {}", index + 1) } else { format!("job `{name}`") };
        let id = id_of(&entry.spec.name);
        let job = match entry.mistake {
            Some(mistake) => Err(mistake),
            None if !ids.insert(id.clone()) && !name.is_empty() => Err("`name` is an earlier job's too".into()),
            None => Job::new(id, Origin::File, entry.spec, config, now),
        };
        match job {
            Ok(job) => jobs.push(job),
            Err(mistake) => {
                // A mistake in one key starts with that key.
                let key = entry.lines.iter().rfind(|(key, _)| mistake.starts_with(&format!("`{key}`")));
                let line = key.map_or(referenced.line(), |&(_, line)| line);
                mistakes.push(format!("jobs.yaml, line {line}, {label}: {mistake}"));
            }
        }
    }
    let more = mistakes.len().saturating_sub(MISTAKES_SHOWN);
    mistakes.truncate(MISTAKES_SHOWN);
    mistakes.extend((more > 0).then(|| format!("and {more} more")));
    if mistakes.is_empty() { Ok(jobs) } else { Err(mistakes.join("\n")) }
}

fn id_of(name: &str) -> String {
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, name.as_bytes()).as_ref()[..6])
}

fn entries(text: &str) -> Result<Vec<Spanned<Entry>>, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        #[serde(alias = "Jobs", alias = "JOBS")]
        jobs: Option<Vec<Spanned<Entry>>>,
    }
    // A snippet would put the words of nearby jobs in the log.
    let file =
        serde_saphyr::from_str_with_options::<Option<File>>(text, serde_saphyr::options! { with_snippet: false });
    file.map(|file| file.and_then(|file| file.jobs).unwrap_or_default()).map_err(|error| {
        let line = error.location().map_or(1, |location| location.line());
        let written = text.lines().nth(usize::try_from(line).unwrap_or(1).saturating_sub(1)).unwrap_or_default();
        let remedy = if error.to_string().starts_with("budget breached") {
            "it is too deep, or its aliases make it too large"
        } else if written.contains(": *") {
            "put quotes around a value that starts with *"
        } else {
            "the file is `jobs:` and a list of maps, and a value with a colon needs quotes"
        };
        format!("jobs.yaml, line {line}: {}; {remedy}", shorten(&error.to_string(), 200))
    })
}

#[derive(Default)]
struct Entry {
    spec: JobSpec,
    lines: Vec<(String, u64)>,
    mistake: Option<String>,
}

/// Written out so that keys may have any case, and a wrong one is reported with its job.
impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entry {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a job, such as {name: water, every: 2h, text: Drink}")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Spanned { value, referenced, .. }) = map.next_key::<Spanned<String>>()? {
            let is_flawed = self.mistake.is_some();
            let key = shorten(&value.to_lowercase(), 40);
            let spec = &mut self.spec;
            match key.as_str() {
                "name" => spec.name = map.next_value::<Option<String>>()?.unwrap_or_default(),
                "cron" => spec.cron = map.next_value()?,
                "every" => spec.every = map.next_value()?,
                "at" => spec.at = map.next_value()?,
                "tz" => spec.tz = map.next_value()?,
                "from" => spec.from = map.next_value()?,
                "until" => spec.until = map.next_value()?,
                "count" => match map.next_value::<Option<String>>()?.map(|count| count.trim().parse()).transpose() {
                    Ok(count) => spec.count = count,
                    Err(_) => drop(self.mistake.get_or_insert_with(|| "`count` must be a whole number".into())),
                },
                "message" => spec.message = map.next_value()?,
                "text" => spec.text = map.next_value()?,
                "to" => spec.to = map.next_value()?,
                "agent" => spec.agent = map.next_value()?,
                "model" => spec.model = map.next_value()?,
                "tools" => spec.tools = map.next_value()?,
                "silent" => spec.silent = map.next_value::<Option<bool>>()? == Some(true),
                "enabled" => spec.disabled = map.next_value::<Option<bool>>()? == Some(false),
                "disabled" => spec.disabled = map.next_value::<Option<bool>>()? == Some(true),
                _ => {
                    map.next_value::<IgnoredAny>()?;
                    self.mistake.get_or_insert_with(|| unknown_key(&key));
                }
            }
            if self.lines.iter().any(|(seen, _)| *seen == key) {
                self.mistake.get_or_insert_with(|| format!("`{key}` is given twice"));
            }
            // Only the first mistake is told, and keeping every wrong key would make the search above quadratic.
            self.lines.extend((!is_flawed).then(|| (key, referenced.line())));
        }
        Ok(self)
    }
}

fn unknown_key(key: &str) -> String {
    let distances = KEYS.iter().map(|known| (strsim::damerau_levenshtein(known, key), known));
    match distances.min() {
        Some((..=2, nearest)) => format!("`{key}` is not a key; did you mean `{nearest}`?"),
        _ => format!("`{key}` is not a key; a job has {}", KEYS.join(", ")),
    }
}
