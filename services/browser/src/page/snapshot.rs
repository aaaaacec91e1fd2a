//! Reads a tab, with all its frames, into a [`Snapshot`].

use std::collections::{HashMap, hash_map::Entry};

use chromiumoxide::cdp::browser_protocol::{
    accessibility::GetFullAxTreeParams,
    dom::{BackendNodeId, DescribeNodeParams},
    page::Frame,
};
use service::ToolError;

use super::{Page, dom::Dom, is_web, layout::Layout, tree::Reader};
use crate::{
    cdp::{self, list},
    outline::{Document, Line, Snapshot, mentions_captcha},
};

const MAX_FRAMES: usize = 30;

/// The frames and layout of each session that has been asked.
type Seen = HashMap<String, (Vec<Frame>, Layout)>;

/// An error page must stay out of reach too: the one for a bad certificate has a link that accepts it.
fn unreadable(frame: &Frame) -> Option<&'static str> {
    let url = &frame.url;
    if frame.unreachable_url.is_some() {
        return Some("it could not be loaded");
    }
    let made_by_a_page =
        url.is_empty() || ["about:blank", "about:srcdoc", "blob:", "data:"].iter().any(|s| url.starts_with(s));
    (!is_web(url) && !made_by_a_page).then_some("it is not a web page")
}

impl Page<'_> {
    pub(super) async fn ensure_readable(&self) -> Result<(), ToolError> {
        let frames = self.frames(&self.session).await?;
        match frames.first().and_then(unreadable) {
            Some(why) => Err(ToolError(format!("Tab {} shows nothing, as {why}. Navigate elsewhere.", self.number))),
            None => Ok(()),
        }
    }

    pub(crate) async fn snapshot(&self) -> Result<Snapshot, ToolError> {
        let mut seen = Seen::new();
        let (document, mut lines) = self.read(&self.session, &self.target, &mut seen).await?;
        let mut at = 0;
        let mut frames = 0;
        while at < lines.len() {
            if lines[at].role == "iframe" {
                frames += 1;
                let inner = if frames > MAX_FRAMES { None } else { self.read_frame(&mut lines[at], &mut seen).await };
                lines[at].states.extend(inner.is_none().then(|| "not read".into()));
                lines.splice(at + 1..at + 1, inner.unwrap_or_default());
            }
            at += 1;
        }
        let (title, url) = self.whereabouts().await?;
        let mut snapshot = Snapshot { document, url, title, lines };
        self.tabs.change(|state| {
            if let Some(tab) = state.tabs.get_mut(&self.number) {
                tab.memory.number(&mut snapshot, &mut state.refs_given);
                tab.entered.observe(&snapshot);
            }
        });
        Ok(snapshot)
    }

    async fn read(&self, session: &str, frame: &str, seen: &mut Seen) -> Result<(Document, Vec<Line>), cdp::Error> {
        let (frames, layout) = match seen.entry(session.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((self.frames(session).await?, self.layout(session).await?)),
        };
        let info = frames.iter().find(|info| info.id.as_ref() == frame);
        let loader = info.map(|info| info.loader_id.inner().clone()).unwrap_or_default();
        let document = Document { session: session.into(), frame: frame.into(), loader };
        if let Some(why) = info.and_then(unreadable) {
            return Ok((document, vec![Line { role: "error".into(), name: why.into(), ..Line::default() }]));
        }
        let whole = GetFullAxTreeParams::builder().frame_id(frame.to_owned()).build();
        let tree = self.cdp.call_for_json(session, whole).await?;
        let lines =
            Reader::read(list(&tree["nodes"]), &document, &Dom::read(layout, frame, self.secrets), self.secrets);
        Ok((document, lines))
    }

    /// Frames come and go, and one that cannot be read must not spoil the page.
    async fn read_frame(&self, owner: &mut Line, seen: &mut Seen) -> Option<Vec<Line>> {
        let outer = &owner.node.document.session;
        let element = DescribeNodeParams::builder().backend_node_id(BackendNodeId::new(owner.node.id)).build();
        let node = self.cdp.call_for_json(outer, element).await.ok()?;
        let frame = node["node"]["frameId"].as_str()?;
        let session = self.with_tab(|tab| tab.remote_frames.get(frame).cloned()).unwrap_or_else(|| outer.clone());
        let (_, mut lines) = self.read(&session, frame, seen).await.ok()?;
        let info = seen.get(&session)?.0.iter().find(|info| info.id.as_ref() == frame)?;
        owner.value = self.secrets.brief(info.url.split('?').next()?, 120);
        // The invisible kind is on many pages and asks nothing of anyone.
        owner.captcha = (owner.captcha || mentions_captcha(&owner.value)) && !info.url.contains("=invisible");
        for line in &mut lines {
            line.depth += owner.depth + 1;
            line.captcha |= owner.captcha;
        }
        Some(lines)
    }
}
