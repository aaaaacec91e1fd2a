//! What one call of the tool works with.

use std::time::Instant;

use service::{ToolCall, ToolError};

use crate::{
    arguments::Call,
    browser::Browser,
    page::Page,
    profiles::Profiles,
    scope::{desk, is_private},
};

pub(crate) struct Visit<'a> {
    pub(crate) profiles: &'a Profiles,
    pub(crate) browser: &'a mut Browser,
    pub(crate) arguments: &'a Call,
    pub(crate) call: &'a ToolCall,
    pub(crate) desk: String,
    pub(crate) began: Instant,
}

impl<'a> Visit<'a> {
    pub(crate) fn new(
        profiles: &'a Profiles,
        browser: &'a mut Browser,
        arguments: &'a Call,
        call: &'a ToolCall,
    ) -> Self {
        Self { profiles, browser, arguments, call, desk: desk(&call.scope), began: Instant::now() }
    }

    pub(crate) fn page(&self, number: u32) -> Result<Page<'a>, ToolError> {
        Page::of(self.browser, number, &self.profiles.secrets)
    }

    pub(crate) fn ensure_logins_allowed(&self) -> Result<(), ToolError> {
        if !is_private(&self.call.scope) {
            return Err(ToolError::new("Logins are only for an owner, in a direct chat."));
        }
        if !self.profiles.config.borrow().vault {
            return Err(ToolError::new(
                "Logins are off. The owner can set keepassxc.enabled. Never ask for a password.",
            ));
        }
        Ok(())
    }

    pub(crate) async fn put_picture(&self, png: &[u8]) -> Result<domain::tool::File, ToolError> {
        Ok(self.profiles.service.bus.put_file("screenshot.png", "image/png", png).await?)
    }
}
