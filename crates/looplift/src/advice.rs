//! What a user can do about a remark.

use crate::Remark;

const NO_ALIAS: &str =
    "State that its arrays do not overlap: `restrict` in C, `noalias` in LLVM IR, or `scope(N)` on each access.";
const NO_WRAP: &str = "Compare the index with a bound that the loop does not change, and state `nsw` on its step.";

/// Words of a remark, and the advice for it.
const ADVICE: [(&str, &str); 14] = [
    ("run-time check", "State `restrict`, `noalias` or `scope(N)` to drop checks for overlap, and `nsw` for wrapping."),
    ("arrays may overlap", NO_ALIAS),
    ("through memory", NO_ALIAS),
    ("trip count is not known", NO_WRAP),
    ("2^32", NO_WRAP),
    ("an access in it may trap", "State `notrap` on its loads and stores, as `MemFlags::trusted` does."),
    ("an operation in it may trap", "Divide by a constant, or state `inrange` on the division or conversion."),
    (
        "is not a reduction",
        "On a sum of floats, state `reassoc`. Otherwise give the loop several independent channels.",
    ),
    ("it has a call", "Inline the call, or move it out of the loop."),
    ("calls a function", "Inline the call, or move it out of the loop."),
    ("a volatile access", "Copy between the volatile memory and an ordinary buffer in a loop of its own."),
    ("a conditional load may fault", "Load before the condition, or state `can_move` on the load."),
    ("does not step through memory", "Lay the data out so that neighbouring iterations touch neighbouring elements."),
    ("would spill registers", "Split the loop, so that fewer values are live in each part."),
];

/// What would help with the matter of a remark, if anything is known to.
pub fn advice(remark: &Remark) -> Option<&'static str> {
    ADVICE.iter().find(|(words, _)| remark.text.contains(words)).map(|&(_, advice)| advice)
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::path::Path;
    use std::string::String;

    fn sources(path: &Path) -> String {
        match path.read_dir() {
            Ok(entries) => entries.map(|entry| sources(&entry.unwrap().path())).collect(),
            Err(_) => std::fs::read_to_string(path).unwrap(),
        }
    }

    #[test]
    fn the_passes_still_use_these_words() {
        let passes = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../opt/src"));
        for (words, _) in super::ADVICE {
            assert!(
                passes.lines().any(|line| line.split('"').skip(1).step_by(2).any(|text| text.contains(words))),
                "{words}"
            );
        }
    }
}
