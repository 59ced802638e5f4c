//! What a target triple says about data layout and calls.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Platform {
    Arm {
        hard_float: bool,
    },
    /// Hexagon Linux passes unnamed arguments in registers, which the bare-metal convention does not.
    Hexagon {
        linux: bool,
    },
}

impl Platform {
    pub fn of(triple: &str) -> Option<Platform> {
        let architecture = triple.split('-').next()?;
        let is_arm = architecture.starts_with("thumb") || architecture.starts_with("arm");
        if architecture == "hexagon" {
            Some(Platform::Hexagon { linux: triple.contains("musl") })
        } else if is_arm && !architecture.contains("64") && !architecture.contains("eb") {
            Some(Platform::Arm { hard_float: triple.ends_with("hf") })
        } else {
            None
        }
    }

    /// The platform of a file whose triple is `stated`, or why it cannot be compiled for `wanted`.
    pub fn agree(stated: &str, wanted: Option<&str>) -> Result<Platform, String> {
        let cause = match (Platform::of(stated), wanted.and_then(Platform::of)) {
            (None, _) => "which is not 32-bit little-endian Arm or Hexagon",
            (Some(platform), None) => return Ok(platform),
            (Some(platform @ Platform::Hexagon { .. }), Some(Platform::Hexagon { .. })) => return Ok(platform),
            (Some(platform), Some(target)) if platform == target => return Ok(platform),
            (Some(Platform::Arm { .. }), Some(Platform::Arm { .. })) => "which has a different float ABI",
            _ => "which is a different target",
        };
        Err(format!("this IR was made for `{stated}`, {cause}; {}", fix(wanted)))
    }

    pub fn is_arm(self) -> bool {
        matches!(self, Platform::Arm { .. })
    }
}

/// Refuses a data layout that puts fields elsewhere than the targets do, as Arm's older conventions do.
pub(crate) fn check_layout(layout: &str, wanted: Option<&str>) -> Result<(), String> {
    let has = |start: &str| layout.split('-').any(|part| part.starts_with(start));
    if layout.is_empty() || has("p:32:") && has("i64:64") && !has("E") {
        return Ok(());
    }
    let needs = "little-endian, with 32-bit pointers and `i64` aligned to 8 bytes";
    Err(format!("this IR's data layout is not {needs}; {}", fix(wanted)))
}

fn fix(wanted: Option<&str>) -> String {
    format!("generate it again with `--target={}`", wanted.unwrap_or("thumbv8m.main-none-eabihf"))
}
