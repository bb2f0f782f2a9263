//! Giving each kind of command the folders of the tools in `tools.toml`.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_exec::{Access, Environment, Plan, variable_name};
use agentloop_proto::{Context, Result};

use crate::environment;
use crate::folder::is_real_folder;
use crate::settings::without_credentials;
use crate::tools::{Tool, Variables, inside, tools};

pub struct Caches<'a> {
    /// It says where the user's folders are.
    host_env: &'a Environment,
    /// Holds the job's own folder for each tool. Only `refresh` can write it.
    own: PathBuf,
    /// Holds stand-ins for those of the user's folders whose settings hold a credential.
    cleaned: PathBuf,
    /// Whether `refresh` has run since setup did.
    is_refreshed: bool,
}

impl<'a> Caches<'a> {
    pub fn new(host_env: &'a Environment, scratch: &Path) -> Self {
        Self {
            host_env,
            own: scratch.join("packages"),
            cleaned: scratch.join("settings"),
            is_refreshed: false,
        }
    }

    pub fn go_back_to_users(&mut self) {
        self.is_refreshed = false;
    }

    /// Before each `refresh`, so that it finds nothing that an earlier one left.
    pub fn start_afresh(&mut self) -> Result<()> {
        disk::remove(&self.own)?;
        disk::create_folder(&self.own)?;
        self.is_refreshed = true;
        for tool in tools() {
            let Some(users) = tool.users_folder(self.host_env) else {
                continue;
            };
            let own = self.own.join(&tool.name);
            copy_settings(tool, &users, &own)?;
            link_folders(tool, &users, &own)?;
        }
        Ok(())
    }

    pub fn for_setup(&self, env: &mut Environment) {
        for tool in tools() {
            set(env, &tool.always);
            set(env, &tool.installing);
        }
    }

    /// Every tool is moved, since a script or a make target can start any of them.
    pub fn for_refresh(&self, env: &mut Environment, plan: Option<&mut Plan>) {
        self.for_setup(env);
        for tool in tools() {
            set(env, &tool.refreshing);
            point_at(env, &tool.moved_by, &self.own.join(&tool.name));
        }
        if let Some(plan) = plan {
            self.allow_reading_users(plan);
            plan.allow(&self.own, Access::Write);
        }
    }

    pub fn for_unconfined(&self, env: &mut Environment) {
        for tool in tools() {
            set(env, &tool.always);
            if let Some(own) = self.refreshed_folder(tool) {
                point_at(env, &tool.moved_by, &own);
            }
        }
    }

    /// `throwaway` is an empty folder that lasts as long as the command.
    pub fn for_confined(
        &self,
        env: &mut Environment,
        plan: &mut Plan,
        throwaway: &Path,
    ) -> Result<()> {
        self.for_unconfined(env);
        self.allow_reading_users(plan);
        plan.allow(&self.own, Access::Read);
        plan.allow(throwaway, Access::Write);
        for tool in tools() {
            let empty = throwaway.join(&tool.name);
            if tool.always_writes {
                point_at(env, &tool.moved_by, &empty);
            }
            if let Some(filled) = self.folder_to_read(tool, plan)? {
                point_at(env, &tool.found_by, &filled);
                link_folders(tool, &filled, &empty)?;
            }
            if !plan.network {
                set(env, &tool.offline);
            }
        }
        if !plan.network {
            environment::forget_proxies(env);
        }
        Ok(())
    }

    /// It is asked for each command, because setup may have been the first to make a folder.
    fn allow_reading_users(&self, plan: &mut Plan) {
        for tool in tools() {
            let Some(users) = tool.users_folder(self.host_env) else {
                continue;
            };
            for part in &tool.packages {
                plan.allow(&inside(&users, part), Access::Read);
            }
        }
    }

