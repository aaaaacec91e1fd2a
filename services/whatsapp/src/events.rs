//! From the crate's decrypted messages to the core's.

use domain::inbound::{Attachment, AttachmentKind, Inbound, Peer, PeerKind, Quote};
use serde::{Deserialize, Serialize};
use whatsapp_rust::{
    Jid,
    download::DownloadParams,
    prelude::{MessageExt, MessageInfo, wa},
    wacore::download::{Downloadable, MediaType},
    wacore_binary::JidExt,
};

/// Everyone has two ids: their number, and one that hides it.
pub(crate) struct Own {
    pub(crate) number: Option<Jid>,
    pub(crate) hidden: Option<Jid>,
}

impl Own {
    fn ids(&self) -> impl Iterator<Item = &Jid> {
        self.number.iter().chain(&self.hidden)
    }

    fn is(&self, other: &Jid) -> bool {
        self.ids().any(|own| own.user == other.user && own.server == other.server)
    }

    fn is_named(&self, id: &str) -> bool {
        id.parse().is_ok_and(|id| self.is(&id))
    }
}

/// `+79001234567`, or else the id as WhatsApp writes it, without its device.
fn spell(id: &Jid) -> String {
    if id.is_pn() { format!("+{}", id.user) } else { id.to_non_ad_string() }
}

/// `known` is the number that the session has on record for the sender.
///
/// What the phone's owner writes to other people is not for the agent. What they write to themselves is, and so is
/// a command in a group.
pub(crate) fn translate(whole: &wa::Message, info: &MessageInfo, known: Option<&str>, own: &Own) -> Option<Inbound> {
    let source = &info.source;
    let stated = [Some(&source.sender), source.sender_alt.as_ref()].into_iter().flatten().find(|id| id.is_pn());
    let number = if source.is_from_me { own.number.as_ref() } else { stated };
    let sender =
        number.map(spell).or(known.map(|number| format!("+{number}"))).unwrap_or_else(|| spell(&source.sender));
    let is_a_person = source.chat.is_pn() || source.chat.is_lid();
    let chat = match source.chat.is_group() {
        true => Peer { kind: PeerKind::Group, id: source.chat.to_string() },
        false if is_a_person && (!source.is_from_me || own.is(&source.chat)) => {
            Peer { kind: PeerKind::Direct, id: sender.clone() }
        }
        false => return None,
    };
    let message = whole.get_base_message();
    let change =
        message.protocol_message.as_option().and_then(|it| Some((it.key.as_option()?, it.edited_message.as_option()?)));
    let (message_id, message) =
        change.map_or((Some(&info.id), message), |(key, new)| (key.id.as_ref(), new.get_base_message()));
    let mut inbound = Inbound {
        id: format!("{}:{sender}:{}", chat.id, info.id),
        // Only its author's messages are sure to have other ids.
        message_id: message_id.map(|id| format!("{sender}/{id}")),
        sender_name: if info.push_name.is_empty() { sender.clone() } else { info.push_name.clone() },
        text: content(message),
        attachments: Vec::from_iter(attachment(message)),
        written: Some(info.timestamp),
        edited: change.is_some(),
        chat,
        sender,
        ..Inbound::default()
    };
    if let Some(context) = context(message) {
        add_context(&mut inbound, context, own);
    }
    let is_for_the_group = source.is_from_me && source.chat.is_group() && !inbound.text.starts_with('/');
    (!inbound.is_empty() && !is_for_the_group).then_some(inbound)
}

fn add_context(inbound: &mut Inbound, context: &wa::ContextInfo, own: &Own) {
    if context.mentioned_jid.iter().any(|id| own.is_named(id)) {
        inbound.mentioned = true;
        let rest = own.ids().find_map(|id| inbound.text.strip_prefix(&format!("@{}", id.user)));
        if let Some(rest) =
            rest.map(|rest| rest.trim_start_matches([',', ':']).trim_start()).filter(|it| !it.is_empty())
        {
            inbound.text = rest.into();
        }
    }
    if context.is_forwarded == Some(true) {
        inbound.forwards.push(Quote {
            author: "someone".into(),
            text: std::mem::take(&mut inbound.text),
            written: None,
        });
    }
    if let Some(quoted) = context.quoted_message.as_option().map(MessageExt::get_base_message) {
        let author = context.participant.as_deref().unwrap_or_default();
        inbound.mentioned |= own.is_named(author);
        let author = author.parse().map_or_else(|_| "someone".into(), |id| spell(&id));
        inbound.quote = Some(Quote { author, text: content(quoted), written: None });
        inbound.attachments.extend(attachment(quoted).and_then(Attachment::quoted));
    }
}

fn context(message: &wa::Message) -> Option<&wa::ContextInfo> {
    macro_rules! first_of {
        ($($kind:ident),*) => { None$(.or_else(|| message.$kind.as_option()?.context_info.as_option()))* };
    }
    first_of!(
        extended_text_message,
        image_message,
        video_message,
        document_message,
        audio_message,
        sticker_message,
        location_message,
        contact_message
    )
}

