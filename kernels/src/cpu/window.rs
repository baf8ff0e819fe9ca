//! Which input elements lie under a sliding window, for convolutions and pooling.

use std::ops::Range;

use crate::{Layout, Slide};

pub(super) struct Windows<'a> {
    slides: &'a [Slide],
    input: &'a [usize],
    output: Layout,
    transposed: bool,
}

impl<'a> Windows<'a> {
    /// The windows over the last dims of `input`, one for each place in those of `output`.
    pub(super) fn new(
        slides: &'a [Slide],
        input: &'a Layout,
        output: &Layout,
        transposed: bool,
    ) -> Self {
        Self {
            slides,
            input: &input.shape[input.rank() - slides.len()..],
            output: Layout::contiguous(&output.shape[output.rank() - slides.len()..]),
            transposed,
        }
    }

    pub(super) fn input_len(&self) -> usize {
        self.input.iter().product()
    }

    pub(super) fn output_len(&self) -> usize {
        self.output.numel()
    }

    pub(super) fn window_len(&self) -> usize {
        self.slides.iter().map(|slide| slide.size).product()
    }

    /// The input elements that the `place`th window covers, by their row-major numbers.
    pub(super) fn contacts(&self, place: usize) -> Vec<usize> {
        let mut contacts = vec![0];
        for (dim, at) in self.output.index_of(place).into_iter().enumerate() {
            let sources = || self.taps(dim, at).filter_map(move |tap| self.source(dim, at, tap));
            let extend =
                |outer: usize| sources().map(move |source| outer * self.input[dim] + source);
            contacts = contacts.into_iter().flat_map(extend).collect();
        }
        contacts
    }

    /// Lists those of the `places` at which the `tap`th element of the window meets the input, each
    /// with the element that it meets. Both are numbered on through a batch.
    pub(super) fn meetings(
        &self,
        tap: usize,
        places: Range<usize>,
        meetings: &mut Vec<(usize, usize)>,
    ) {
        meetings.clear();
        let sizes: crate::Dims = self.slides.iter().map(|slide| slide.size).collect();
        let (taps, last) = (Layout::constant(&sizes).index_of(tap), sizes.len() - 1);
        let (slide, width) = (&self.slides[last], self.output.shape[last]);
        let shift = (taps[last] * slide.dilation) as isize - slide.padding as isize;
        // The indices of the coarser side that fall within `fine`, and the finer side's for one.
        let coarse = |fine: Range<usize>| {
            let from = |at: usize| ((at as isize - shift).max(0) as usize).div_ceil(slide.stride);
            from(fine.start)..from(fine.end)
        };
        let fine = |at: usize| (at * slide.stride).wrapping_add_signed(shift);

        for line in places.start / width..places.end.div_ceil(width) {
            let start = line * width;
            let (index, image) =
                (self.output.index_of(start % self.output_len()), start / self.output_len());
            let descend = |outer, dim| {
                Some(outer * self.input[dim] + self.source(dim, index[dim], taps[dim])?)
            };
            let Some(first) =
                (0..last).try_fold(image, descend).map(|line| line * self.input[last])
            else {
                continue;
            };
            let wanted = places.start.saturating_sub(start)..width.min(places.end - start);
            if self.transposed {
                let sources = coarse(wanted).take_while(|&source| source < self.input[last]);
                meetings.extend(sources.map(|source| (start + fine(source), first + source)));
            } else {
                let inside = coarse(0..self.input[last]);
                let met = inside.start.max(wanted.start)..inside.end.min(wanted.end);
                meetings.extend(met.map(|at| (start + at, first + fine(at))));
            }
        }
    }

    /// How many elements the `place`th window covers, padding included.
    pub(super) fn padded_len(&self, place: usize) -> usize {
        let dims = self.slides.iter().zip(self.input).zip(self.output.index_of(place));
        dims.map(|((slide, size), at)| slide.size.min(size + 2 * slide.padding - at * slide.stride))
            .product()
    }

    /// The elements of a window that may meet the input. Its padding can be far longer.
    fn taps(&self, dim: usize, at: usize) -> Range<usize> {
        let slide = &self.slides[dim];
        let first = slide.padding.saturating_sub(at * slide.stride).div_ceil(slide.dilation);
        first..slide.size.min(first + self.input[dim])
    }

    fn source(&self, dim: usize, at: usize, tap: usize) -> Option<usize> {
        let slide = &self.slides[dim];
        let source = if slide.adaptive {
            let (from, to) = (self.input[dim], self.output.shape[dim]);
            Some(at * from / to + tap).filter(|source| source * to < (at + 1) * from)
        } else if self.transposed {
            let spread = (at + slide.padding).checked_sub(tap * slide.dilation)?;
            spread.is_multiple_of(slide.stride).then_some(spread / slide.stride)
        } else {
            (at * slide.stride + tap * slide.dilation).checked_sub(slide.padding)
        };
        source.filter(|&source| source < self.input[dim])
    }
}
