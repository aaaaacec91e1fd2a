//! The one place where the terminal opens a service's database: a service with a damaged one cannot be asked.

use std::{collections::BTreeSet, path::Path};

use bus::{
    names::{CORE, MCP, MEMORY, SCHEDULER},
    services,
};
use config::Home;
use service::db::{self, Condition, Fault, Loss};
use sqlx::{migrate, migrate::Migrator};

use super::{Finding, files::children};

const CHECK: &str = "databases";
/// A channel sets a damaged one aside by itself.
const LEDGER: &str = "ledger";

/// The migrations with which its service opens a database. None: it is a plugin's.
fn migrator(service: &str, name: &str) -> Option<Migrator> {
    match (service, name) {
        (CORE, "journal") => Some(migrate!("../agent-core/migrations")),
        (MEMORY, "memory") => Some(migrate!("../memory/migrations")),
        (SCHEDULER, "scheduler") => Some(migrate!("../scheduler/migrations")),
        (MCP, "mcp") => Some(migrate!("../mcp/migrations")),
        (_, LEDGER) if services::row(service).as_messenger().is_some() => {
            Some(migrate!("../../shared/channel/migrations"))
        }
        _ => None,
    }
}

pub(super) async fn examine(home: &Home) -> Vec<Finding> {
    let mut findings = Vec::new();
    for state in children(&home.root().join("state")) {
        let service = state.file_name().unwrap_or_default().to_string_lossy();
        for name in db::names(&state).collect::<BTreeSet<_>>() {
            findings.extend(one(&state, &service, &name).await);
        }
    }
    findings
}

async fn one(state: &Path, service: &str, name: &str) -> Option<Finding> {
    let migrator = migrator(service, name);
    let mut verdict = db::examine(state, name, migrator.as_ref()).await;
    if !matches!(verdict, Ok(Condition::Whole)) {
        // Its service may have started or stopped meanwhile.
        verdict = db::examine(state, name, migrator.as_ref()).await;
    }
    let is_rebuilt = name == LEDGER && migrator.is_some();
    let said = |words: &str| format!("state/{service}/{name}.sqlite {words}");
    let put_back = "stop llmagent, and put it back or `llmagent restore` a backup, unless you moved it away on purpose";
    Some(match verdict.map_err(|error| error.fault) {
        Ok(Condition::Absent) => return None,
        Ok(Condition::Vanished) if is_rebuilt => return None,
        Ok(Condition::Vanished) => {
            Finding::warning(CHECK, said("has vanished; the next start begins it empty"), put_back)
        }
        Ok(Condition::Whole) if Loss::of(state, name).is_some() => {
            Finding::warning(CHECK, said("had vanished, and was begun empty"), put_back)
        }
        Ok(Condition::Whole) => Finding::ok(CHECK, said("is whole")),
        Ok(Condition::IndexDamaged) => Finding::warning(
            CHECK,
            said("has its data, and a damaged search index"),
            "restart llmagent, which rebuilds it",
        ),
        // Whether its service may open it is a matter of its folder's check.
        Err(Fault::Forbidden) => Finding::warning(
            CHECK,
            said("was not checked, because you may not open it"),
            "run doctor as the user that runs llmagent",
        ),
        Err(fault) if fault.is_damage() && is_rebuilt => Finding::warning(
            CHECK,
            said(&fault.to_string()),
            "restart llmagent, which sets it aside and begins a new one",
        ),
        Err(fault) => Finding::error(CHECK, said(&fault.to_string()), fault.remedy()),
    })
}
