//! Finds the programs in a folder, and chooses among them.

use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use wildmatch::WildMatch;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const CXX_EXTENSIONS: [&str; 5] = ["cc", "cpp", "cxx", "c++", "C"];

pub struct Source {
    /// The path of its file or folder, within the top folder.
    pub name: String,
    pub files: Vec<PathBuf>,
    /// Where its own argument lists are, if it has any.
    pub arguments_file: PathBuf,
}

/// One of several equal parts of the work, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: u64,
    count: u64,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Take each subfolder as one program, instead of each source file
    #[arg(long)]
    pub per_folder: bool,
    /// Leave out the files whose name or path matches; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    pub ignore_file: Vec<String>,
    /// Take only this many programs, drawn at random
    #[arg(long, value_name = "COUNT")]
    pub sample: Option<usize>,
    /// The seed of that draw
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Build only the Ith of N equal parts, counted from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("it must be I/N, with I from 1 to N")
    }
}

pub fn is_cxx(file: &Path) -> bool {
    file.extension().is_some_and(|found| CXX_EXTENSIONS.iter().any(|known| found == *known))
}

impl Choice {
    pub fn ignores(&self, file: &Path) -> bool {
        let names =
            [file.as_os_str(), file.file_name().unwrap_or_default()].map(|name| name.to_string_lossy());
        self.ignore_file.iter().any(|pattern| names.iter().any(|name| WildMatch::new(pattern).matches(name)))
    }
}

/// The same folder and choice always give the same programs, whichever machine asks.
pub fn find(top: &Path, choice: &Choice) -> Result<Vec<Source>> {
    ensure!(top.is_dir(), "{} is not a folder", top.display());
    let top = std::path::absolute(top)?;
    let mut found: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&top).sort_by_file_name() {
        let file = entry.with_context(|| format!("cannot list {}", top.display()))?.into_path();
        let inside = file.strip_prefix(&top)?;
        let is_source = is_cxx(&file) || file.extension().is_some_and(|extension| extension == "c");
        if is_source && file.is_file() && !choice.ignores(inside) {
            let program = inside.iter().take(if choice.per_folder { 1 } else { usize::MAX }).collect();
            found.entry(program).or_default().push(file);
        }
    }
    ensure!(!found.is_empty(), "{} holds no C or C++ source file that is not ignored", top.display());
    let mut sources: Vec<Source> = found
        .into_iter()
        .map(|(program, files)| Source {
            name: program.to_string_lossy().into_owned(),
            arguments_file: match top.join(&program) {
                folder if folder.is_dir() => folder.join("args"),
                file => file.with_extension("args"),
            },
            files,
        })
        .collect();
    // In this order, an interrupted build is a random sample too.
    sources.sort_by_cached_key(|source| xxh3_64_with_seed(source.name.as_bytes(), choice.seed));
    sources.truncate(choice.sample.unwrap_or(usize::MAX));
    let Shard { index, count } = choice.shard.unwrap_or(Shard { index: 1, count: 1 });
    Ok(sources.into_iter().skip(index as usize - 1).step_by(count as usize).collect())
}

/// Splits a line as a shell would, but expands nothing.
pub fn argument_list(line: &str) -> Result<Vec<String>> {
    shlex::split(line).with_context(|| format!("the argument list `{line}` has an unclosed quote"))
}

impl Source {
    /// One list for each line of its file. `None` if it has no such file.
    pub fn own_argument_lists(&self) -> Result<Option<Vec<Vec<String>>>> {
        let read = || -> Result<Vec<Vec<String>>> {
            let text = std::fs::read_to_string(&self.arguments_file)?;
            let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
            lines.map(argument_list).collect()
        };
        let lists = self.arguments_file.is_file().then(read).transpose();
        lists.with_context(|| format!("cannot use {}", self.arguments_file.display()))
    }
}
