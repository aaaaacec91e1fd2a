//! Sends messages over four messengers while it kills and freezes services, fills the disk, wipes the bus's store and
//! makes the fakes fail, and then audits the result.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use bus::names::{CORE, MEMORY, SCHEDULER};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    NATS, Signal, Stack, eventually, eventually_within,
    messenger::{Chat, Fault},
    model::{Answer, ModelRequest},
    process, slack,
};

const VICTIMS: [&str; 8] = [CORE, "telegram", "vk", "discord", "slack", MEMORY, SCHEDULER, NATS];
/// The supervisor backs off from a service that dies sooner after its start.
const STEADY: Duration = Duration::from_millis(5500);
/// The chats alternate between them.
const CHANNELS: [&str; 4] = ["telegram", "vk", "discord", "slack"];
/// They cannot tell that a message is sent again.
const MAY_REPEAT: [&str; 2] = ["telegram", "slack"];
const CHATS_PER_CHANNEL: i64 = 5;
const DISK_MIB: u32 = 256;
/// One kill in so many comes with each further trouble.
const ROUNDS_PER_TROUBLE: usize = 6;
const SETTLING: Duration = Duration::from_secs(240);

pub struct Plan {
    pub seed: u64,
    pub messages: usize,
    pub kills: usize,
}

#[derive(Debug)]
pub struct Findings {
    pub answered: usize,
    pub kills: BTreeMap<&'static str, usize>,
    pub troubles: Troubles,
    pub faults: usize,
    /// Commands that ran, of those that were called.
    pub effects: (usize, usize),
    pub reminders: usize,
    /// Sends to Telegram or Slack whose outcome was unknown, and which show twice.
    pub repeats: usize,
    /// Previews whose send had an unknown outcome, so that nobody could delete them.
    pub lost_previews: usize,
    /// Before and after as many messages again with no kill: open descriptors, and MiB of anonymous memory.
    pub descriptors: (usize, usize),
    pub memory: (f64, f64),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Troubles {
    pub hangs: usize,
    /// None where no small disk can be mounted.
    pub full_disks: usize,
    pub lost_stores: usize,
}

/// What the model has been told, by message: the results of its calls.
type Results = Arc<Mutex<HashMap<String, String>>>;

struct Storm {
    stack: Stack,
    rng: fastrand::Rng,
    /// Each chat, with the names of the messages written in it, in order.
    chats: Vec<(Chat, Vec<String>)>,
    results: Results,
    kills: Vec<(&'static str, Instant)>,
    /// From when to when the disk was full.
    full: Vec<(Instant, Instant)>,
    troubles: Troubles,
    faults: usize,
}

/// Panics at the first broken promise.
pub async fn run(plan: Plan) -> Findings {
    let mut storm = Storm::start(plan.seed).await;
    let processes = storm.stack.processes().len();
    for round in 0..plan.kills {
        let count = plan.messages * (round + 1) / plan.kills - storm.written();
        storm.upset_a_fake();
        match round % ROUNDS_PER_TROUBLE {
            1 => storm.freeze_one(count).await,
            3 => storm.fill_the_disk(count).await,
            5 => storm.lose_the_store(count).await,
            _ => storm.write(count).await,
        }
        storm.kill_one().await;
    }
    storm.settle().await;
    let answered = storm.written();
    let (effects, reminders, repeats) = storm.audit();

    let lost_previews = storm.previews().count();

    // What a killed process leaked has died with it, so leaks are looked for in processes that live on.
    storm.write_calmly(plan.messages / 2).await;
    let before = storm.resources();
    storm.write_calmly(plan.messages).await;
    let after = storm.resources();
    storm.audit();
    assert!(after.0 <= before.0 + 2 * storm.chats.len(), "descriptors grew from {} to {}", before.0, after.0);
    assert!(after.1 <= before.1 + 12.0, "memory grew from {:.1} to {:.1} MiB", before.1, after.1);
    eventually("no process is left over", async || storm.stack.processes().len() == processes).await;
    storm.stack.stop().await;
    eventually("nothing outlives the stack", async || storm.stack.processes().is_empty()).await;

    let mut kills = BTreeMap::new();
    storm.kills.iter().for_each(|(victim, _)| *kills.entry(*victim).or_default() += 1);
    let descriptors = (before.0, after.0);
    let memory = (before.1, after.1);
    Findings {
        answered,
        kills,
        troubles: storm.troubles,
        faults: storm.faults,
        effects,
        reminders,
        repeats,
        lost_previews,
        descriptors,
        memory,
    }
}

/// A message is one word: `say7`, `run8` (a command) or `remind9`. An answer names those that it answers.
fn think(request: &ModelRequest, results: &Results) -> Answer {
    let said = request.assistant_texts().join(" ");
    let words = request.user_texts().into_iter().filter_map(|text| text.lines().last().map(str::to_owned));
    let is_name = |word: &String| {
        ["say", "run", "remind"].iter().any(|kind| word.strip_prefix(kind).is_some_and(|n| n.parse::<u32>().is_ok()))
    };
    let open: Vec<_> = words.filter(is_name).filter(|name| !said.split(' ').any(|word| word == name)).collect();
    let messages = request.messages();
    for name in open.iter().filter(|name| !name.starts_with("say")) {
        let calls_it = |message: &serde_json::Value| message["tool_calls"].to_string().contains(&format!("-{name}-"));
        let Some(at) = messages.iter().position(calls_it) else {
            return match name.starts_with("run") {
                true => Answer::call("exec", json!({"command": format!("make -s NAME=-{name}-")})),
                false => Answer::call(
                    "cron",
                    json!({"action": "add", "name": name, "at": "1s", "text": format!("due-{name}-")}),
                ),
            };
        };
        results.lock().insert(name.clone(), messages[at + 1]["content"].to_string());
    }
    Answer::say(format!("done {}", open.join(" "))).slowly(Duration::from_millis(5))
}

impl Storm {
    async fn start(seed: u64) -> Self {
        let ids: Vec<i64> = (1..=CHATS_PER_CHANNEL).collect();
        let admit = |spell: fn(i64) -> String| json!({"accounts": {"default": {"allowFrom": ids.iter().map(|id| spell(*id)).collect::<Vec<_>>()}}});
        let admitted = admit(|id| id.to_string());
        let stack = Stack::prepare(json!({
            // The guests' programs share files and have no sandbox, so the guard would wait for an owner.
            "guard": {"mode": "off"},
            "agents": {"defaults": {"maxSteps": 200, "sandbox": {"mode": "off"}, "tools": {"allow": ["exec", "cron", "memory_*"]}}},
            "models": {"providers": {"fake": {"models": [{"id": "model", "contextWindow": 10_000_000}]}}},
            "channels": {"telegram": admitted, "vk": admitted, "discord": admitted, "slack": admit(slack::spell)},
        }))
        .await;
        stack.put_state_on_a_small_disk(DISK_MIB).await;
        stack.set_watchdog("3s");
        stack.up().await;
        stack.write("workspace/Makefile", "all:\n\techo $(NAME) >> effects\n");
        stack.write("workspace/effects", "");
        let results = Results::default();
        let shared = results.clone();
        stack.model.set_brain(move |request| think(request, &shared));
        let chats = ids
            .iter()
            .flat_map(|&id| [stack.telegram.user(id), stack.vk.user(id), stack.discord.user(id), stack.slack.user(id)])
            .map(|chat| (chat, Vec::new()))
            .collect();
        let (kills, full, troubles, faults) = Default::default();
        Self { stack, rng: fastrand::Rng::with_seed(seed), chats, results, kills, full, troubles, faults }
    }

