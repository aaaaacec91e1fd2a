//! The mouse, as events that a page cannot tell from a person's.

use std::time::Duration;

use chromiumoxide::cdp::{
    browser_protocol::{
        dom::GetContentQuadsParams,
        input::{
            DispatchMouseEventParams,
            DispatchMouseEventType::{MouseMoved, MousePressed, MouseReleased},
            MouseButton,
        },
    },
    js_protocol::runtime::CallFunctionOnParams,
};
use serde_json::json;
use service::ToolError;

use super::{Page, helper_call};
use crate::outline::Node;

/// Menus and tooltips open only once the mouse has rested on them.
const HOVER_REST: Duration = Duration::from_millis(600);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gesture {
    Hover,
    Click,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Point {
    pub(crate) x: f64,
    pub(crate) y: f64,
}

impl Page<'_> {
    pub(crate) async fn click(&self, node: &Node) -> Result<(), ToolError> {
        self.reach(node, Gesture::Click).await
    }

    pub(crate) async fn reach(&self, node: &Node, gesture: Gesture) -> Result<(), ToolError> {
        let session = &node.document.session;
        let invisible = || ToolError::new("It is not visible.");
        let aim = CallFunctionOnParams { object_id: Some(self.object(node).await?), ..helper_call("aim", json!([])) };
        let object_id = self.invoke(session, aim).await?.object_id;
        let spot = CallFunctionOnParams {
            object_id: object_id.clone(),
            return_by_value: Some(true),
            ..helper_call("spot", json!([]))
        };
        let spot = self.invoke(session, spot).await?.value.unwrap_or_default();
        let [across, down]: [f64; 2] = serde_json::from_value(spot).map_err(|_| invisible())?;
        // A script knows places only within its own frame. These are within the session's.
        let quads = self.cdp.call(session, GetContentQuadsParams { object_id, ..Default::default() }).await?.quads;
        let along = |axis: usize, part: f64| {
            let corners = || quads.iter().flat_map(|quad| quad.inner().iter().skip(axis).step_by(2).copied());
            let (least, most) = (corners().reduce(f64::min)?, corners().reduce(f64::max)?);
            Some(least + (most - least) * part)
        };
        let (x, y) = along(0, across).zip(along(1, down)).ok_or_else(invisible)?;
        self.gesture(session, Point { x, y }, gesture).await
    }

    /// Where a point of the model's last screenshot is in the window.
    pub(crate) async fn locate(&self, Point { x, y }: Point) -> Result<Point, ToolError> {
        self.ensure_readable().await?;
        let window = self.window().await?;
        let outdated = "A point needs a screenshot of the page as it stands now, so nothing was done. Take one.";
        let view = self.with_tab(|tab| tab.memory.view).filter(|view| view.window == window);
        let view = view.ok_or_else(|| ToolError::new(outdated))?;
        if !(0.0..f64::from(view.width)).contains(&x) || !(0.0..f64::from(view.height)).contains(&y) {
            return Err(ToolError(format!(
                "The screenshot is {}x{} pixels; that point is outside it.",
                view.width, view.height
            )));
        }
        let scale = window.width / f64::from(view.width);
        Ok(Point { x: x * scale, y: y * scale })
    }

    /// `canvas "Seats"`
    pub(crate) async fn under(&self, Point { x, y }: Point) -> Result<String, ToolError> {
        let found = self.run_in_frame(&self.session, &self.target, "under", json!([x, y])).await?;
        let [tag, name] = serde_json::from_value::<[String; 2]>(found)?.map(|text| self.secrets.brief(&text, 200));
        Ok(if name.is_empty() { tag } else { format!("{tag} {}", json!(name)) })
    }

    pub(crate) async fn reach_point(&self, point: Point, gesture: Gesture) -> Result<(), ToolError> {
        self.gesture(&self.session, point, gesture).await
    }

    async fn gesture(&self, session: &str, Point { x, y }: Point, gesture: Gesture) -> Result<(), ToolError> {
        self.dispatch(session, DispatchMouseEventParams::new(MouseMoved, x, y)).await?;
        if gesture == Gesture::Click {
            for kind in [MousePressed, MouseReleased] {
                let at = DispatchMouseEventParams::new(kind, x, y);
                self.dispatch(
                    session,
                    DispatchMouseEventParams { button: Some(MouseButton::Left), click_count: Some(1), ..at },
                )
                .await?;
            }
        } else {
            tokio::time::sleep(HOVER_REST).await;
        }
        Ok(())
    }
}
