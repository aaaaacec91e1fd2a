//! The zip of XML parts that an Office or OpenDocument file is.

use std::io::{Cursor, Read};

use domain::{Phrase, phrase};
use roxmltree::{Document, Node};
use zip::{ZipArchive, result::ZipError};

use super::damaged;

/// Unpacked. A book of a thousand pages takes a tenth of this.
const MAX_PART_BYTES: u64 = 64 << 20;

pub(super) struct Package<'a>(ZipArchive<Cursor<&'a [u8]>>);

/// From one part to another, or to an address.
pub(super) struct Link {
    pub(super) id: String,
    /// The last word of its type, such as `footnotes`.
    pub(super) kind: String,
    pub(super) target: String,
}

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, Phrase> {
        ZipArchive::new(Cursor::new(bytes)).map(Self).map_err(damaged)
    }

    /// None: there is no such part.
    pub(super) fn text(&self, name: &str) -> Result<Option<String>, Phrase> {
        let mut archive = self.0.clone();
        let mut bytes = Vec::new();
        match archive.by_name(name) {
            Err(ZipError::FileNotFound) => return Ok(None),
            part => part.map_err(damaged)?.take(MAX_PART_BYTES + 1).read_to_end(&mut bytes).map_err(damaged)?,
        };
        if bytes.len() as u64 > MAX_PART_BYTES {
            return Err(phrase!("office-too-large", mib = MAX_PART_BYTES >> 20));
        }
        Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into()))
    }

    /// Gives `read` the root of a part that must be there.
    pub(super) fn xml<T>(&self, name: &str, read: impl FnOnce(Node) -> T) -> Result<T, Phrase> {
        self.xml_if_there(name, read)?.ok_or_else(|| damaged(format!("it lacks {name}")))
    }

    pub(super) fn xml_if_there<T>(&self, name: &str, read: impl FnOnce(Node) -> T) -> Result<Option<T>, Phrase> {
        let Some(text) = self.text(name)? else { return Ok(None) };
        Ok(Some(read(Document::parse(&text).map_err(damaged)?.root_element())))
    }

    /// Those of the package itself if `part` is empty.
    pub(super) fn links(&self, part: &str) -> Result<Vec<Link>, Phrase> {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let link = |node: Node| {
            let target = attribute(node, "Target")?;
            Some(Link {
                id: attribute(node, "Id")?.into(),
                kind: attribute(node, "Type")?.rsplit('/').next()?.into(),
                target: if attribute(node, "TargetMode") == Some("External") {
                    target.into()
                } else {
                    within(folder, target)
                },
            })
        };
        let links =
            self.xml_if_there(&format!("{folder}_rels/{file}.rels"), |root| root.children().filter_map(link).collect());
        Ok(links?.unwrap_or_default())
    }
}

fn within(folder: &str, path: &str) -> String {
    let mut steps = Vec::new();
    for step in if path.starts_with('/') { "" } else { folder }.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            step => steps.push(step),
        }
    }
    steps.join("/")
}

/// Names are compared without their namespaces, of which each format has had several.
pub(super) fn name<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

pub(super) fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().rfind(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

pub(super) fn child<'a, 'i>(node: Node<'a, 'i>, wanted: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| name(*child) == wanted)
}

pub(super) fn all<'a, 'i>(node: Node<'a, 'i>, wanted: &str) -> impl Iterator<Item = Node<'a, 'i>> {
    node.descendants().filter(move |inner| name(*inner) == wanted)
}
