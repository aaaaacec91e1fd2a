//! The terminal's requests to the core.

use std::time::Duration;

use domain::{
    admin::{self, Report, replies},
    session::SessionRow,
};
use serde::{Deserialize, Serialize};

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
    from &[crate::names::CLI], within Duration::from_secs(30);
    admin::GetStatus => Report<replies::Status>, "admin.{to}.status";
    admin::GetWhy => Report<replies::Why>, "admin.{to}.why";
    admin::GetCan => Report<replies::Can>, "admin.{to}.can";
    admin::GetUsage => Report<replies::Usage>, "admin.{to}.usage";
    admin::ListContacts => Report<Vec<replies::Contact>>, "admin.{to}.contacts";
    admin::ListSkills => Report<Vec<replies::Skill>>, "admin.{to}.skills";
    admin::ListSessions => Report<Vec<SessionRow>>, "admin.{to}.sessions";
    admin::GetTranscript => Report<replies::Transcript>, "admin.{to}.transcript";
    admin::DeleteSession => Report<SessionRow>, "admin.{to}.delete-session";
    admin::ListPairings => Report<replies::Pairings>, "admin.{to}.pairings";
    admin::ApprovePairing => Report<replies::Paired>, "admin.{to}.approve-pairing";
    admin::RevokePairing => Report<replies::Revoked>, "admin.{to}.revoke-pairing";
    admin::ListApprovals => Report<Vec<replies::Approval>>, "admin.{to}.approvals";
    admin::Decide => Report<replies::Decided>, "admin.{to}.decide";
    admin::ListOffers => Vec<replies::Offer>, "admin.{to}.offers";
    admin::ImportGrant => (), "admin.{to}.import-grant";
    admin::ImportedSession => (), "admin.{to}.import-session";
}

requests! {
    from &[crate::names::CLI], within Duration::from_secs(15);
    CatchUp => bool, "admin.{to}.catch-up";
}

requests! {
    from &[crate::names::CLI], within Duration::from_secs(10);
    Reload => (), "admin.{to}.reload";
}