    /// A tool may look for settings in each folder above the workspace, and so find the user's. If
    /// the sandbox can only refuse it those, and not hide them, it would give up.
    pub fn keep_from_users_settings(&self, env: &mut Environment, plan: &Plan) {
        if plan.traits.has_private_folders {
            return;
        }
        let job_folder = self.own.ancestors().nth(2).unwrap_or(&self.own);
        for tool in tools() {
            point_at(env, &tool.looks_no_higher, job_folder);
        }
    }

    /// Where a confined command finds the tool's packages and settings.
    fn folder_to_read(&self, tool: &Tool, plan: &mut Plan) -> Result<Option<PathBuf>> {
        if let Some(own) = self.refreshed_folder(tool) {
            return Ok(Some(own));
        }
        let Some(users) = tool.users_folder(self.host_env) else {
            return Ok(None);
        };
        let mut settings = tool.settings.iter();
        if cfg!(unix) && settings.any(|name| plan.hides(&users.join(name))) {
            let stand_in = self.cleaned.join(&tool.name);
            disk::remove(&stand_in)?;
            copy_settings(tool, &users, &stand_in)?;
            for part in &tool.packages {
                let (link, target) = (stand_in.join(part), users.join(part));
                if target.exists() {
                    let target = target.as_os_str().as_encoded_bytes();
                    disk::create_link(&link, target).cannot("create", &link)?;
                }
            }
            plan.allow(&stand_in, Access::Read);
            return Ok(Some(stand_in));
        }
        let has_packages = tool.packages.iter().any(|part| is_filled(&users, part));
        Ok(has_packages.then_some(users))
    }

    /// The job's own folder, if `refresh` fetched something with this tool.
    fn refreshed_folder(&self, tool: &Tool) -> Option<PathBuf> {
        let own = self.own.join(&tool.name);
        // What is linked was there before any fetch.
        let is_linked = |part: &str| tool.linked.iter().any(|linked| linked.starts_with(part));
        let mut fetched = tool.packages.iter().filter(|part| !is_linked(part));
        (self.is_refreshed && fetched.any(|part| is_filled(&own, part))).then_some(own)
    }
}

fn copy_settings(tool: &Tool, from: &Path, to: &Path) -> Result<()> {
    for name in &tool.settings {
        if let Some(content) = disk::read_if_present(&from.join(name))? {
            disk::replace(&to.join(name), without_credentials(&content))?;
        }
    }
    Ok(())
}

fn is_filled(folder: &Path, part: &str) -> bool {
    // A folder that cannot be listed is of no use to the tool either.
    let entries = folder.join(part).read_dir();
    entries.is_ok_and(|mut entries| entries.next().is_some())
}

fn set(env: &mut Environment, variables: &Variables) {
    for (name, value) in variables {
        env.insert(variable_name(name), value.clone());
    }
}

fn point_at(env: &mut Environment, variables: &Variables, folder: &Path) {
    for (name, value) in variables {
        let value = value.replace("{}", &folder.to_string_lossy());
        env.insert(variable_name(name), value);
    }
}

/// On Windows, where we make no links, the tool fetches these again.
fn link_folders(tool: &Tool, from: &Path, to: &Path) -> Result<()> {
    if cfg!(unix) {
        for pattern in &tool.linked {
            let names: Vec<&str> = pattern.split('/').collect();
            link_entries(from, to, &names)?;
        }
    }
    Ok(())
}

/// The folders themselves are made anew, so that the tool can put its locks in them.
fn link_entries(from: &Path, to: &Path, pattern: &[&str]) -> Result<()> {
    for name in disk::names_in(from) {
        let entry = from.join(&name);
        let copy = to.join(&name);
        match pattern {
            [] if name.ends_with(".lck") || name.ends_with(".lock") => {}
            [] => {
                disk::create_folder(to)?;
                let target = entry.as_os_str().as_encoded_bytes();
                disk::create_link(&copy, target).cannot("create", &copy)?;
            }
            [first, rest @ ..] if (*first == "*" || *first == name) && is_real_folder(&entry) => {
                link_entries(&entry, &copy, rest)?;
            }
            _ => {}
        }
    }
    Ok(())
}
