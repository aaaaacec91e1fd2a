//! How pages and documents show in plain text what only their looks say.

#[derive(Clone, Copy)]
pub(super) enum Mark {
    Struck,
    Raised,
    Lowered,
}

impl Mark {
    pub(super) fn put_on(self, text: &str) -> String {
        let words = text.trim();
        // A footnote's number in brackets stands apart already.
        if words.is_empty() || words.starts_with('[') && !matches!(self, Self::Struck) {
            return text.into();
        }
        let grouped = if words.chars().count() == 1 { words.into() } else { format!("({words})") };
        let marked = match self {
            Self::Struck => format!("~~{words}~~"),
            Self::Raised => format!("^{grouped}"),
            Self::Lowered => format!("_{grouped}"),
        };
        text.replacen(words, &marked, 1)
    }
}

/// A table's row, on one line.
pub(super) fn row(cells: &[String]) -> String {
    let filled = cells.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |last| last + 1);
    let cell = |text: &String| text.trim().replace('|', "\\|").lines().collect::<Vec<_>>().join("<br>");
    match filled {
        0 => String::new(),
        _ => format!("| {} |\n", cells[..filled].iter().map(cell).collect::<Vec<_>>().join(" | ")),
    }
}
