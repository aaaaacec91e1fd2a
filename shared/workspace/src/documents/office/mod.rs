//! Word, Excel and PowerPoint files and their OpenDocument kin, as text.

mod numbering;
mod open_document;
mod open_xml;
mod package;
mod sheets;

use calamine::Reader;
use domain::{Phrase, phrase};

use self::package::Package;

const ZIP: &[u8] = b"PK\x03\x04";
/// Of Office before 2007, and of any Office file that has a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";
/// What stands where a chart or an embedded file is.
const OBJECT: &str = "[a chart or another object, not shown]\n";

pub(super) fn may_be(bytes: &[u8]) -> bool {
    bytes.starts_with(ZIP) || bytes.starts_with(COMPOUND_FILE)
}

pub(super) fn read(bytes: &[u8]) -> Result<String, Phrase> {
    if bytes.starts_with(COMPOUND_FILE) {
        return sheets::read(
            calamine::Xls::new(std::io::Cursor::new(bytes)).map_err(|_| phrase!("office-old-or-locked"))?,
        );
    }
    let package = Package::open(bytes)?;
    let open_document = package.text("mimetype")?.unwrap_or_default();
    let main = package.links("")?.into_iter().find(|link| link.kind == "officeDocument").map(|link| link.target);
    let text = match (open_document.contains("opendocument"), main.unwrap_or_default().as_str()) {
        (true, _) if package.text("META-INF/manifest.xml")?.is_some_and(|it| it.contains("encryption-data")) => {
            return Err(phrase!("office-old-or-locked"));
        }
        (true, _) if open_document.contains("spreadsheet") => sheets::open::<calamine::Ods<_>>(bytes)?,
        (true, _) => open_document::read(&package)?,
        (_, main) if main.starts_with("word/") => open_xml::document(&package, main)?,
        (_, main) if main.starts_with("ppt/") => open_xml::slides(&package, main)?,
        (_, "xl/workbook.bin") => sheets::open::<calamine::Xlsb<_>>(bytes)?,
        (_, main) if main.starts_with("xl/") => sheets::open::<calamine::Xlsx<_>>(bytes)?,
        _ => return Err(super::why_unreadable(bytes, "")),
    };
    // A word is often cut into runs, and each was marked by itself.
    Ok(text.replace("~~~~", ""))
}

fn damaged(cause: impl std::fmt::Display) -> Phrase {
    phrase!("office-damaged", cause = domain::text::shorten(&cause.to_string(), 120))
}

/// What stands where a picture is.
fn picture(description: Option<&str>) -> String {
    let description = description.map(str::trim).filter(|words| !words.is_empty());
    format!("[picture, not shown{}]", description.map(|words| format!(": {words}")).unwrap_or_default())
}
