//! Compiles one program with probes, runs it, and joins the counts with its graphs.

use super::confine::Limits;
use super::folder::Recipe;
use super::program::{Mishap, Skipped};
use super::sources::{Source, is_cxx};
use crate::config::{Mode, Settings};
use crate::driver::installation::Clang;
use crate::driver::{self, Language};
use crate::format::Document;
use crate::model::labels;
use crate::request::{self, Extraction, Request};
use crate::store::Store;
use crate::store::extract::Extract;
use anyhow::{Context, Result};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const COMPILER_LIMITS: Limits = Limits { time_limit: 600, memory_limit: 16384 };

pub struct Toolchain {
    pub clang: Clang,
    pub plugin: PathBuf,
}

/// The outer error is ours and ends the build. The inner one is the program's, and only skips it.
type Outcome<T> = Result<Result<T, Skipped>>;

pub struct Measurer<'a> {
    pub toolchain: &'a Toolchain,
    pub recipe: &'a Recipe,
    pub limits: Limits,
}

impl Measurer<'_> {
    pub fn measure(&self, source: &Source) -> Outcome<Vec<Extract>> {
        let scratch = tempfile::Builder::new().prefix("paa-dataset").tempdir();
        let scratch = scratch.context("cannot make a scratch folder; check TMPDIR")?;
        let mut modules = match self.build(source, scratch.path())? {
            Ok(modules) => modules,
            skipped => return Ok(skipped),
        };
        let store = Store::at(scratch.path().join("store"));
        store.prepare_for_runs()?;

        let mut lists = source.own_argument_lists()?.unwrap_or_else(|| self.recipe.argument_lists.clone());
        lists.resize(lists.len().max(1), Vec::new());
        for (index, arguments) in lists.iter().enumerate() {
            if let Err(skipped) = self.run(scratch.path(), index, arguments, &store)? {
                return Ok(Err(skipped));
            }
        }
        let whole =
            store.origins().ok().filter(|_| store.run_files().iter().all(|file| file.damage().is_none()));
        let Some(counts) = whole.map(|origins| origins.total()) else {
            return Ok(Err(Skipped {
                mishap: Mishap::Crashed,
                detail: "it wrote over its own counts".into(),
            }));
        };
        for function in modules.iter_mut().flat_map(|module| &mut module.functions) {
            for labelled in &mut function.graphs {
                labelled.tallies = labels::tallies(function.id, &labelled.graph, &counts);
            }
        }
        Ok(Ok(modules))
    }

    /// A program of one file is compiled and linked in one command, which is a little quicker.
    fn build(&self, source: &Source, scratch: &Path) -> Outcome<Vec<Extract>> {
        let (alone, mut modules, mut objects) = (source.files.len() == 1, Vec::new(), Vec::new());
        let link = |command: &mut Command| {
            command.args(&self.recipe.flags).args(["-lm", "-o"]).arg(scratch.join("program"));
        };
        for (index, file) in source.files.iter().enumerate() {
            let [extract, object] =
                ["extract", "o"].map(|extension| scratch.join(format!("{index}.{extension}")));
            let (ignored, pointee_sizes) = (self.recipe.ignored_functions.clone(), self.recipe.pointee_sizes);
            let request = Request {
                extraction: Some(Extraction { file: extract.clone().into(), ignored, pointee_sizes }),
                ..Request::new(&Settings { mode: Mode::Collect, store: None, ..Settings::default() })
            };
            let mut command = self.compiler(is_cxx(file));
            driver::load_plugin(&mut command, &self.toolchain.plugin);
            command
                .arg(format!("-O{}", self.recipe.opt_level))
                .arg(file)
                .env(request::VARIABLE, request.encode());
            if alone {
                link(&mut command);
            } else {
                command.args(&self.recipe.flags).args(["-c", "-o"]).arg(&object);
            }
            if let Err(skipped) = compile(&mut command, scratch)? {
                return Ok(Err(skipped));
            }
            let Some(module) = Extract::read_if_present(&extract).ok().flatten() else {
                return Ok(Err(Skipped {
                    mishap: Mishap::FailedToCompile,
                    detail: "the plugin stood aside".into(),
                }));
            };
            modules.push(module);
            objects.push(object);
        }
        if alone {
            return Ok(Ok(modules));
        }
        let mut command = self.compiler(source.files.iter().any(|file| is_cxx(file)));
        link(command.args(objects));
        Ok(compile(&mut command, scratch)?.map(|()| modules))
    }

    fn compiler(&self, cxx: bool) -> Command {
        let plain = self.toolchain.clang.command(if cxx { Language::Cxx } else { Language::C });
        let mut command = COMPILER_LIMITS.command(plain.get_program());
        command.args(plain.get_args()).arg("-w");
        command
    }

    /// Any exit status is a result. Only a signal is a crash.
    fn run(&self, scratch: &Path, index: usize, arguments: &[String], store: &Store) -> Outcome<()> {
        let folder = scratch.join(format!("run-{index}"));
        std::fs::create_dir(&folder)?;
        let mut command = self.limits.command(scratch.join("program").as_os_str());
        command.args(arguments).current_dir(&folder).env("PAA_STORE", store.root());
        command.env("HOME", &folder).env("TMPDIR", &folder);
        let skipped =
            |mishap, what: String| Err(Skipped { mishap, detail: format!("{what}, given {arguments:?}") });
        Ok(match self.limits.run(&mut command)?.map(|status| status.signal()) {
            None => skipped(Mishap::TimedOut, format!("still running after {} s", self.limits.time_limit)),
            Some(Some(signal)) => skipped(Mishap::Crashed, format!("signal {signal}")),
            Some(None) => Ok(()),
        })
    }
}

fn compile(command: &mut Command, scratch: &Path) -> Outcome<()> {
    let log = scratch.join("errors");
    if COMPILER_LIMITS
        .run(command.stderr(std::fs::File::create(&log)?))?
        .is_some_and(|status| status.success())
    {
        return Ok(Ok(()));
    }
    let errors = String::from_utf8_lossy(&std::fs::read(log)?).into_owned();
    let first = errors.lines().find(|line| line.contains("error") || line.contains("undefined reference"));
    let detail = first.unwrap_or("the compiler did not finish").chars().take(300).collect();
    Ok(Err(Skipped { mishap: Mishap::FailedToCompile, detail }))
}
