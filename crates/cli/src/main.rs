//! The `looplift` command.

fn main() {}
