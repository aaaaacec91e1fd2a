//! Chromium's description of how a session's documents are laid out, and where a secret is drawn in them.

use std::collections::HashSet;

use chromiumoxide::cdp::browser_protocol::dom_snapshot::CaptureSnapshotParams;
use serde_json::Value;

use super::{Page, dom::STYLES};
use crate::{
    cdp::{self, list, text},
    secrets::Secrets,
};

/// Of every document in one session, with shadow trees included.
pub(super) struct Layout(Value);

pub(super) fn index(value: &Value) -> usize {
    value.as_u64().map_or(usize::MAX, |index| index as usize)
}

impl Page<'_> {
    pub(super) async fn layout(&self, session: &str) -> Result<Layout, cdp::Error> {
        let styles = CaptureSnapshotParams::new(STYLES.map(String::from).into());
        self.cdp.call_for_json(session, styles).await.map(Layout)
    }
}

impl Layout {
    pub(super) fn string(&self, at: &Value) -> &str {
        text(&self.0["strings"][index(at)])
    }

    pub(super) fn document(&self, frame: &str) -> Option<&Value> {
        list(&self.0["documents"]).iter().find(|document| self.string(&document["frameId"]) == frame)
    }

    /// The frame and node of each element that draws a secret, or a part of one.
    pub(super) fn showing(&self, secrets: &Secrets) -> HashSet<(String, i64)> {
        let mut showing = HashSet::new();
        for document in list(&self.0["documents"]) {
            let nodes = &document["nodes"];
            let layout = &document["layout"];
            let mut drawn = String::new();
            let mut spans = Vec::new();
            let mut draw = |node: usize, words: &Value| {
                let start = drawn.len();
                drawn.push_str(self.string(words));
                spans.extend((drawn.len() > start).then_some((start..drawn.len(), node)));
            };
            for (node, words) in list(&layout["nodeIndex"]).iter().zip(list(&layout["text"])) {
                draw(index(&nodes["parentIndex"][index(node)]), words);
            }
            for fields in [&nodes["inputValue"], &nodes["textValue"]] {
                list(&fields["index"]).iter().zip(list(&fields["value"])).for_each(|(n, value)| draw(index(n), value));
            }
            for (node, attributes) in list(&nodes["attributes"]).iter().enumerate() {
                let shown = |pair: &&[Value]| matches!(self.string(&pair[0]), "placeholder" | "alt" | "label");
                list(attributes).chunks_exact(2).filter(shown).for_each(|pair| draw(node, &pair[1]));
            }
            for found in secrets.find(&drawn) {
                let touched = spans.iter().filter(|(span, _)| span.start < found.end && found.start < span.end);
                let ids = touched.filter_map(|(_, node)| nodes["backendNodeId"][*node].as_i64());
                showing.extend(ids.map(|id| (self.string(&document["frameId"]).to_owned(), id)));
            }
        }
        showing
    }
}
