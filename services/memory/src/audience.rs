//! Who may read what. Every entry lies on the partition of one audience in one space.

use bus::{
    memory::{View, Whose},
    slices,
};
use domain::{Address, memory::PROFILE_PREFIX, tool::Scope};

pub(crate) const SHARED: &str = "shared";
/// Note files, and what is added from the terminal.
pub(crate) const OWNERS: &str = "owners";

/// The entries of one space that one audience may read. The database calls it a shelf.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Partition {
    pub(crate) space: String,
    pub(crate) audience: String,
}

impl Partition {
    pub(crate) fn new(space: &str, audience: &str) -> Self {
        Self { space: space.into(), audience: audience.into() }
    }

    /// Where a turn's own words go. A turn that acts for nobody has no partition.
    pub(crate) fn of_turn(scope: &Scope) -> Option<Self> {
        let audience = match scope {
            Scope { group: true, conversation, .. } => format!("group:{conversation}"),
            Scope { person, .. } if !person.is_empty() => personal(scope.filed_under()),
            Scope { owner: true, .. } => OWNERS.into(),
            _ => return None,
        };
        Some(Self::new(&scope.space, &audience))
    }

    /// A profile other than `USER.md` is its person's alone.
    pub(crate) fn of_file(space: &str, file: &str) -> Self {
        Self::new(space, &file.strip_prefix(PROFILE_PREFIX).map_or(OWNERS.into(), personal))
    }

    pub(crate) fn of_view(view: &View, config: &slices::Memory) -> Self {
        let audience = match &view.of {
            Whose::Owners => OWNERS.into(),
            Whose::Person(name) => present_partition(&person_named(name, config), config),
            Whose::Everyone => SHARED.into(),
        };
        Self::new(&space_named(view.space.as_deref(), config), &audience)
    }
}

/// The partitions that one reader may read.
#[derive(Debug)]
pub(crate) struct Readable {
    pub(crate) space: String,
    /// A JSON array. Unset: every audience.
    pub(crate) audiences: Option<String>,
}

impl Readable {
    pub(crate) fn of_turn(scope: &Scope, config: &slices::Memory) -> Self {
        let own = Partition::of_turn(scope).map(|partition| partition.audience).into_iter();
        if scope.group {
            return Self::with(&scope.space, own);
        }
        let owners = scope.owner.then(|| OWNERS.to_owned());
        Self::with(&scope.space, own.chain(former_partitions(&scope.person, config)).chain(owners))
    }

    pub(crate) fn of_view(view: &View, config: &slices::Memory) -> Self {
        let space = space_named(view.space.as_deref(), config);
        let people = match &view.of {
            Whose::Owners => config.owners.iter().chain([&config.terminal]).cloned().collect(),
            Whose::Person(name) => vec![person_named(name, config)],
            Whose::Everyone => return Self { space, audiences: None },
        };
        let owns = |person: &String| config.owners.contains(person) || *person == config.terminal;
        let owners = people.iter().any(owns).then(|| OWNERS.to_owned());
        let own = people
            .iter()
            .flat_map(|person| former_partitions(person, config).chain([present_partition(person, config)]));
        Self::with(&space, own.chain(owners))
    }

    /// The conversations in which an entry of this audience may have come up.
    pub(crate) fn of_readers(audience: &str, space: Option<String>, config: &slices::Memory) -> Self {
        let of = match (audience, audience.strip_prefix("person:")) {
            (_, Some(key)) => {
                let renamed = config.filed_as.iter().find(|(_, filed_as)| *filed_as == key);
                Whose::Person(renamed.map_or(key, |(person, _)| person).into())
            }
            (OWNERS, _) => Whose::Owners,
            (SHARED, _) => Whose::Everyone,
            _ => return Self::with(&space_named(space.as_deref(), config), std::iter::once(audience.into())),
        };
        Self::of_view(&View { space, of }, config)
    }

    pub(crate) fn only(partition: &Partition) -> Self {
        Self { space: partition.space.clone(), audiences: Some(serde_json::json!([partition.audience]).to_string()) }
    }

    fn with(space: &str, audiences: impl Iterator<Item = String>) -> Self {
        let audiences: serde_json::Value = audiences.chain([SHARED.into()]).collect();
        Self { space: space.into(), audiences: Some(audiences.to_string()) }
    }
}

fn personal(person: &str) -> String {
    format!("person:{person}")
}

fn present_partition(person: &str, config: &slices::Memory) -> String {
    personal(config.filed_as.get(person).map_or(person, String::as_str))
}

/// What a person stored before entering the addressbook, or as a contact who has become part of them.
fn former_partitions<'a>(person: &'a str, config: &'a slices::Memory) -> impl Iterator<Item = String> + 'a {
    config.contacts.iter().filter(move |(_, contact)| *contact == person).map(|(identity, _)| personal(identity))
}

fn person_named(name: &str, config: &slices::Memory) -> String {
    let name = name.parse::<Address>().map_or_else(|_| name.trim().to_owned(), |address| address.identity());
    let listed = || config.contacts.values().find(|contact| contact.to_lowercase() == name.to_lowercase());
    config.contacts.get(&name).or_else(listed).unwrap_or(&name).clone()
}

fn space_named(name: Option<&str>, config: &slices::Memory) -> String {
    let name = name.map_or(config.default_space.as_str(), str::trim);
    config
        .spaces
        .iter()
        .find(|space| space.eq_ignore_ascii_case(name))
        .map_or_else(|| name.to_lowercase(), Clone::clone)
}
