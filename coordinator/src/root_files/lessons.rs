//! Lessons. The file is the truth: people may edit it, and we only add to its end or comment out a line that we added.
//!
//! Whether a lesson helps can be told only from jobs that did not get it. So after its first few jobs, chance decides
//! which jobs get a model's lesson, until there are enough of both kinds to judge it, once.

use std::path::{Path, PathBuf};

use agentloop_disk as disk;
use agentloop_proto::v1::{Lesson, Sources, Status};
use agentloop_proto::{Context, JobId, Result, digest};
use agentloop_text as text;

use crate::Core;
use crate::store::{Endings, Exposure, JobRow, LessonRecord, Standing, Transaction};

/// The share of a prompt that lessons may take.
const PROMPT_BYTES: usize = 2000;
const JOBS_BEFORE_TRIAL: u32 = 10;
const JOBS_ON_EACH_SIDE: u32 = 20;
const HEADING: &str = "# Lessons\n\n<!-- One to a line. The last ones go into later prompts. Edit or delete as you like. -->\n\n";
const RETIRED: &str = "<!-- Retired, as jobs did no better with it: ";

impl LessonRecord {
    fn exposure(&self, job: &JobId, lesson: &str) -> Exposure {
        match self.standing == Standing::OnTrial && self.shown.jobs >= JOBS_BEFORE_TRIAL {
            // A hash, so that a job which moves to another worker stays on its side.
            true if *digest(format!("{job} {lesson}")) < *"8" => Exposure::With,
            true => Exposure::Without,
            false => Exposure::Shown,
        }
    }

    fn count(&mut self, exposure: Exposure, passed: bool, calls: u32) {
        let add = |sum: &mut Endings| {
            *sum = Endings {
                jobs: sum.jobs + 1,
                passed: sum.passed + u32::from(passed),
                calls: sum.calls + calls,
            }
        };
        match exposure {
            Exposure::Shown => add(&mut self.shown),
            Exposure::With => [&mut self.shown, &mut self.with].into_iter().for_each(add),
            Exposure::Without => add(&mut self.without),
        }
        let (with, without) = (self.with, self.without);
        if self.standing == Standing::OnTrial && with.jobs.min(without.jobs) >= JOBS_ON_EACH_SIDE {
            // More passes, or as many with fewer calls.
            let helps = (with.passed * without.jobs, without.calls * with.jobs)
                > (without.passed * with.jobs, with.calls * without.jobs);
            self.standing = if helps {
                Standing::Kept
            } else {
                Standing::Retired
            };
        }
    }
}

struct LessonsFile {
    path: PathBuf,
    name: String,
    content: String,
}

impl LessonsFile {
    fn read(path: PathBuf) -> Result<Self> {
        let bytes = disk::read_if_present(&path)?.unwrap_or_default();
        let content = text::decode_exactly(&bytes).cannot("read", &path)?.into();
        Ok(Self {
            name: path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            content,
            path,
        })
    }

    fn lessons(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.content.lines().filter_map(lesson_on)
    }

    fn append(&mut self, lesson: &str) {
        let line_end = if self.content.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let gap = if self.content.is_empty() {
            HEADING
        } else if self.content.ends_with('\n') {
            ""
        } else {
            line_end
        };
        self.content += &format!("{gap}- {lesson}{line_end}");
    }

    fn retire(&mut self, key: &str) {
        let retire = |line: &str| match lesson_on(line).filter(|lesson| essence(lesson) == key) {
            Some(lesson) => format!("{RETIRED}{lesson} -->{}", &line[line.trim_end().len()..]),
            None => line.into(),
        };
        self.content = self.content.split_inclusive('\n').map(retire).collect();
    }
}

