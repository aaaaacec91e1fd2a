//! The terminal's requests to the core, some of which the console makes too.

use std::time::Duration;

use domain::{
    admin::{self, Report, replies},
    session::SessionRow,
};
use serde::{Deserialize, Serialize};

use crate::names::{CLI, WEB};

/// Answered once `listener` has taken every event so far, note files on disk included; or after some seconds,
/// with `false`.
#[derive(Debug, Serialize, Deserialize)]
pub struct CatchUp {
    pub listener: String,
}

/// Answered once the files as they are now have been applied; refused with their errors.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reload {}

requests! {
    from &[CLI, WEB], within Duration::from_secs(30);
    admin::GetStatus => Report<replies::Status>, "admin.{to}.status";
    admin::GetWhy => Report<replies::Why>, "admin.{to}.why";
    admin::GetUsage => Report<replies::Usage>, "admin.{to}.usage";
    admin::ListSessions => Report<Vec<SessionRow>>, "admin.{to}.sessions";
    admin::ListPairings => Report<replies::Pairings>, "admin.{to}.pairings";
    admin::ListApprovals => Report<Vec<replies::Approval>>, "admin.{to}.approvals";
    admin::Decide => Report<replies::Decided>, "admin.{to}.decide";
}

requests! {
    from &[CLI], within Duration::from_secs(30);
    admin::GetCan => Report<replies::Can>, "admin.{to}.can";
    admin::ListContacts => Report<Vec<replies::Contact>>, "admin.{to}.contacts";
    admin::ListSkills => Report<Vec<replies::Skill>>, "admin.{to}.skills";
    admin::GetTranscript => Report<replies::Transcript>, "admin.{to}.transcript";
    admin::DeleteSession => Report<SessionRow>, "admin.{to}.delete-session";
    admin::ApprovePairing => Report<replies::Paired>, "admin.{to}.approve-pairing";
    admin::RevokePairing => Report<replies::Revoked>, "admin.{to}.revoke-pairing";
    admin::ListOffers => Vec<replies::Offer>, "admin.{to}.offers";
    admin::ImportGrant => (), "admin.{to}.import-grant";
    admin::ImportedSession => (), "admin.{to}.import-session";
}

requests! {
    from &[CLI], within Duration::from_secs(15);
    CatchUp => bool, "admin.{to}.catch-up";
}

requests! {
    from &[CLI], within Duration::from_secs(10);
    Reload => (), "admin.{to}.reload";
}
