//! The long run of the chaos story.

use llmagent_tests::chaos::{self, Plan};

/// Messages over four messengers while services die or hang, the disk fills and the fakes fail; it fails at the first broken promise
#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    messages: usize,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    kills: u16,
}

pub(crate) async fn run(Args { seed, messages, kills }: Args) {
    println!("{:#?}", chaos::run(Plan { seed, messages, kills: kills.into() }).await);
}