    fn written(&self) -> usize {
        self.chats.iter().map(|(_, names)| names.len()).sum()
    }

    /// The pauses are the load's pace: they decide at which step of a turn the next kill lands.
    async fn write(&mut self, count: usize) {
        for _ in 0..count {
            let name = format!(
                "{}{}",
                ["run", "run", "remind", "say", "say", "say", "say", "say"][self.rng.usize(..8)],
                self.written()
            );
            let chat = self.rng.usize(..self.chats.len());
            self.chats[chat].0.writes(&name);
            self.chats[chat].1.push(name);
            tokio::time::sleep(Duration::from_millis(self.rng.u64(..8))).await;
        }
    }

    async fn write_calmly(&mut self, count: usize) {
        for batch in (0..count).step_by(50) {
            self.write(50.min(count - batch)).await;
            self.wait_for_answers().await;
        }
        self.settle().await;
    }

    fn upset_a_fake(&mut self) {
        let stack = &self.stack;
        let times = self.rng.usize(1..4);
        let fault = [Fault::BadGateway, Fault::Drop, Fault::DropAfter, Fault::Flood(1)][self.rng.usize(..4)].clone();
        match self.rng.u8(..10) {
            0 => stack.telegram.fail("sendMessage", fault, times),
            1 => stack.telegram.fail("getUpdates", Fault::BadGateway, 1),
            2 => stack.vk.fail("messages.send", fault, times),
            3 => stack.vk.default_community().expire_key(),
            4 => stack.slack.fail("chat.postMessage", fault, times),
            5 => stack.slack.ask_to_reconnect(),
            6 => stack.discord.fail("create_message", fault, times),
            // A bot cannot find a direct chat that it has never had a message from.
            7 if self.chats_in("discord").all(|chat| !chat.shown().is_empty()) => stack.discord.forget_sessions(),
            7 | 8 => stack.discord.ask_to_reconnect(),
            _ => {
                stack.model.will_fail(503, json!({"error": {"message": "overloaded"}}));
            }
        }
        self.faults += 1;
    }