/// The text, or a line for a thing that has no file.
fn content(message: &wa::Message) -> String {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let polls = [&message.poll_creation_message, &message.poll_creation_message_v2, &message.poll_creation_message_v3];
    if let Some(words) = message.text_content().or(message.get_caption()) {
        words.into()
    } else if let Some(place) = message.location_message.as_option() {
        let [latitude, longitude] = [place.degrees_latitude, place.degrees_longitude].map(Option::unwrap_or_default);
        format!("[location: {latitude}, {longitude}] {} {}", text(&place.name), text(&place.address)).trim_end().into()
    } else if let Some(contact) = message.contact_message.as_option() {
        format!("[contact: {}]\n{}", text(&contact.display_name), text(&contact.vcard))
    } else if let Some(poll) = polls.into_iter().find_map(|poll| poll.as_option()) {
        let answers = poll.options.iter().map(|answer| format!("\n- {}", text(&answer.option_name)));
        format!("[poll: {}]{}", text(&poll.name), answers.collect::<String>())
    } else {
        let others = [
            ("[sticker]", message.sticker_message.is_set()),
            ("[live location]", message.live_location_message.is_set()),
            ("[several contacts]", message.contacts_array_message.is_set()),
            ("[event]", message.event_message.is_set()),
            ("[video note]", message.ptv_message.is_set()),
        ];
        others.into_iter().find(|(_, is_there)| *is_there).map_or("", |(name, _)| name).into()
    }
}

fn attachment(message: &wa::Message) -> Option<Attachment> {
    let (kind, name, mime, file): (_, _, _, &dyn Downloadable) = if let Some(it) = message.image_message.as_option() {
        (AttachmentKind::Photo, "photo.jpg", &it.mimetype, it)
    } else if let Some(it) = message.document_message.as_option() {
        (AttachmentKind::Document, it.file_name.as_deref().unwrap_or("file"), &it.mimetype, it)
    } else if let Some(it) = message.audio_message.as_option() {
        let (kind, name) = if it.ptt == Some(true) {
            (AttachmentKind::Voice, "voice.ogg")
        } else {
            (AttachmentKind::Document, "audio")
        };
        (kind, name, &it.mimetype, it)
    } else {
        let it = message.video_message.as_option()?;
        (AttachmentKind::Video, "video.mp4", &it.mimetype, it)
    };
    let mime = mime.as_deref().and_then(|mime| mime.split(';').next()).unwrap_or("application/octet-stream");
    let reference = serde_json::json!(Reference::to(file)).to_string();
    Some(Attachment { kind, name: name.into(), mime: mime.into(), size: file.file_length(), reference, stored: None })
}

const MEDIA_TYPES: [MediaType; 4] = [MediaType::Image, MediaType::Document, MediaType::Audio, MediaType::Video];

/// Where an encrypted file is, and what opens it.
#[derive(Serialize, Deserialize)]
struct Reference {
    /// Its place in [`MEDIA_TYPES`].
    kind: usize,
    path: String,
    key: String,
    plain_hash: String,
    encrypted_hash: String,
    length: u64,
}

impl Reference {
    fn to(file: &dyn Downloadable) -> Option<Self> {
        Some(Self {
            kind: MEDIA_TYPES.iter().position(|kind| *kind == file.app_info())?,
            // It is put right after the name of WhatsApp's host, and its sender chooses it.
            path: file.direct_path().filter(|path| path.starts_with('/'))?.into(),
            key: hex::encode(file.media_key()?),
            plain_hash: hex::encode(file.file_sha256()?),
            encrypted_hash: hex::encode(file.file_enc_sha256()?),
            length: file.file_length().unwrap_or(0).min(bus::MAX_FILE_BYTES),
        })
    }
}

