//! Runs the `looplift` commands in the manual's `console` blocks, and looks for the output that they show.

use std::fs;

use crate::{Shell, assert_has, repository};

#[test]
fn commands_print_what_the_manual_shows() {
    let shell = Shell::with(&[]);
    for folder in ["filetests", "crates"] {
        std::os::unix::fs::symlink(repository().join(folder), shell.path(folder)).unwrap();
    }
    let pages = ["README.md", "docs/command-line.md", "docs/targets.md"].map(|page| repository().join(page));
    let manual = pages.map(|page| fs::read_to_string(page).unwrap()).concat();
    let blocks = manual.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut count = 0;
    for example in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
        let mut lines = example.lines();
        let command = lines.next().unwrap().replace("cargo run -q -p looplift-cli --", "looplift");
        if command.starts_with("looplift") {
            let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let printed = squeeze(&shell.succeed(&command));
            lines.flat_map(|line| line.split("...")).for_each(|piece| assert_has(&printed, &[&squeeze(piece)]));
            count += 1;
        }
    }
    assert!(count >= 5);
}
