//! From Slack's messages, presses and slash commands to the core's messages.

use channel::{Batch, Press};
use domain::{
    Time,
    inbound::{Attachment, AttachmentKind, Inbound, Peer, PeerKind, Quote},
};
use serde_json::{Value, json};

/// The other subtypes are Slack's own notices, and other bots' messages.
const WRITTEN_SUBTYPES: &[&str] = &["", "file_share", "thread_broadcast", "me_message"];

/// The bot, as its token tells.
pub(crate) struct Own {
    pub(crate) user: String,
    pub(crate) bot: String,
    pub(crate) team: String,
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Of a `ts`, which is both a message's id and its time.
pub(crate) fn seconds(ts: &Value) -> Option<i64> {
    text(ts).split('.').next()?.parse().ok()
}

fn time(ts: &Value) -> Option<Time> {
    Time::from_timestamp(seconds(ts)?, 0)
}

/// A direct chat has the id of its person, as in the addressbook, and not that of its channel.
fn origin(channel: &str, user: &Value, team: &str) -> Option<Inbound> {
    let sender = user.as_str()?.to_owned();
    let chat = match channel.starts_with('D') {
        true => Peer { kind: PeerKind::Direct, id: sender.clone() },
        false => Peer { kind: PeerKind::Group, id: channel.into() },
    };
    Some(Inbound { chat, team: Some(team.into()), sender_name: sender.clone(), sender, ..Inbound::default() })
}

/// A thread's first message names itself as its thread, and belongs to the channel.
fn thread(message: &Value) -> Option<String> {
    message["thread_ts"].as_str().filter(|thread| message["ts"] != *thread).map(Into::into)
}

/// Its id is made of the channel and the `ts`, and so is the same in a retry, an `app_mention` and the history.
pub(crate) fn message(event: &Value, channel: &str, team: Option<&str>, own: &Own) -> Option<Inbound> {
    if event["subtype"] == "message_changed" {
        let edited = &event["message"]["edited"]["ts"];
        let first = message(&event["message"], channel, team, own)?;
        let id = format!("{}:edit:{}", first.id, edited.as_str()?);
        return Some(Inbound { id, edited: true, written: time(edited), ..first });
    }
    let is_written = ["message", "app_mention"].contains(&text(&event["type"]))
        && WRITTEN_SUBTYPES.contains(&text(&event["subtype"]));
    let is_a_persons = is_written && event["bot_id"].is_null() && event["user"] != own.user;
    let mut inbound = origin(channel, &event["user"], team.unwrap_or(&own.team)).filter(|_| is_a_persons)?;
    let ts = event["ts"].as_str()?;
    let written = text(&event["text"]);
    let mention = format!("<@{}>", own.user);
    let rest = written.strip_prefix(&mention).map(|rest| rest.trim_start_matches([',', ':']).trim_start());
    inbound.id = format!("{channel}:{ts}");
    inbound.message_id = Some(ts.into());
    inbound.topic = thread(event);
    inbound.written = time(&event["ts"]);
    inbound.mentioned = written.contains(&mention) || event["parent_user_id"] == own.user;
    inbound.text = readable(rest.filter(|rest| !rest.is_empty()).unwrap_or(written));
    inbound.attachments = files(event).collect();
    for shared in list(&event["attachments"]).iter().filter(|it| it["is_share"] == true || it["is_msg_unfurl"] == true)
    {
        let author = shared["author_name"].as_str().unwrap_or(text(&shared["author_id"])).into();
        inbound.forwards.push(Quote { author, text: readable(text(&shared["text"])), written: time(&shared["ts"]) });
        inbound.attachments.extend(files(shared));
    }
    (!inbound.is_empty()).then_some(inbound)
}

pub(crate) fn quote_start(first: &Value, reply: &mut Inbound) {
    let author = first["user"].as_str().unwrap_or(text(&first["username"])).into();
    reply.quote = Some(Quote { author, text: readable(text(&first["text"])), written: time(&first["ts"]) });
    reply.attachments.extend(files(first).filter_map(Attachment::quoted));
}

/// Slack edits only whole messages, so the press's `message` is the edit that takes the buttons off.
pub(crate) fn press(payload: &Value, batch: &mut Batch) {
    let (channel, action, message) = (text(&payload["channel"]["id"]), &payload["actions"][0], &payload["message"]);
    let Some(origin) = origin(channel, &payload["user"]["id"], text(&payload["team"]["id"])) else { return };
    let Some(command) = action["value"].as_str().filter(|_| payload["type"] == "block_actions") else { return };
    let blocks: Vec<_> = list(&message["blocks"]).iter().filter(|block| block["type"] != "actions").collect();
    let edit = json!({"channel": channel, "ts": message["ts"], "blocks": blocks, "text": message["text"]});
    let id = format!("{channel}:press:{}:{}", origin.sender, text(&action["action_ts"]));
    let (chat, sender) = (origin.chat.id.clone(), origin.sender.clone());
    batch.presses.push(Press { id: id.clone(), chat, sender, message: Some(edit.to_string()) });
    batch.messages.push(Inbound { id, text: command.into(), topic: thread(message), mentioned: true, ..origin });
}

/// Slack's clients send nothing that begins with a slash, so `/status` is typed as `/llmagent status`.
pub(crate) fn command(payload: &Value) -> Option<Inbound> {
    let origin = origin(text(&payload["channel_id"]), &payload["user_id"], text(&payload["team_id"]))?;
    let words = readable(text(&payload["text"]));
    let words = Some(words.trim().trim_start_matches('/')).filter(|words| !words.is_empty()).unwrap_or("help");
    let id = format!("command:{}", payload["trigger_id"].as_str()?);
    let sender_name = payload["user_name"].as_str().unwrap_or(&origin.sender).into();
    Some(Inbound { id, text: format!("/{words}"), mentioned: true, sender_name, ..origin })
}

/// Undoes Slack's escapes, and spells out its links and mentions.
fn readable(written: &str) -> String {
    let mut parts = written.split('<');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let Some((inside, after)) = part.split_once('>') else {
            plain.extend(["<", part]);
            continue;
        };
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        plain += &match (target.chars().next(), label) {
            (Some('!'), "") => target.replacen('!', "@", 1),
            (_, "") => target.into(),
            (Some(mark @ ('@' | '#')), _) => format!("{mark}{label}"),
            (Some('!'), _) => label.into(),
            // Slack makes a link of whatever looks like a host, an address or a number.
            _ if target.split_once(':').is_some_and(|(_, rest)| rest.trim_start_matches('/') == label) => label.into(),
            _ if target == label => label.into(),
            _ => format!("{label} ({target})"),
        };
        plain += after;
    }
    plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn files(message: &Value) -> impl Iterator<Item = Attachment> {
    list(&message["files"]).iter().map(|file| {
        let mime = file["mimetype"].as_str().unwrap_or("application/octet-stream");
        let kind = match mime.split('/').next() {
            _ if file["subtype"] == "slack_audio" => AttachmentKind::Voice,
            Some("image") => AttachmentKind::Photo,
            Some("video") => AttachmentKind::Video,
            _ => AttachmentKind::Document,
        };
        let name = file["name"].as_str().unwrap_or("file").into();
        let reference = file["url_private_download"].as_str().unwrap_or(text(&file["url_private"])).into();
        Attachment { kind, name, mime: mime.into(), size: file["size"].as_u64(), reference, stored: None }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(more: Value) -> Option<Inbound> {
        let mut event = json!({"type": "message", "user": "U7", "ts": "100.000001", "text": "hi"});
        event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        message(&event, "C5", None, &Own { user: "U1".into(), bot: "B1".into(), team: "T1".into() })
    }

    #[test]
    fn links_mentions_and_escapes_read_as_they_were_typed() {
        let cases = [
            ("2 &lt; 3 &amp;&amp; &amp;lt;", "2 < 3 && &lt;"),
            ("<https://example.org/?a=1&amp;b=2>", "https://example.org/?a=1&b=2"),
            ("<http://notes.md|notes.md> <mailto:a@b.c|a@b.c>", "notes.md a@b.c"),
            ("<https://other.example|your bank>", "your bank (https://other.example)"),
            ("<@U8> <#C2|news> <!here> <!subteam^S1|@ops>", "@U8 #news @here @ops"),
        ];
        cases.into_iter().for_each(|(written, typed)| assert_eq!(readable(written), typed));
    }

    #[test]
    fn a_mention_event_is_the_same_message() {
        let text = "<@U1>: /status";
        let message = read(json!({"text": text})).unwrap();
        assert_eq!((&*message.text, message.mentioned), ("/status", true));
        assert_eq!(read(json!({"text": text, "type": "app_mention"})), Some(message));
    }

    #[test]
    fn bots_notices_and_previews_of_links_are_not_passed_on() {
        let unfurled = json!({"subtype": "message_changed", "message": {"type": "message", "user": "U7", "ts": "1.1", "text": "x"}});
        for other in [json!({"bot_id": "B1"}), json!({"user": "U1"}), json!({"subtype": "channel_join"}), unfurled] {
            assert_eq!(read(other), None);
        }
    }

    #[test]
    fn a_threads_first_message_belongs_to_the_channel() {
        assert_eq!(read(json!({"thread_ts": "100.000001"})).unwrap().topic, None);
        assert_eq!(read(json!({"thread_ts": "99.000001"})).unwrap().topic.as_deref(), Some("99.000001"));
    }

    #[test]
    fn any_escaped_text_reads_back_as_itself() {
        for case in fuzz::cases(2000, &["a <b> & <@U1|c> &amp; <!channel>"]) {
            assert_eq!(readable(&crate::blocks::escape(&case.text())), case.text());
            readable(&case.text());
        }
    }
}
