//! `--allow`: findings in code that the user cannot put a comment in.

use std::str::FromStr;

use glob::Pattern;
use serde::{Deserialize, Serialize};
use tsr_engine::FindingKind;

use crate::site::Site;

/// `[KIND:]PATTERN`, where the pattern names a layer, its class, a file or a folder.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Allowance {
    kind: Option<FindingKind>,
    pattern: Pattern,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, pattern) = match text.split_once(':') {
            Some((kind, pattern)) => (Some(kind.parse::<FindingKind>()), pattern),
            None => (None, text),
        };
        if pattern.parse::<FindingKind>().is_ok() {
            return Err(format!(
                "say where to allow it, as in `{pattern}:encoder` or `{pattern}:*`"
            ));
        }
        Ok(Self {
            kind: kind.transpose().map_err(|error| error.to_string())?,
            pattern: Pattern::new(pattern).map_err(|error| error.to_string())?,
        })
    }
}

impl TryFrom<String> for Allowance {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Allowance> for String {
    fn from(Allowance { kind, pattern }: Allowance) -> Self {
        kind.map_or(pattern.to_string(), |kind| format!("{kind}:{pattern}"))
    }
}

impl Allowance {
    pub(crate) fn covers(&self, kind: FindingKind, site: &Site) -> bool {
        let file = site.library.as_ref().map_or(&site.file, |library| &library.file);
        let is_layer = site.module.as_ref().is_some_and(|module| {
            self.pattern.matches(&module.class) || self.matches_part(&module.path, ".")
        });
        self.kind.is_none_or(|own| own == kind) && (is_layer || self.matches_part(file, "/"))
    }

    /// Whether it matches some whole components of `path` that follow each other.
    fn matches_part(&self, path: &str, separator: &str) -> bool {
        let components = Vec::from_iter(path.split(separator));
        (1..=components.len())
            .flat_map(|len| components.windows(len))
            .any(|part| self.pattern.matches(&part.join(separator)))
    }
}
