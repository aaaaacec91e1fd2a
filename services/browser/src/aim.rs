//! What an action is aimed at: a ref, some words on the page, or a point on a screenshot.

use domain::text::{outside, shorten};
use service::ToolError;

use crate::{
    arguments::Action,
    outline::{Line, Snapshot},
    page::{Gesture, Page, Point},
    visit::Visit,
};

const MATCHES_SHOWN: usize = 8;

pub(crate) enum Aim {
    Nothing,
    Line(Line),
    Point {
        /// In the window.
        at: Point,
        /// The point as it was given, and the element there.
        label: String,
        /// The page has a CAPTCHA, and a point may be anywhere.
        captcha: bool,
    },
}

impl Aim {
    pub(crate) fn line(&self) -> Option<&Line> {
        if let Self::Line(line) = self { Some(line) } else { None }
    }

    pub(crate) fn under_point(&self) -> &str {
        if let Self::Point { label, .. } = self { label } else { "" }
    }

    pub(crate) fn may_be_captcha(&self) -> bool {
        matches!(self, Self::Line(Line { captcha: true, .. }) | Self::Point { captcha: true, .. })
    }

    /// An element may read differently `now` than when the model last saw it.
    pub(crate) fn label(&self, now: &Snapshot) -> Option<String> {
        match self {
            Self::Nothing => None,
            Self::Line(line) => {
                Some(now.lines.iter().find(|new| new.control && new.node == line.node).unwrap_or(line).label())
            }
            Self::Point { label, .. } => Some(label.clone()),
        }
    }

    pub(crate) async fn reach(&self, page: &Page<'_>, gesture: Gesture) -> Result<(), ToolError> {
        match self {
            Self::Nothing => Err(ToolError::new("This action needs `ref`.")),
            Self::Line(line) => page.reach(&line.node, gesture).await,
            Self::Point { at, .. } => page.reach_point(*at, gesture).await,
        }
    }
}

impl Visit<'_> {
    pub(crate) async fn aim(&self, page: &Page<'_>) -> Result<Aim, ToolError> {
        let arguments = self.arguments;
        if let Some(point) = arguments.point() {
            // It also forgets a screenshot of an earlier document.
            let captcha = page.snapshot().await?.lines.iter().any(|line| line.captcha);
            let at = page.locate(point).await?;
            return Ok(Aim::Point {
                at,
                label: format!("◎ {}, {} {}", point.x, point.y, page.under(at).await?),
                captcha,
            });
        }
        let line = match arguments.reference()? {
            Some(reference) => Some(page.line(reference).await?),
            None => None,
        };
        let words = arguments.words().filter(|_| matches!(arguments.action, Action::Click | Action::Hover));
        let Some(words) = words else { return Ok(line.map_or(Aim::Nothing, Aim::Line)) };
        let mut lines = page.snapshot().await?.lines;
        lines.retain(|other| line.as_ref().is_none_or(|line| line.node == other.node));
        match (reading(&lines, words).as_slice(), line) {
            ([only], _) => Ok(Aim::Line(only.clone())),
            ([], Some(_)) => {
                Err(ToolError::new("That ref does not read as `text`, so nothing was done. Give the ref alone."))
            }
            ([], None) => Err(ToolError::new("Nothing on the page reads as `text`. Take a snapshot.")),
            (several, _) => {
                let shown: Vec<_> =
                    several.iter().take(MATCHES_SHOWN).map(|line| shorten(&line.render(), 150)).collect();
                let (count, shown) = (several.len(), outside("page", &shown.join("\n")));
                Err(ToolError(format!(
                    "{count} things read so, and nothing was done. Give a ref, or more words.\n{shown}"
                )))
            }
        }
    }
}

/// The lines, or parts of lines, that read as `words`; failing those, the ones that have them.
fn reading(lines: &[Line], words: &str) -> Vec<Line> {
    let wanted = shorten(words, usize::MAX).to_lowercase();
    let has = |text: &str| text.to_lowercase().contains(&wanted);
    let mut found = Vec::new();
    // Only a line's name is surely free of secrets, so a piece counts only if the name has the words too.
    for line in
        lines.iter().filter(|line| (line.control || line.role == "heading" || line.role == "text") && has(&line.name))
    {
        let pieces = line.pieces.iter().filter(|piece| has(&piece.words) && line.pieces.len() > 1);
        let before = found.len();
        found.extend(pieces.map(|piece| {
            let name = if line.name.contains(&piece.words) { &piece.words } else { &line.name };
            let mut part = Line { name: name.clone(), ..line.clone() };
            part.node.id = piece.id;
            part
        }));
        found.extend((found.len() == before).then(|| line.clone()));
    }
    for is_better in
        [&|line: &Line| line.name.to_lowercase() == wanted, &(|line: &Line| line.control) as &dyn Fn(&Line) -> bool]
    {
        if found.iter().any(is_better) {
            found.retain(is_better);
        }
    }
    found
}