    fn chats_in(&self, channel: &str) -> impl Iterator<Item = &Chat> {
        let named = self.chats.iter().zip(CHANNELS.into_iter().cycle());
        named.filter(move |(_, own)| *own == channel).map(|((chat, _), _)| chat)
    }

    /// Nobody thaws it: the supervisor must notice.
    async fn freeze_one(&mut self, messages: usize) {
        let victim = VICTIMS[self.troubles.hangs % VICTIMS.len()];
        let pid = self.stack.pid(victim).await;
        self.write(messages / 2).await;
        process::signal(pid, Signal::STOP);
        self.kills.push((victim, Instant::now()));
        self.write(messages - messages / 2).await;
        eventually(&format!("the frozen {victim} is replaced"), async || !process::is_alive(pid)).await;
        self.troubles.hangs += 1;
    }

    /// It fills up in the middle of the work, and every other time a service has to start on it.
    async fn fill_the_disk(&mut self, messages: usize) {
        let Some(disk) = self.stack.small_disk() else { return self.write(messages).await };
        let began = Instant::now();
        disk.fill_but(self.rng.u64(..100_000));
        self.write(messages).await;
        if self.troubles.full_disks % 2 == 1 {
            self.kill_one().await;
        }
        tokio::time::sleep(Duration::from_millis(self.rng.u64(500..1500))).await;
        self.stack.small_disk().inspect(|disk| disk.make_room());
        self.full.push((began, Instant::now()));
        self.troubles.full_disks += 1;
    }

    async fn lose_the_store(&mut self, messages: usize) {
        self.write(messages).await;
        let pid = self.stack.pid(NATS).await;
        // A server that has only just started may not have made it yet.
        let _ = std::fs::remove_dir_all(self.stack.path("state/nats-server/jetstream"));
        process::signal(pid, Signal::KILL);
        eventually("the bus is dead", async || !process::is_alive(pid)).await;
        self.kills.push((NATS, Instant::now()));
        self.troubles.lost_stores += 1;
    }

    async fn kill_one(&mut self) {
        let victim = VICTIMS[self.rng.usize(..VICTIMS.len())];
        let rested = |victim: &&str| {
            self.kills.iter().rfind(|(dead, _)| dead == victim).is_none_or(|(_, at)| at.elapsed() > STEADY)
        };
        let victim = [victim].into_iter().chain(VICTIMS).find(rested).unwrap_or(victim);
        self.stack.kill(victim).await;
        self.kills.push((victim, Instant::now()));
        // The next messages meet a stack that is still coming back, or one that has just done so.
        tokio::time::sleep(Duration::from_millis(self.rng.u64(300..1500))).await;
    }

    /// The finished messages of a chat.
    fn shown(chat: &Chat) -> Vec<String> {
        let messages = chat.shown().into_iter().filter(|message| !message.is_preview());
        messages.map(|message| message.text).collect()
    }

    async fn wait_for_answers(&self) {
        let missing = async || {
            let unanswered = self.chats.iter().flat_map(|(chat, names)| {
                let shown = Self::shown(chat).join(" ");
                let answered: BTreeSet<_> = shown.split(' ').map(str::to_owned).collect();
                names.iter().filter(move |name| !answered.contains(*name))
            });
            Some(unanswered.collect::<Vec<_>>()).filter(|names| !names.is_empty()).map_or(Ok(()), Err)
        };
        eventually_within(SETTLING, "every message is answered", missing).await;
    }

