//! Results side by side, with the elements that differ marked.

use maud::{Markup, html};
use tsr_engine::{Difference, Tensor};
use tsr_html::{Distribution, Drawable, HeatMap, MAX_TILES};

use crate::show::columns::{Content, Reference, Side, merged_labels};

pub(in crate::show) fn sides(sides: &[Side], digits: usize) -> Markup {
    let entries = sides.iter().flat_map(|side| &side.entries);
    let maps = entries.filter(|entry| matches!(entry.content, Content::Values(..))).count();
    let budget = MAX_TILES / maps.max(1);
    html! {
        table.sides {
            tr {
                td {}
                @for side in sides { td { (side.heading) } }
            }
            @for label in merged_labels(sides) {
                @let contents = Vec::from_iter(sides.iter().map(|side| side.content(label)));
                tr {
                    td.faint.verbatim { (label) }
                    @for cell in cells(&contents, budget, digits) { td { (cell) } }
                }
            }
        }
    }
}

/// Tensors of one shape share a window and a scale, so that the eye can compare them.
fn cells(contents: &[Option<&Content>], budget: usize, digits: usize) -> Vec<Markup> {
    let mut cells = vec![Markup::default(); contents.len()];
    let mut values = Vec::new();
    for (nth, content) in contents.iter().enumerate() {
        match content {
            Some(Content::Text(line)) => cells[nth] = html! { div.fields { span { (line) } } },
            Some(Content::Values(tensor, reference)) => {
                values.push(Values { nth, tensor, reference, distribution: tensor.distribution() });
            }
            None => {}
        }
    }
    values.sort_by_key(|values| values.tensor.shape());
    for group in values.chunk_by(|a, b| a.tensor.shape() == b.tensor.shape()) {
        let map = shared_map(group, budget).with_digits(digits);
        for values in group {
            cells[values.nth] = values.draw(&map);
        }
    }
    cells
}

struct Values<'a> {
    nth: usize,
    tensor: &'a Tensor,
    reference: &'a Option<Reference>,
    distribution: Option<Distribution>,
}

impl Values<'_> {
    fn draw(&self, map: &HeatMap) -> Markup {
        let differs = |index: &[usize]| {
            self.reference.as_ref().is_some_and(|reference| reference.differs(self.tensor, index))
        };
        html! {
            (map.draw(self.tensor, &differs))
            @if let Some(distribution) = self.distribution.as_ref().filter(|_| !map.has_numbers()) {
                (distribution.draw())
            }
        }
    }
}

fn shared_map(group: &[Values], budget: usize) -> HeatMap {
    let worst = |values: &Values| {
        let Reference { tensor, marking } = values.reference.as_ref()?;
        Difference::between(tensor, values.tensor, marking.tolerance)?.worst
    };
    let mut mismatches: Vec<_> = group.iter().filter_map(worst).collect();
    mismatches.sort_by(|a, b| b.absolute.total_cmp(&a.absolute));
    let focus = mismatches.into_iter().take(2).map(|mismatch| mismatch.index).collect();
    let distributions = Vec::from_iter(group.iter().map(|values| values.distribution.as_ref()));
    HeatMap::new(&group[0].tensor.shape(), &distributions, focus, budget)
}