impl Core {
    fn lessons_path(&self, sources: &Sources) -> PathBuf {
        let top = self.config.root.shared();
        let Some(home) = &sources.repo else {
            return top.join("lessons.md");
        };
        let name = home
            .path
            .trim_end_matches(['/', '\\'])
            .rsplit(['/', '\\'])
            .next()
            .unwrap_or_default();
        let name = text::shorten(name, 100)
            .replace(|c: char| c.is_control() || r#"<>:"|?*"#.contains(c), "_");
        top.join("lessons").join(format!(
            "{name}-{}.md",
            &digest(format!("{}\0{}", sources.machine, home.path))[..8]
        ))
    }

    /// The newest that fit, oldest first. A benchmark's jobs all get the same ones, and count for none.
    pub async fn lessons_for(
        &self,
        db: &mut Transaction<'_>,
        job: &JobRow,
        sources: &Sources,
    ) -> Result<Vec<String>> {
        let Ok(file) = LessonsFile::read(self.lessons_path(sources))
            .inspect_err(|error| self.report(Err(error.clone())))
        else {
            return Ok(Vec::new());
        };
        let (mut chosen, mut keys, mut room) = (Vec::new(), Vec::new(), PROMPT_BYTES);
        for lesson in file.lessons().rev().take(200) {
            let key = essence(lesson);
            if lesson.len() > room || keys.contains(&key) {
                continue;
            }
            let mut exposure = Exposure::Shown;
            if job.trial.is_none() {
                exposure = db
                    .lesson_record(&file.name, &key)
                    .await?
                    .unwrap_or_default()
                    .exposure(&job.id, &key);
                db.expose(job.seq, &key, exposure).await?;
            }
            chosen.extend((exposure != Exposure::Without).then(|| lesson.to_owned()));
            room -= lesson.len();
            keys.push(key);
        }
        Ok(chosen.into_iter().rev().collect())
    }

    /// For a job that has ended: counts it for the lessons that it had, and adds its own if it passed.
    pub(super) async fn learn_from(&self, job: &JobRow) -> Result<()> {
        let (passed, mut reader) = (job.status() == Status::Done, self.store.read().await?);
        let new = if passed && job.trial.is_none() {
            reader.lessons_of(job.seq).await?
        } else {
            Vec::new()
        };
        let exposures = reader.exposures(job.seq).await?;
        drop(reader);
        if new.is_empty() && exposures.is_empty() {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        let mut file = LessonsFile::read(self.lessons_path(&db.inputs(job.seq).await?.sources))?;
        let (before, calls) = (file.content.clone(), db.job_spend(job.seq).await?.calls);
        for (key, exposure) in exposures
            .iter()
            .filter(|_| calls > 0 && job.status() != Status::Cancelled)
        {
            let mut record = db.lesson_record(&file.name, key).await?.unwrap_or_default();
            let was_on_trial = record.standing == Standing::OnTrial;
            record.count(*exposure, passed, calls);
            if was_on_trial && record.standing == Standing::Retired {
                file.retire(key);
                db.log(None, "LESSON_RETIRED", &file.name).await?;
            }
            db.save_lesson_record(&file.name, key, &record).await?;
        }
        db.clear_exposures(job.seq).await?;
        for lesson in new
            .iter()
            .take(20)
            .map(|lesson| text::one_line(lesson, 600))
        {
            // One that has a record but is not in the file was deleted by a person, or retired.
            let key = essence(&lesson);
            if db.lesson_record(&file.name, &key).await?.is_none()
                && !file.lessons().any(|known| essence(known) == key)
            {
                file.append(&lesson);
                db.save_lesson_record(
                    &file.name,
                    &key,
                    &LessonRecord {
                        standing: Standing::OnTrial,
                        ..LessonRecord::default()
                    },
                )
                .await?;
            }
        }
        if file.content != before {
            disk::replace_durably(&file.path, file.content)?;
        }
        db.commit().await
    }

    pub async fn list_lessons(&self) -> Result<Vec<Lesson>> {
        self.publish_results().await?;
        let (top, mut db, mut all) = (
            self.config.root.shared(),
            self.store.read().await?,
            Vec::new(),
        );
        let for_repos = disk::names_in(&top.join("lessons"))
            .into_iter()
            .filter(|name| name.ends_with(".md"))
            .map(|name| Path::new("lessons").join(name));
        for path in for_repos.chain(["lessons.md".into()]) {
            let file = LessonsFile::read(top.join(path))?;
            let retired = file.content.lines().filter_map(|line| {
                Some((
                    line.strip_prefix(RETIRED)?
                        .trim_end()
                        .strip_suffix(" -->")?,
                    true,
                ))
            });
            for (lesson, is_retired) in file.lessons().map(|lesson| (lesson, false)).chain(retired)
            {
                let LessonRecord {
                    standing, shown, ..
                } = db
                    .lesson_record(&file.name, &essence(lesson))
                    .await?
                    .unwrap_or_default();
                let standing = if standing == Standing::Retired && !is_retired {
                    Standing::Yours
                } else {
                    standing
                };
                all.push(Lesson {
                    file: file.name.clone(),
                    text: lesson.into(),
                    standing: standing.to_string(),
                    shown: shown.jobs,
                    passed: shown.passed,
                });
            }
        }
        Ok(all)
    }
}

fn lesson_on(line: &str) -> Option<&str> {
    let line =
        Some(line.trim()).filter(|line| !line.starts_with('#') && !line.starts_with("<!--"))?;
    Some(
        line.strip_prefix("- ")
            .or(line.strip_prefix("* "))
            .unwrap_or(line),
    )
    .filter(|lesson| !lesson.is_empty())
}

/// Two lessons that differ only in case, spacing or closing marks are the same.
fn essence(lesson: &str) -> String {
    lesson
        .to_lowercase()
        .replace(|c: char| c.is_whitespace() || "`'\"".contains(c), "")
        .trim_end_matches(['.', '!'])
        .into()
}
