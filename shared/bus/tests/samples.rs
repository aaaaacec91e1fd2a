//! The samples are what released programs and other people's plugins send and expect. Add to them; never edit one to
//! make a test pass, because services upgrade one at a time.
#![allow(clippy::unwrap_used, reason = "a helper fails its test by panicking")]

use std::path::Path;

use domain::{admin, inbound, outbound, tool};
use llmagent_bus::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// One file of `samples/`. Each entry is taken out as it is checked.
struct Samples(Map<String, Value>);

impl Samples {
    fn of(module: &str) -> Self {
        Self(serde_json::from_str(&read(&format!("samples/{module}.json"))).unwrap())
    }

    fn message<M: Message>(mut self) -> Self {
        survive::<M>(&self.0.remove(M::SUBJECT).unwrap()["messages"]);
        self
    }

    fn request<R: Request>(self) -> Self {
        survive::<R::Reply>(&self.0[R::SUBJECT]["replies"]);
        self.message::<R>()
    }

    fn slice<T: Serialize + DeserializeOwned>(mut self, name: &str) -> Self {
        survive::<T>(&self.0.remove(name).unwrap());
        self
    }

    fn and_no_more(self) {
        assert!(self.0.is_empty(), "unchecked: {:?}", self.0.keys().collect::<Vec<_>>());
    }
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Parsing alone would pass a renamed field, which takes its default. So each must also come out again.
fn survive<T: Serialize + DeserializeOwned>(samples: &Value) {
    for sample in samples.as_array().unwrap() {
        let parsed = T::deserialize(sample).unwrap_or_else(|error| panic!("{error}: {sample}"));
        let written = serde_json::to_value(parsed).unwrap();
        assert!(is_within(sample, &written), "{sample}\nbecame\n{written}");
    }
}

fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| is_within(old, new)))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn what_channels_and_plugins_exchange_with_the_core_still_parses() {
    Samples::of("inbox").message::<inbound::Arrival>().request::<Arrivals>().and_no_more();
    Samples::of("files").request::<files::PutPart>().request::<files::GetPart>().and_no_more();
    Samples::of("channels")
        .request::<outbound::Delivery>()
        .message::<outbound::Live>()
        .request::<channels::Fetch>()
        .request::<channels::GetAccounts>()
        .request::<channels::Link>()
        .and_no_more();
    Samples::of("tools")
        .request::<tool::Announcement>()
        .request::<tool::ToolCall>()
        .request::<tools::Cancel>()
        .request::<tools::GetNotes>()
        .request::<tools::Events>()
        .and_no_more();
    Samples::of("lifecycle")
        .request::<lifecycle::GetConfig>()
        .request::<lifecycle::GetHealth>()
        .request::<lifecycle::Restart>()
        .request::<lifecycle::GetMeasures>()
        .request::<lifecycle::Alert>()
        .message::<lifecycle::Ended>()
        .and_no_more();
}

#[test]
fn requests_to_each_service_still_parse() {
    Samples::of("core")
        .request::<admin::GetStatus>()
        .request::<admin::GetWhy>()
        .request::<admin::GetCan>()
        .request::<admin::GetUsage>()
        .request::<admin::ListContacts>()
        .request::<admin::ListSkills>()
        .request::<admin::ListSessions>()
        .request::<admin::GetTranscript>()
        .request::<admin::DeleteSession>()
        .request::<admin::ListPairings>()
        .request::<admin::ApprovePairing>()
        .request::<admin::RevokePairing>()
        .request::<admin::ListApprovals>()
        .request::<admin::Decide>()
        .request::<admin::ListOffers>()
        .request::<admin::ImportGrant>()
        .request::<admin::ImportedSession>()
        .request::<core::CatchUp>()
        .request::<core::Reload>()
        .and_no_more();
    Samples::of("console")
        .request::<admin::GetChat>()
        .request::<admin::GetRights>()
        .request::<console::ListServices>()
        .request::<console::RestartService>()
        .request::<console::GetMetrics>()
        .request::<console::ListTurns>()
        .request::<console::FindMessages>()
        .request::<console::GetSpending>()
        .request::<console::Examine>()
        .and_no_more();
    Samples::of("scheduler")
        .request::<scheduler::AddJob>()
        .request::<scheduler::EditJob>()
        .request::<scheduler::ListJobs>()
        .request::<scheduler::ChangeJob>()
        .request::<scheduler::RunJob>()
        .request::<scheduler::ListRuns>()
        .and_no_more();
    Samples::of("memory")
        .request::<memory::Add>()
        .request::<memory::Search>()
        .request::<memory::List>()
        .request::<memory::Forget>()
        .request::<memory::Import>()
        .request::<memory::GetBacklog>()
        .request::<memory::GetIndexed>()
        .request::<memory::Undo>()
        .request::<memory::Command>()
        .request::<memory::GetTidyWork>()
        .request::<memory::Tidy>()
        .request::<memory::FindShowings>()
        .request::<memory::Withhold>()
        .request::<memory::ChangeNoteFile>()
        .and_no_more();
    Samples::of("mcp")
        .request::<mcp::ListServers>()
        .request::<mcp::BeginLogin>()
        .request::<mcp::FinishLogin>()
        .request::<mcp::Logout>()
        .and_no_more();
    Samples::of("vault")
        .request::<vault::FindLogins>()
        .request::<vault::CreateLogin>()
        .request::<vault::ProbeVault>()
        .and_no_more();
    Samples::of("browser").request::<browser::Lend>().request::<browser::ProbeBrowser>().and_no_more();
}

#[test]
fn each_services_config_still_parses() {
    Samples::of("slices")
        .slice::<slices::Channel>("channel")
        .slice::<slices::Memory>("memory")
        .slice::<slices::Scheduler>("scheduler")
        .slice::<slices::Mcp>("mcp")
        .slice::<slices::Browser>("browser")
        .slice::<slices::Vault>("vault")
        .slice::<slices::Web>("web")
        .and_no_more();
}

#[test]
fn every_subject_has_a_sample() {
    let is_subject = |text: &&str| text.contains(".{to}") || text.contains(".{from}");
    for source in std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = source.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        for subject in read(&format!("src/{module}.rs")).split('"').filter(is_subject) {
            assert!(Samples::of(module).0.contains_key(subject), "add {subject} to samples/{module}.json");
        }
    }
}
