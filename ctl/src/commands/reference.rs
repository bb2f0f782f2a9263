//! `docs/cli.md`, made from the help.

use clap::builder::StyledStr;
use clap::{Arg, Command};

const EXIT_CODES: &str = "Exit codes: 0 success, which for `run` and `submit --wait` means PASSED; \
                          1 the job did not pass or the request was refused; \
                          2 bad usage or a bad spec; 3 the service needs a person. \
                          Anything else is a crash.";

/// Options under one heading, which several commands have.
struct SharedOptions {
    heading: String,
    table: String,
}

#[derive(Default)]
struct Page {
    text: String,
    /// These are described once, at the end.
    shared: Vec<SharedOptions>,
}

pub fn markdown(mut program: Command) -> String {
    program.build();
    let mut page = Page::default();
    page.text += "# Commands\n\n<!-- Generated: agentloop reference > docs/cli.md -->\n\n";
    page.text += &format!("{}\n\n{EXIT_CODES}\n", plain(program.get_long_about()));
    page.text += "\nEvery command takes:\n";
    page.text += &table(program.get_arguments().filter(|arg| arg.is_global_set()));
    for command in program.get_subcommands() {
        page.describe(command, &program, program.get_name());
    }
    for SharedOptions { heading, table } in page.shared {
        page.text += &format!("\n## {heading} options\n{table}");
    }
    page.text
}

impl Page {
    fn describe(&mut self, command: &Command, parent: &Command, parent_name: &str) {
        if command.is_hide_set() || command.get_name() == "help" {
            return;
        }
        let name = format!("{parent_name} {}", command.get_name());
        let positionals: String = command
            .get_positionals()
            .map(|arg| format!(" {arg}"))
            .collect();
        let about = plain(command.get_about());
        self.text += &format!("\n## `{name}{positionals}`\n\n{about}.\n");
        self.text += &table(command.get_arguments().filter(|arg| is_own(arg, parent)));
        self.link_shared_options(command);
        for verb in command.get_subcommands() {
            self.describe(verb, command, &name);
        }
    }

    fn link_shared_options(&mut self, command: &Command) {
        let mut headings: Vec<_> = command
            .get_arguments()
            .filter_map(Arg::get_help_heading)
            .collect();
        headings.dedup();
        let mut links = Vec::new();
        for heading in headings {
            let anchor = heading.to_lowercase().replace(' ', "-");
            links.push(format!("[{heading}](#{anchor}-options)"));
            if self.shared.iter().all(|known| known.heading != heading) {
                let options = command
                    .get_arguments()
                    .filter(|arg| arg.get_help_heading() == Some(heading));
                self.shared.push(SharedOptions {
                    heading: heading.into(),
                    table: table(options),
                });
            }
        }
        if !links.is_empty() {
            self.text += &format!("\nMore options: {}.\n", links.join(", "));
        }
    }
}

/// Whether an argument is described with its command, and not above it or among the shared ones.
fn is_own(arg: &Arg, parent: &Command) -> bool {
    let is_inherited = arg.is_global_set()
        && parent
            .get_arguments()
            .any(|above| above.get_id() == arg.get_id());
    let is_shared = arg.get_help_heading().is_some();
    arg.get_help().is_some() && arg.get_id() != "help" && !is_inherited && !is_shared
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = args.map(row).collect();
    if rows.is_empty() {
        return rows;
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
}

fn row(arg: &Arg) -> String {
    let mut meaning = plain(arg.get_help());
    if arg.get_action().takes_values() {
        let mut values = Vec::new();
        for value in arg.get_possible_values() {
            values.push(format!("`{}`", value.get_name()));
        }
        if !values.is_empty() {
            meaning += &format!(". One of {}", values.join(", "));
        }
        if let Some(default) = arg.get_default_values().first()
            && !default.is_empty()
        {
            meaning += &format!(" [default: {}]", default.to_string_lossy());
        }
    }
    format!("| `{arg}` | {meaning} |\n")
}

fn plain(help: Option<&StyledStr>) -> String {
    help.map(ToString::to_string).unwrap_or_default()
}
