//! Freezing all that a spec names: the base, the holdout and the exposed secret files.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::v1::{Snapshot, Sources};
use agentloop_proto::{Error, ErrorKind, Result, StoreKey, machine_name};
use agentloop_spec::{RelPath, Spec, locate};

use crate::repo::import::import;
use crate::snapshot::folder::{expose_untracked, freeze_holdout, freeze_seed};
use crate::snapshot::frozen::{Freezer, Frozen};
use crate::snapshot::left_out::LeftOut;

/// A snapshot, and the store that it is to be sent to.
pub(crate) struct Parcel {
    pub store: StoreKey,
    pub frozen: Frozen,
}

#[derive(Default)]
pub(crate) struct FrozenJob {
    pub sources: Sources,
    pub parcels: Vec<Parcel>,
    pub secrets_left_out: Vec<RelPath>,
    /// The files of a `seed_dir` that git ignores. Only checks get them.
    pub ignored: Vec<RelPath>,
    /// Those of `expose_to_checks` that match no file.
    pub idle_patterns: Vec<String>,
}

/// `own_folders` are left out wherever they are.
///
/// Workers are given whole stores, so a store's name decides who may see its files. A job that
/// hides a folder never shares a store with one that shows it, and hidden and exposed files each
/// get a store of their own.
pub(crate) fn freeze(spec: &Spec, spec_dir: &Path, own_folders: &[PathBuf]) -> Result<FrozenJob> {
    let real = |written: &str| disk::absolute(&locate(spec_dir, written));
    let holdout_dir = match &spec.holdout {
        Some(holdout) => Some(real(&holdout.dir)?),
        None => None,
    };
    let top = match (&spec.repo, &spec.seed_dir) {
        (Some(repo), _) => Some(real(&repo.path)?),
        (None, Some(seed_dir)) => Some(real(seed_dir)?),
        (None, None) => None,
    };
    if top.is_some() && top == holdout_dir {
        return Err(Error::bad_input(
            "holdout.dir is the job's own folder, so nothing would be hidden. Give it its own",
        ));
    }

    let mut job = FrozenJob::default();
    job.sources.machine = machine_name();
    job.sources.spec_dir = spec_dir.to_string_lossy().into();
    for folder in top.iter().chain(&holdout_dir) {
        job.keep_private(folder);
    }

    let mut skip = own_folders.to_vec();
    skip.extend(holdout_dir.clone());
    let mut left_out = LeftOut::new(spec);
    let base = match &top {
        Some(top) => job.freeze_base(spec, top, &skip, &mut left_out)?,
        None => Freezer::default().finish(),
    };
    job.sources.base = Some(job.add(&format!("{top:?} without {holdout_dir:?}"), base));
    job.idle_patterns = left_out.idle_patterns();
    if let Some(folder) = &holdout_dir {
        let hidden = freeze_holdout(folder, own_folders, &mut left_out)?;
        job.sources.holdout = Some(job.add(&format!("hidden {}", hidden.root), hidden));
    }
    if !left_out.exposed.is_empty() {
        let exposed = left_out.exposed.finish();
        job.sources.exposed = Some(job.add(&format!("exposed {}", exposed.root), exposed));
    }
    let ignored = left_out.ignored.iter().map(RelPath::to_string);
    job.sources.read_only.extend(ignored);
    job.ignored = left_out.ignored;
    job.secrets_left_out = left_out.paths;
    Ok(job)
}

impl FrozenJob {
    fn freeze_base(
        &mut self,
        spec: &Spec,
        top: &Path,
        skip: &[PathBuf],
        left_out: &mut LeftOut,
    ) -> Result<Frozen> {
        let Some(repo) = &spec.repo else {
            return freeze_seed(top, skip, left_out)
                .map_err(|error| error.with_kind(ErrorKind::BadInput));
        };
        let base_ref = repo.base_ref.as_deref().unwrap_or("HEAD");
        let imported = import(top, base_ref, skip, left_out)?;
        expose_untracked(top, skip, left_out)?;
        self.keep_private(&imported.git_dir);
        self.sources.repo = Some(imported.home);
        self.sources.read_only = imported.read_only;
        Ok(imported.frozen)
    }

    fn keep_private(&mut self, folder: &Path) {
        self.sources
            .private_dirs
            .push(folder.to_string_lossy().into());
    }

    fn add(&mut self, store_name: &str, frozen: Frozen) -> Snapshot {
        let store = StoreKey::derive(&[&self.sources.machine, store_name]);
        let snapshot = Snapshot {
            store: store.to_string(),
            tree: frozen.root.to_string(),
        };
        self.parcels.push(Parcel { store, frozen });
        snapshot
    }
}
