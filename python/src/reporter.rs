//! Turns the engine's findings into what the user is told.

use std::io;

use tsr_engine::{Finding, FindingKind};
use tsr_lang::{TextStyle, Warning, allows, show};

use crate::journal::{Entry, Journal};
use crate::protocol::{Handle, Run, Told};
use crate::site::Site;

/// Gives nothing if the finding is allowed. `now` is the site of the op that made it count.
pub(crate) fn tell(
    mut finding: Finding,
    (site, now): (&Site, Option<&Site>),
    run: &Run,
    style: TextStyle,
) -> io::Result<Option<Told>> {
    let kind = finding.kind;
    if site.source.iter().any(|line| allows(line, kind))
        || run.checks.allowed.iter().any(|allowance| allowance.covers(kind, site))
    {
        return Ok(None);
    }

    let column = finding.story.first().map(|(label, _)| (*label).to_owned());
    let column = column.filter(|_| kind == FindingKind::Device);
    let mut story = site.story();
    // What nobody wrote has its own owner, and the other operands would only mislead.
    if kind == FindingKind::UninitRead {
        let is_owner = |(label, _): &(&str, String)| ["parameter", "buffer"].contains(label);
        story.retain(|line| !is_owner(line));
        story.splice(..0, finding.story.extract_if(.., |line| is_owner(line)));
    }
    let written = now.filter(|&now| now != site).map(|now| now.owners("parameter"));
    let is_in_parameter = finding.story.iter().any(|(_, text)| text.contains("to a parameter"));
    let written = written.into_iter().flatten().filter(|_| is_in_parameter);
    finding.story.extend(written.map(|(_, path)| ("spoils", path)));
    finding.story.splice(..0, story);

    let position = site.position();
    let is_denied = run.checks.denied.iter().any(|denied| denied == kind.name() || denied == "all");
    let warning = Warning::new(&finding, &position, is_denied);
    let key = format!("{}: {}", site.place(), finding.message);
    Ok(Some(Told {
        is_news: Journal(&run.journal).add(&Entry::Finding(key, warning.clone()))?,
        text: show::finding(&finding, (&position, site.excerpt()), style.width).render(style),
        handle: Handle {
            anchor: finding.anchor.as_ref().map_or(0, |anchor| anchor.range.start),
            kind: kind.to_string(),
            column,
        },
        finding: warning,
    }))
}
