//! `semel providers`.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Outcome, print};
use crate::check::provider::{Dialect, Provider};

#[derive(clap::Args)]
pub struct Args {
    /// Print this provider's file
    #[arg(value_parser = dialects())]
    name: Option<Dialect>,
}

pub fn dialects() -> impl TypedValueParser<Value = Dialect> {
    PossibleValuesParser::new(Dialect::all().map(Dialect::name))
        .try_map(|name| name.parse::<Dialect>())
}

pub fn run(args: &Args) -> Outcome {
    match args.name {
        Some(dialect) => print(dialect.text().trim_end()),
        None => print(Vec::from_iter(Dialect::all().map(entry)).join("\n")),
    }
}

/// The first line of a file says what it is for.
fn entry(dialect: Dialect) -> String {
    const INDENT: &str = "            ";
    let provider = Provider::of(dialect);
    let about = dialect.text().lines().next().unwrap_or_default().trim_start_matches("# ");
    let hosts = Vec::from_iter(provider.hosts.iter().map(ToString::to_string)).join(", ");
    let docs = provider
        .docs
        .iter()
        .map(|docs| format!("Follows {}, as of {}.", docs.urls.join(" and "), docs.date));
    let layout = textwrap::Options::new(100).initial_indent(INDENT).subsequent_indent(INDENT);
    let layout = layout.word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false);
    let more = (!hosts.is_empty()).then(|| format!("Hosts: {hosts}")).into_iter().chain(docs);
    let more = more.map(|line| format!("\n{}", textwrap::fill(&line, &layout)));
    format!("{:width$}{about}{}", dialect.name(), String::from_iter(more), width = INDENT.len())
}
