//! The user's own scheduled jobs, for `jobs.yaml`.

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, Utc};
use serde_json::{Value, json};

use crate::{Import, addresses, duration, part::text, policy::Limits};

const MAX_NAME_CHARS: usize = 90;
const MAX_TEXT_BYTES: usize = 32 << 10;
const MAX_INTERVAL_MS: u64 = 3650 * 86_400_000;

impl Import {
    pub(crate) async fn jobs(&mut self) -> anyhow::Result<()> {
        let mut stored = self.state.documents("SELECT job_json FROM cron_jobs ORDER BY sort_order").await?;
        let legacy = self.state_file(&self.folder.join("cron/jobs.json"));
        let unmoved: Vec<_> = legacy["jobs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|job| stored.iter().all(|other| other["id"] != job["id"]))
            .cloned()
            .collect();
        stored.extend(unmoved);
        let mut jobs = Vec::<Value>::new();
        let mut own = Vec::new();
        for job in &stored {
            let label =
                text(&job["name"]).filter(|name| !name.is_empty()).or(text(&job["id"])).unwrap_or_else(|| "job".into());
            let label = domain::text::shorten(&label, MAX_NAME_CHARS);
            if job["declarationKey"].is_string() || job["payload"]["kind"] == "heartbeat" {
                self.take_checklist(job).await?;
                own.push(label);
                continue;
            }
            let taken = |name: &String| {
                jobs.iter()
                    .any(|other| text(&other["name"]).is_some_and(|other| other.to_lowercase() == name.to_lowercase()))
            };
            let name = std::iter::once(label.clone())
                .chain((2..).map(|n| format!("{label} {n}")))
                .find(|name| !taken(name))
                .unwrap_or_default();
            match self.job(&name, job) {
                Ok(job) => jobs.push(job),
                Err(why) => self.left(format!("job {name}"), why),
            }
        }
        if !own.is_empty() {
            self.left(format!("jobs {}", own.join(", ")), "they are OpenClaw's own housekeeping");
        }
        if !jobs.is_empty() {
            let mut document = json!({"jobs": jobs});
            config::render::prune(&mut document);
            self.write(
                "jobs.yaml",
                format!(
                    "# Imported from OpenClaw. The keys are the flags of `llmagent cron add`.\n{}",
                    config::render::block(&document, 0)
                ),
            );
        }
        Ok(())
    }

    async fn take_checklist(&mut self, job: &Value) -> anyhow::Result<()> {
        let sql = "SELECT content FROM cron_job_scratch WHERE job_id = ? AND content IS NOT NULL";
        let scratch: Vec<(String,)> = self.state.rows(sql, &[job["id"].as_str().unwrap_or_default()]).await?;
        if let Some(index) = self.job_agent(job).filter(|_| job["payload"]["kind"] == "heartbeat") {
            self.agents[index].checklist = scratch.into_iter().next().map(|(content,)| content);
        }
        Ok(())
    }

    fn job_agent(&self, job: &Value) -> Option<usize> {
        job["agentId"].as_str().map_or(Some(0), |id| self.agent(id).or((id == "main").then_some(0)))
    }

    fn job(&mut self, name: &str, given: &Value) -> Result<Value, String> {
        let payload = &given["payload"];
        let mut notes = Vec::new();
        let agent = self.job_agent(given).ok_or("its agent is not in the config")?;
        let mut job = json!({"name": name});
        self.schedule(&given["schedule"], &mut job, &mut notes)?;
        let enabled = given["enabled"] != false;
        if !enabled && instant(&job["at"]).is_some_and(|at| at < Utc::now()) {
            return Err("its one run is over".into());
        }
        let (action, words) = match payload["kind"].as_str() {
            Some("agentTurn") => ("message", &payload["message"]),
            Some("systemEvent") if job["at"].is_null() => ("message", &payload["text"]),
            Some("systemEvent") => {
                notes.push("it is a reminder, sent as it is with no model call".to_owned());
                ("text", &payload["text"])
            }
            _ => return Err("a job cannot run a command or a script here; give the agent a prompt that does".into()),
        };
        let words = text(words)
            .filter(|words| (1..=MAX_TEXT_BYTES).contains(&words.len()))
            .ok_or("its text is empty or over 32 KiB")?;
        job[action] = self.rebase(&words).into();
        job["agent"] = self.agents[agent].id.as_str().into();
        if action == "message" {
            job["model"] = json!(payload["model"].as_str().and_then(|model| self.model(model)));
            let allowed = payload["toolsAllow"].as_array().map(|list| list.iter().filter_map(text).collect());
            job["tools"] = json!(Limits { allow: Vec::from_iter(allowed), ..Limits::default() }.allowed());
            if given["sessionTarget"] != "isolated" {
                notes.push("it runs in a small context of its own, not in the conversation".into());
            }
        }
        self.delivery(given, agent, &mut job, &mut notes);
        job["enabled"] = json!((!enabled).then_some(false));
        let when = ["cron", "every", "at"]
            .iter()
            .find_map(|kind| Some(format!("{kind} {}", job[kind].as_str()?)))
            .unwrap_or_default();
        self.carried(format!("job {name}"), format!("{when}{}", if enabled { "" } else { ", disabled" }));
        notes.into_iter().for_each(|note| self.changed(format!("job {name}"), note));
        Ok(job)
    }

    fn schedule(&self, given: &Value, job: &mut Value, notes: &mut Vec<String>) -> Result<(), String> {
        match given["kind"].as_str() {
            Some("at") => {
                let at = instant(&given["at"]).or(instant(&given["atMs"])).ok_or("its time cannot be read")?;
                job["at"] = at.to_rfc3339_opts(SecondsFormat::Secs, true).into();
            }
            Some("every") => {
                let interval = given["everyMs"].as_u64().filter(|interval| (1..=MAX_INTERVAL_MS).contains(interval));
                job["every"] = duration(interval.ok_or("its interval cannot be read")?).into();
            }
            Some("cron") => {
                let mut fields: Vec<_> = given["expr"].as_str().unwrap_or_default().split_whitespace().collect();
                if fields.len() == 6 && fields.remove(0) != "0" {
                    notes.push("its field of seconds is dropped".into());
                }
                let expression = fields.join(" ");
                let parsed = expression.parse::<croner::Cron>().ok().filter(|_| fields.len() <= 5);
                parsed
                    .and_then(|cron| cron.find_next_occurrence(&Utc::now(), false).ok())
                    .ok_or("its cron expression cannot be read")?;
                // OpenClaw's default is the host's zone, and ours the config's.
                let host = || iana_time_zone::get_timezone().ok().filter(|_| !self.config["timezone"].is_null());
                let zone = text(&given["tz"]).filter(|zone| !zone.is_empty()).or_else(host);
                zone.iter()
                    .try_for_each(|zone| zone.parse::<domain::Zone>().map(drop))
                    .map_err(|_| "its time zone is unknown")?;
                job["cron"] = expression.into();
                job["tz"] = json!(zone);
            }
            _ => return Err("only cron expressions, intervals and single times can start a job here".into()),
        }
        Ok(())
    }

    fn delivery(&self, given: &Value, agent: usize, job: &mut Value, notes: &mut Vec<String>) {
        // Early releases kept these in the payload.
        let delivery = if given["delivery"].is_object() { &given["delivery"] } else { &given["payload"] };
        if job["message"].is_string() && given["payload"]["kind"] == "agentTurn" {
            if delivery["mode"] == "webhook" {
                notes.push("there are no webhooks, so its answer goes nowhere".into());
            }
            if delivery["mode"] == "webhook" || delivery["mode"] == "none" || delivery["deliver"] == false {
                job["silent"] = true.into();
                return;
            }
        }
        let named = text(&delivery["to"])
            .map(|to| addresses::address(delivery["channel"].as_str(), delivery["accountId"].as_str(), &to));
        let mut to = match named {
            Some(None) => {
                notes
                    .push("its target is no id in a messenger that llmagent has, so it goes to the first owner".into());
                None
            }
            Some(address) => address,
            None => self.usual_chat(agent, given["sessionKey"].as_str()),
        };
        to.iter_mut().for_each(|to| to.topic = text(&delivery["threadId"]).or(to.topic.take()));
        job["to"] = json!(to);
    }
}

/// OpenClaw reads a time with no offset as UTC.
pub(crate) fn instant(value: &Value) -> Option<DateTime<Utc>> {
    let Some(text) = value.as_str().map(|text| text.trim().replace(' ', "T")) else {
        return DateTime::from_timestamp_millis(value.as_i64()?);
    };
    let with_offset = || {
        text.parse().ok().or_else(|| {
            Some(DateTime::parse_from_str(&text.replace('Z', "+00:00"), "%Y-%m-%dT%H:%M%:z").ok()?.to_utc())
        })
    };
    let naive = || {
        ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M"]
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())
    };
    let day = || text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0);
    with_offset()
        .or_else(|| Some(naive().or_else(day)?.and_utc()))
        .or_else(|| DateTime::from_timestamp_millis(text.parse().ok()?))
}
