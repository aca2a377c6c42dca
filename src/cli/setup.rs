//! `paa setup` and `paa completions`: what `cargo install` does not install.

use super::{Arguments, Context, output};
use crate::store::replace_file;
use anyhow::{Context as _, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use std::path::PathBuf;

const MAN_PAGES: [(&str, &str); 4] = [
    ("man1/paa.1", include_str!("../../man/paa.1")),
    ("man1/paa-cc.1", include_str!("../../man/paa-cc.1")),
    ("man1/paa-c++.1", include_str!("../../man/paa-cc.1")),
    ("man5/paa.yaml.5", include_str!("../../man/paa.yaml.5")),
];
const COMPLETIONS: [(&str, Shell); 3] = [
    ("bash-completion/completions/paa", Shell::Bash),
    ("zsh/site-functions/_paa", Shell::Zsh),
    ("fish/vendor_completions.d/paa.fish", Shell::Fish),
];

#[derive(clap::Args)]
pub struct Options {
    /// Install under PREFIX/share. By default, man pages go beside the programs' folder and
    /// completions in your data folder, where man and the shells look
    #[arg(long)]
    prefix: Option<PathBuf>,
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "paa", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub fn run(context: &Context, options: &Options) -> Result<()> {
    let (for_man, for_shells) = match &options.prefix {
        Some(prefix) => (prefix.join("share"), prefix.join("share")),
        None => {
            let program = std::env::current_exe()?;
            let data = directories::BaseDirs::new()
                .context("there is no home folder; give --prefix")?
                .data_dir()
                .to_owned();
            (
                program
                    .ancestors()
                    .nth(2)
                    .context("paa is not in a bin folder; give --prefix")?
                    .join("share"),
                data,
            )
        }
    };
    let pages = MAN_PAGES.map(|(name, text)| (for_man.join("man").join(name), text.to_owned()));
    let mut written = Vec::new();
    for (path, text) in
        pages.into_iter().chain(COMPLETIONS.map(|(name, shell)| (for_shells.join(name), completions(shell))))
    {
        path.parent()
            .map(std::fs::create_dir_all)
            .transpose()
            .with_context(|| format!("cannot make the folder of {}", path.display()))?;
        replace_file(&path, text.as_bytes())?;
        written.push(path.display().to_string());
    }
    output::show_either(
        &format!("Installed:\n  {}", written.join("\n  ")),
        &serde_json::json!({ "installed": written }),
        context.json,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::KEYS;

    /// The words after `.It MACRO`, which is how the pages list commands, options and keys.
    fn listed(page: &str, item: &str) -> Vec<String> {
        let mut words: Vec<String> = page
            .lines()
            .filter_map(|line| Some(line.strip_prefix(item)?.split(' ').next()?.to_owned()))
            .collect();
        words.sort();
        words.dedup();
        words
    }

    fn sorted(words: impl Iterator<Item = String>) -> Vec<String> {
        words.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    #[test]
    fn the_man_page_lists_exactly_the_real_commands_and_options() {
        let mut paa = Arguments::command();
        paa.build();
        let mut commands: Vec<_> = paa.get_subcommands().filter(|command| !command.is_hide_set()).collect();
        commands.extend(
            commands
                .clone()
                .into_iter()
                .flat_map(|command| command.get_subcommands())
                .filter(|inner| !inner.is_hide_set()),
        );
        assert_eq!(
            listed(MAN_PAGES[0].1, ".It Cm "),
            sorted(commands.iter().map(|command| command.get_name().to_owned()))
        );
        let options = commands.into_iter().chain([&paa]).flat_map(|command| command.get_arguments());
        assert_eq!(
            listed(MAN_PAGES[0].1, ".It Fl -"),
            sorted(options.filter_map(|option| Some(option.get_long()?.to_owned())))
        );
    }

    #[test]
    fn the_man_pages_list_exactly_the_real_settings() {
        assert_eq!(listed(MAN_PAGES[3].1, ".It Ic "), sorted(KEYS.iter().map(|key| key.name.to_owned())));
        assert_eq!(listed(MAN_PAGES[1].1, ".It Ev "), sorted(KEYS.iter().map(|key| key.variable())));
    }
}
