//! `docs/cli.md`.

use clap::{Arg, Command, CommandFactory};

use crate::args::Arguments;

pub fn markdown() -> String {
    let mut program = Arguments::command();
    program.build();
    let about = program
        .get_long_about()
        .map(ToString::to_string)
        .unwrap_or_default();
    let mut page = format!(
        "# Commands\n\n<!-- Generated: agentloop reference > docs/cli.md -->\n\n{about}\n\n"
    );
    page += "Exit codes: 0 success, which for `run` and `submit --wait` means PASSED; 1 the job did not pass or the request was \
             refused; 2 bad usage or a bad spec; 3 the service needs a person. Anything else is a crash.\n";
    let mut shared: Vec<(String, Vec<Arg>)> = Vec::new();
    program
        .get_subcommands()
        .for_each(|command| describe(command, "agentloop", &mut page, &mut shared));
    for (heading, args) in shared {
        page += &format!("\n## {heading} options\n{}", table(args.iter()));
    }
    page
}

/// Options under a heading are shared by several commands, and are described once, at the end.
fn describe(
    command: &Command,
    parent: &str,
    page: &mut String,
    shared: &mut Vec<(String, Vec<Arg>)>,
) {
    if command.is_hide_set() || command.get_name() == "help" {
        return;
    }
    let name = format!("{parent} {}", command.get_name());
    let positionals: String = command
        .get_positionals()
        .map(|arg| format!(" {arg}"))
        .collect();
    *page += &format!(
        "\n## `{name}{positionals}`\n\n{}.\n",
        command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default()
    );
    let is_inherited = |arg: &Arg| arg.is_global_set() && parent != "agentloop";
    let own = command.get_arguments().filter(|arg| {
        arg.get_help_heading().is_none()
            && arg.get_help().is_some()
            && arg.get_id() != "help"
            && !is_inherited(arg)
    });
    *page += &table(own);
    let mut headings: Vec<_> = command
        .get_arguments()
        .filter_map(Arg::get_help_heading)
        .collect();
    headings.dedup();
    for heading in headings
        .iter()
        .filter(|heading| !shared.iter().any(|(known, _)| known == *heading))
        .collect::<Vec<_>>()
    {
        shared.push((
            (*heading).into(),
            command
                .get_arguments()
                .filter(|arg| arg.get_help_heading() == Some(heading))
                .cloned()
                .collect(),
        ));
    }
    let links: Vec<_> = headings
        .iter()
        .map(|heading| {
            format!(
                "[{heading}](#{}-options)",
                heading.to_lowercase().replace(' ', "-")
            )
        })
        .collect();
    if !links.is_empty() {
        *page += &format!("\nMore options: {}.\n", links.join(", "));
    }
    command
        .get_subcommands()
        .for_each(|verb| describe(verb, &name, page, shared));
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let row = |arg: &Arg| {
        let takes_value = arg.get_action().takes_values();
        let values: Vec<_> = arg
            .get_possible_values()
            .iter()
            .filter(|_| takes_value)
            .map(|value| format!("`{}`", value.get_name()))
            .collect();
        let values = if values.is_empty() {
            String::new()
        } else {
            format!(". One of {}", values.join(", "))
        };
        let default = arg
            .get_default_values()
            .first()
            .filter(|value| takes_value && !value.is_empty());
        let default = default
            .map(|value| format!(" [default: {}]", value.to_string_lossy()))
            .unwrap_or_default();
        format!(
            "| `{arg}` | {}{values}{default} |\n",
            arg.get_help().map(ToString::to_string).unwrap_or_default()
        )
    };
    let rows: String = args.map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Meaning |\n|---|---|\n{rows}")
    }
}
