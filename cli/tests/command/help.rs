//! The help's examples, and shell completions.

use std::process::Command;

use pollka_cli::command::definition;

use crate::commands::pollka;
use crate::running::run;

/// The words that lead to `command`, and to each command below it.
fn paths(command: &clap::Command) -> Vec<Vec<&str>> {
    let below = command
        .get_subcommands()
        .flat_map(|inner| paths(inner).into_iter().map(|path| [vec![inner.get_name()], path].concat()));
    [Vec::new()].into_iter().chain(below).collect()
}

/// Each use of `pollka` in the indented lines of a help text, without its pipes and redirections.
fn examples(help: &str) -> Vec<Vec<String>> {
    let lines = help.lines().filter(|line| line.starts_with("  ") && line.contains("pollka "));
    let lines = lines.filter(|line| !line.contains("`pollka "));
    let calls = lines.flat_map(|line| {
        let words = shlex::split(line).unwrap_or_else(|| panic!("a shell cannot split {line}"));
        words.split(|word| ["|", ">", "<", "&&"].contains(&&**word)).map(Vec::from).collect::<Vec<_>>()
    });
    calls.filter(|words| words.first().is_some_and(|program| program == "pollka")).collect()
}

/// They are parsed and not run, because they name brokers that are not the tests'.
#[test]
fn every_help_has_examples_and_they_parse() {
    for path in paths(&definition()) {
        let help = run(pollka(&[&path[..], &["--help"]].concat()), "").text();
        let examples = examples(&help);
        for words in &examples {
            definition().try_get_matches_from(words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            for pair in words.windows(2).filter(|pair| pair[0] == "-X") {
                let (name, value) = pair[1].split_once('=').unwrap();
                pollka::Config::default().set(name, value).unwrap();
            }
        }
        let has_own = examples.iter().any(|words| words[1..].iter().take(path.len()).eq(&path));
        assert!(has_own, "no example of {path:?}: {help}");
    }
}

/// What bash offers for the last of `words`.
fn offers(words: &[&str]) -> Vec<String> {
    let script = r#"
        source <("$0" completions bash)
        [[ $(complete -p pollka) =~ -F\ ([^ ]+) ]] || exit 1
        COMP_WORDS=(pollka "$@") COMP_CWORD=$#
        "${BASH_REMATCH[1]}" pollka "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    let output = bash.args(["-c", script, env!("CARGO_BIN_EXE_pollka")]).args(words).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().split_whitespace().map(String::from).collect()
}

#[test]
fn bash_completes_commands_flags_and_values() {
    assert_eq!(offers(&["ch"]), ["check"]);
    assert_eq!(offers(&["group", "des"]), ["describe"]);
    assert_eq!(offers(&["topic", "create", "--rep"]), ["--replicas"]);
    assert_eq!(offers(&["completions", "z"]), ["zsh"]);
}

#[test]
fn zsh_and_fish_get_scripts_of_their_own_and_other_shells_are_refused() {
    for (shell, mark) in [("zsh", "#compdef pollka"), ("fish", "complete -c pollka")] {
        let script = run(pollka(&["completions", shell]), "").text();
        assert!(script.contains(mark) && script.contains("topic-config"), "{script}");
    }
    run(pollka(&["completions", "csh"]), "").fails(2, "invalid value 'csh'");
}
