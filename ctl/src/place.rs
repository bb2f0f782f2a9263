//! Which queue `ctl` and `mcp` talk to.

use std::path::PathBuf;

use agentloop_coordinator::Mode;
use agentloop_proto::{Error, ErrorKind, Result};
use agentloop_root::Root;
use agentloop_text as text;
use agentloop_worker::read_secret;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};

use crate::connection::Target;
use crate::folders::{given_or_default_root, require_root};
use crate::run_index;
use crate::settings::Settings;

#[derive(Args, Clone)]
pub struct Place {
    /// The queue's folder on this machine, or the folder of a `run`. The service need not be
    /// running [default: queue in your work folder]
    #[arg(long, value_name = "DIR", global = true)]
    root: Option<PathBuf>,
    /// A remote coordinator, as a string from `ctl token create --role operator`
    #[arg(long, value_name = "STRING", global = true)]
    connect: Option<String>,
    /// As --connect, with the string in a file, so that no other process can see it
    #[arg(long, value_name = "PATH", global = true)]
    connect_file: Option<PathBuf>,
    /// The command line itself says where, so no job is looked for elsewhere.
    #[arg(skip)]
    is_named: bool,
}

impl Place {
    /// These options exclude each other, so the flag for one sets aside the others' variables.
    pub fn prefer_flag_to_variable(&mut self, given: &ArgMatches) {
        let is_flag = |id| given.value_source(id) == Some(ValueSource::CommandLine);
        self.is_named = ["root", "connect", "connect_file"].into_iter().any(is_flag);
        if self.is_named {
            self.root.take_if(|_| !is_flag("root"));
            self.connect.take_if(|_| !is_flag("connect"));
            self.connect_file.take_if(|_| !is_flag("connect_file"));
        }
    }

    /// A mistyped `--root` must not become an empty queue, so only some uses may create one.
    pub fn target(&self, settings: &Settings, may_be_new: bool) -> Result<Target> {
        match (&self.root, &self.connect, &self.connect_file) {
            (_, None, None) => {}
            (None, Some(remote), None) => return Ok(Target::Remote(remote.parse()?)),
            (None, None, Some(file)) => return Ok(Target::Remote(read_secret(file)?.parse()?)),
            _ => {
                let message = "give either --root DIR or --connect STRING (or its file), not both";
                return Err(Error::bad_input(message));
            }
        }
        let mut root = given_or_default_root(self.root.as_deref())?;
        let must_exist = self.root.is_some() && !may_be_new;
        if must_exist || root.credential().exists() {
            root = require_root(root.path())?;
        }
        Ok(at(&root, settings))
    }

    /// The latest runs, for a person who has named no queue.
    pub fn runs(&self, most: usize, settings: &Settings) -> Result<Vec<Target>> {
        if self.root.is_some() || self.connect.is_some() || self.connect_file.is_some() {
            return Ok(Vec::new());
        }
        let folders = run_index::latest_folders(most)?;
        Ok(folders.iter().map(|root| at(root, settings)).collect())
    }

    /// The queue, or else the folder of the `run` that has this job.
    pub async fn target_with(&self, job: &str, settings: &Settings) -> Result<Target> {
        let mut runs = Vec::new();
        if !self.is_named {
            runs = run_index::starting_with(job)?;
        }
        if let Some(run) = runs.iter().find(|run| run.job == job) {
            return Ok(at(&run.root, settings));
        }
        let queue = self.target(settings, false)?;
        if runs.is_empty() || has_job(&queue, job).await? {
            return Ok(queue);
        }
        if let [only] = &runs[..] {
            return Ok(at(&only.root, settings));
        }
        Err(Error::bad_input(format!(
            "{} is the start of several jobs: {}. Give more of the id",
            text::quoted(job),
            text::list(runs.iter().map(|run| &run.job), 5)
        )))
    }
}

fn at(root: &Root, settings: &Settings) -> Target {
    Target::Root(settings.coordinator(root, Mode::OneCall).into())
}

async fn has_job(queue: &Target, job: &str) -> Result<bool> {
    match queue.with(async |link| link.job(job).await).await {
        Ok(_) => Ok(true),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}
