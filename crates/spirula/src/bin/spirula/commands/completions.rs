//! `spirula completions`: writes a shell's completion script from the tables of subcommands and flags.

use super::{COMMANDS, Command};
use crate::arguments::Argument;
use crate::io::console;
use anyhow::{Result, bail};
use spirula::{FlagValue, TargetEnv};

pub const COMMAND: Command = Command {
    name: "completions",
    tool: None,
    summary: "Print the completion script for a shell",
    usage: "bash|zsh|fish\n\nFor example: source <(spirula completions bash)",
    flags: Vec::new,
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    match arguments.iter().map(Argument::text).collect::<Result<Vec<_>>>()?[..] {
        ["bash"] => console::print(format_bash_script()),
        ["zsh"] => console::print(format_zsh_script()),
        ["fish"] => console::print(format_fish_script()),
        _ => bail!("name one shell: bash, zsh or fish"),
    }
}

fn join_words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.collect::<Vec<_>>().join(" ")
}

fn list_environments() -> String {
    join_words(TargetEnv::ALL.iter().map(|env| env.name()))
}

/// The branches of a `case` on the subcommand, which set `flags`.
fn format_flag_cases() -> String {
    let case = |command: &Command| {
        format!(
            "    {}) flags='{}' ;;\n",
            command.name,
            join_words(command.list_all_flags().iter().map(|flag| flag.name))
        )
    };
    COMMANDS.iter().map(case).collect()
}

fn format_bash_script() -> String {
    let (commands, cases, environments) =
        (join_words(COMMANDS.iter().map(|c| c.name)), format_flag_cases(), list_environments());
    format!(
        r#"_spirula() {{
  local word=${{2#=}} flags choices
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  if ((COMP_CWORD == 1)); then choices='{commands}'
  elif [[ $3 == --target-env || ($3 == = && ${{COMP_WORDS[COMP_CWORD-2]}} == --target-env) ]]; then choices='{environments}'
  elif [[ $word == -* ]]; then choices=$flags
  fi
  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}}
complete -o default -F _spirula spirula
"#
    )
}

fn format_zsh_script() -> String {
    let (commands, cases, environments) =
        (join_words(COMMANDS.iter().map(|c| c.name)), format_flag_cases(), list_environments());
    format!(
        r#"#compdef spirula
_spirula() {{
  local flags
  case $words[2] in
{cases}  esac
  if ((CURRENT == 2)); then compadd {commands}
  elif [[ $words[CURRENT-1] == --target-env ]] || compset -P '--target-env='; then compadd {environments}
  elif [[ $PREFIX == -* ]]; then compadd -- ${{=flags}}
  else _files
  fi
}}
if [[ $funcstack[1] == _spirula ]]; then _spirula; else compdef _spirula spirula; fi
"#
    )
}

fn format_fish_script() -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
    let mut script = String::new();
    for command @ Command { name, summary, .. } in COMMANDS {
        script += &format!("complete -c spirula -n __fish_use_subcommand -f -a {name} -d {}\n", quote(summary));
        for flag in command.list_all_flags() {
            let style = if flag.name.starts_with("--") { "-l" } else { "-o" };
            let value = match flag.value {
                FlagValue::Required("ENV") => format!(" -x -a '{}'", list_environments()),
                FlagValue::Required(_) => " -r".to_owned(),
                _ => String::new(),
            };
            let (flag, help) = (flag.name.trim_start_matches('-'), quote(flag.help));
            script += &format!(
                "complete -c spirula -n '__fish_seen_subcommand_from {name}' {style} {flag}{value} -d {help}\n"
            );
        }
    }
    script
}