    async fn settle(&self) {
        self.wait_for_answers().await;
        let missing = async || {
            let shown: String = self.chats.iter().flat_map(|(chat, _)| Self::shown(chat)).collect();
            self.promised_reminders()
                .into_iter()
                .find(|name| !shown.contains(&format!("due-{name}-")))
                .map_or(Ok(()), Err)
        };
        eventually_within(SETTLING, "every reminder has come", missing).await;
        let explained =
            async || self.previews().find(|(channel, text)| !self.was_in_doubt(channel, text)).map_or(Ok(()), Err);
        eventually("no preview is left but those whose id was lost", explained).await;
    }

    /// Each with its channel and its first text.
    fn previews(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.chats.iter().zip(CHANNELS.into_iter().cycle()).flat_map(|((chat, _), channel)| {
            let previews = chat.shown().into_iter().filter(|message| message.is_preview());
            previews.map(move |preview| (channel, preview.earlier.into_iter().next().unwrap_or(preview.text)))
        })
    }

    /// Those of which the model was told that they are set.
    fn promised_reminders(&self) -> Vec<String> {
        let refused = |result: &str| {
            ["not running", "went away", "timed out", "disk is full"].iter().any(|words| result.contains(words))
        };
        self.results
            .lock()
            .iter()
            .filter(|(name, result)| name.starts_with("remind") && !refused(result))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Returns the effects, the reminders and the repeats.
    fn audit(&self) -> ((usize, usize), usize, usize) {
        let effects = self.stack.read("workspace/effects");
        let ran: BTreeSet<_> = effects.lines().collect();
        assert_eq!(ran.len(), effects.lines().count(), "a command ran twice");
        let results = self.results.lock().clone();
        let commands: Vec<_> = results.iter().filter(|(name, _)| name.starts_with("run")).collect();
        for (name, result) in &commands {
            assert!(
                ran.contains(format!("-{name}-").as_str())
                    || ["outcome is unknown", "No space left"].iter().any(|words| result.contains(words)),
                "{name} did not run: {result}"
            );
        }
        let mut repeats = 0;
        for ((chat, names), channel) in self.chats.iter().zip(CHANNELS.into_iter().cycle()) {
            let mut firsts: Vec<String> = Vec::new();
            for text in Self::shown(chat) {
                assert!(text.starts_with("done ") || text.contains("due-"), "a stray message: {text}");
                if firsts.contains(&text) {
                    let documented = MAY_REPEAT.contains(&channel) && self.was_in_doubt(channel, &text);
                    assert!(documented, "an undocumented repeat on {channel}: {text}");
                    repeats += 1;
                } else {
                    firsts.push(text);
                }
            }
            let answered: Vec<_> =
                firsts.iter().filter_map(|text| text.strip_prefix("done ")).flat_map(|text| text.split(' ')).collect();
            assert_eq!(answered, *names, "each message is answered once, in order");
            let reminded: Vec<_> =
                firsts.iter().filter_map(|text| text.split("due-").nth(1)?.split('-').next()).collect();
            assert_eq!(reminded.len(), reminded.iter().collect::<BTreeSet<_>>().len(), "a reminder fired twice");
        }
        ((ran.len(), commands.len()), self.promised_reminders().len(), repeats)
    }

    /// Whether the answer to a send of this text was lost, or the channel died before it could note it.
    fn was_in_doubt(&self, channel: &str, text: &str) -> bool {
        let (mut sends, field) = match channel {
            "telegram" => (self.stack.telegram.calls("sendMessage"), "text"),
            "discord" => (self.stack.discord.calls("create_message"), "content"),
            "slack" => (self.stack.slack.calls("chat.postMessage"), "text"),
            _ => (self.stack.vk.calls("messages.send"), "message"),
        };
        sends.retain(|call| call.params[field] == text);
        // A kill is noted only once it has been seen to work, and a fake may read a dead process's request later still.
        let soon_after = |sent: Instant, (victim, at): &(&str, Instant)| {
            let writable = self.full.iter().find(|(from, to)| (*from..*to).contains(&sent)).map_or(sent, |(_, to)| *to);
            *victim == channel && (sent - Duration::from_millis(100)..writable + Duration::from_secs(5)).contains(at)
        };
        sends.iter().any(|call| call.answer_lost || self.kills.iter().any(|kill| soon_after(call.at, kill)))
    }

    /// Open descriptors, and MiB of anonymous memory, over the whole stack.
    fn resources(&self) -> (usize, f64) {
        let pids = self.stack.processes().into_iter().map(|(pid, _)| pid);
        let descriptors = |pid| std::fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count);
        pids.fold((0, 0.0), |(open, memory), pid| {
            (open + descriptors(pid), memory + process::mebibytes(pid, "Pss_Anon"))
        })
    }
}