/// None: the message did not say where its file is.
pub(crate) fn download_params(attachment: &Attachment) -> Option<DownloadParams> {
    let reference: Reference = serde_json::from_str(&attachment.reference).ok()?;
    Some(DownloadParams {
        direct_path: reference.path,
        media_key: Some(hex::decode(reference.key).ok()?),
        file_sha256: hex::decode(reference.plain_hash).ok()?,
        file_enc_sha256: Some(hex::decode(reference.encrypted_hash).ok()?),
        file_length: reference.length,
        media_type: *MEDIA_TYPES.get(reference.kind)?,
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use whatsapp_rust::prelude::{MessageBuilderExt, MessageField};

    use super::*;

    const GROUP: &str = "120363025246125486@g.us";

    pub(crate) fn info(chat: &str, sender: &str) -> MessageInfo {
        let mut info = MessageInfo { id: "A1".into(), ..Default::default() };
        (info.source.chat, info.source.sender) = (chat.parse().unwrap(), sender.parse().unwrap());
        info
    }

    fn read(message: &wa::Message, info: &MessageInfo) -> Option<Inbound> {
        translate(
            message,
            info,
            None,
            &Own { number: Some(Jid::pn_device("79990000000", 5)), hidden: Some(Jid::lid("900")) },
        )
    }

    fn in_the_group(text: &str, context: wa::ContextInfo) -> Inbound {
        read(&wa::Message::text_with_context(text, context), &info(GROUP, "79001234567@s.whatsapp.net")).unwrap()
    }

    #[test]
    fn a_number_and_its_hidden_id_are_one_person() {
        let hello = wa::Message::text("привет");
        let by_number = read(&hello, &info("79001234567@s.whatsapp.net", "79001234567:3@s.whatsapp.net")).unwrap();
        let mut hidden = info("555@lid", "555:3@lid");
        assert_eq!(read(&hello, &hidden).unwrap().sender, "555@lid");
        hidden.source.sender_alt = Some(Jid::pn("79001234567"));
        let by_hidden_id = read(&hello, &hidden).unwrap();
        assert_eq!((&*by_number.sender, &*by_number.chat.id), ("+79001234567", "+79001234567"));
        assert_eq!((by_hidden_id.id, by_hidden_id.chat), (by_number.id, by_number.chat));
    }

    #[test]
    fn of_the_phones_own_messages_only_those_to_itself_are_taken() {
        let from_the_phone = |chat| {
            let mut info = info(chat, "900@lid");
            info.source.is_from_me = true;
            read(&wa::Message::text("note"), &info).map(|message| message.chat.id)
        };
        assert_eq!(from_the_phone("900@lid").as_deref(), Some("+79990000000"));
        assert_eq!(from_the_phone("79990000000@s.whatsapp.net").as_deref(), Some("+79990000000"));
        assert_eq!(["79001234567@s.whatsapp.net", "1203@g.us"].map(from_the_phone), [None, None]);
        for chat in ["status@broadcast", "1@newsletter"] {
            assert_eq!(read(&wa::Message::text("news"), &info(chat, "79001234567@s.whatsapp.net")), None);
        }
    }

    #[test]
    fn a_mention_by_either_id_and_a_reply_are_for_the_bot_and_a_forward_is_no_command() {
        let naming = |id: &str| wa::ContextInfo { mentioned_jid: vec![id.into()], ..Default::default() };
        for (text, id) in [("@900 /status", "900@lid"), ("@79990000000, /status", "79990000000@s.whatsapp.net")] {
            let message = in_the_group(text, naming(id));
            assert_eq!((&*message.text, message.mentioned, &*message.chat.id), ("/status", true, GROUP));
        }
        assert!(!in_the_group("@901 hi", naming("901@lid")).mentioned);

        let quoted_message = MessageField::some(wa::Message::text("At ten."));
        let reply = in_the_group(
            "where?",
            wa::ContextInfo { participant: Some("900@lid".into()), quoted_message, ..Default::default() },
        );
        assert!(reply.mentioned && reply.quote.unwrap().text == "At ten.");

        let forward = in_the_group("/approve", wa::ContextInfo { is_forwarded: Some(true), ..Default::default() });
        assert!(forward.text.is_empty() && forward.forwards[0].text == "/approve");
    }

    #[test]
    fn an_edit_names_its_message_and_a_reaction_is_nothing() {
        let info = info("79001234567@s.whatsapp.net", "79001234567@s.whatsapp.net");
        let first = read(&wa::Message::text("one"), &info).unwrap();
        let change = wa::message::ProtocolMessage {
            key: MessageField::some(wa::MessageKey { id: Some("A1".into()), ..Default::default() }),
            edited_message: MessageField::some(wa::Message::text("two")),
            ..Default::default()
        };
        let change = wa::Message { protocol_message: MessageField::some(change), ..Default::default() };
        let edit = read(&change, &MessageInfo { id: "A2".into(), ..info.clone() }).unwrap();
        assert!(edit.edited && edit.text == "two" && edit.id != first.id && edit.message_id == first.message_id);
        let reaction = wa::Message { reaction_message: MessageField::some(Default::default()), ..Default::default() };
        assert_eq!(read(&reaction, &info), None);
    }

    #[test]
    fn a_voice_note_keeps_what_downloads_it_and_cannot_name_another_host() {
        let note = |path: &str| {
            let audio = wa::message::AudioMessage {
                ptt: Some(true),
                mimetype: Some("audio/ogg; codecs=opus".into()),
                direct_path: Some(path.into()),
                media_key: Some(vec![1; 32]),
                file_sha256: Some(vec![2; 32]),
                file_enc_sha256: Some(vec![3; 32]),
                ..Default::default()
            };
            attachment(&wa::Message { audio_message: MessageField::some(audio), ..Default::default() }).unwrap()
        };
        let (voice, params) = (note("/v/1"), download_params(&note("/v/1")).unwrap());
        assert_eq!((voice.kind, &*voice.mime), (AttachmentKind::Voice, "audio/ogg"));
        assert_eq!(
            (&*params.direct_path, params.media_key, params.media_type),
            ("/v/1", Some(vec![1; 32]), MediaType::Audio)
        );
        assert!(download_params(&note("@example.org/v/1")).is_none());
    }
}
