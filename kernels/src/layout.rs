use smallvec::{SmallVec, smallvec};

/// With more, a layout and what holds it would be too large to move without a call.
const INLINE_RANK: usize = 4;

/// One number per dimension.
pub type Dims = SmallVec<[usize; INLINE_RANK]>;

/// Where each element of an array lies in a buffer. Strides and offset count elements.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The size of each dim.
    pub shape: Dims,
    /// For each dim, the distance between neighbours along it; 0 if it is expanded.
    pub strides: Dims,
    /// The position of the first element.
    pub offset: usize,
}

/// Every op clones several, and `SmallVec`'s own `clone` goes element by element.
impl Clone for Layout {
    #[inline]
    #[allow(unsafe_code)]
    fn clone(&self) -> Self {
        if self.shape.spilled() || self.strides.spilled() {
            return self.clone_to_heap();
        }
        // SAFETY: it holds numbers only, and owns nothing on the heap.
        unsafe { std::ptr::read(self) }
    }
}

#[inline]
fn copied(dims: &[usize]) -> Dims {
    match dims.len() {
        len @ ..=INLINE_RANK => {
            let padded = std::array::from_fn(|dim| dims.get(dim).copied().unwrap_or(0));
            Dims::from_buf_and_len(padded, len)
        }
        _ => Dims::from_slice(dims),
    }
}

impl Layout {
    #[cold]
    fn clone_to_heap(&self) -> Self {
        Self { shape: self.shape.clone(), strides: self.strides.clone(), offset: self.offset }
    }

    /// Dense from position 0, with the dims nested as `order` lists them, fastest first.
    pub fn dense(shape: &[usize], order: impl IntoIterator<Item = usize>) -> Self {
        let (mut layout, mut stride) = (Self::constant(shape), 1usize);
        for dim in order {
            layout.strides[dim] = stride;
            stride = stride.saturating_mul(shape[dim]);
        }
        layout
    }

    /// Row-major. An empty dim is spaced as if it had one element.
    pub fn contiguous(shape: &[usize]) -> Self {
        let (mut layout, mut next) = (Self::constant(shape), 1usize);
        for (stride, &size) in layout.strides.iter_mut().zip(shape).rev() {
            *stride = next;
            next = next.saturating_mul(size.max(1));
        }
        layout
    }

    /// Every element at position 0.
    #[inline]
    pub fn constant(shape: &[usize]) -> Self {
        let strides = match shape.len() {
            len @ ..=INLINE_RANK => Dims::from_buf_and_len([0; INLINE_RANK], len),
            len => smallvec![0; len],
        };
        Self { shape: copied(shape), strides, offset: 0 }
    }

    /// The number of dims.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The product of the sizes, which saturates at `usize::MAX`.
    pub fn numel(&self) -> usize {
        self.shape.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    /// Each dim's size and stride.
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// From each dim's size and stride: the inverse of [`Self::dims`].
    pub fn from_dims(dims: impl IntoIterator<Item = (usize, usize)>, offset: usize) -> Self {
        let mut layout = Self { offset, ..Self::default() };
        for (size, stride) in dims {
            layout.shape.push(size);
            layout.strides.push(stride);
        }
        layout
    }

    /// The length of the shortest buffer that holds every element.
    pub fn end(&self) -> usize {
        let mut last = self.offset;
        for (size, stride) in self.dims() {
            let Some(steps) = size.checked_sub(1) else { return 0 };
            last = last.saturating_add(steps.saturating_mul(stride));
        }
        last.saturating_add(1)
    }

    /// Whether row-major order visits consecutive positions.
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1usize;
        for (&size, &stride) in self.shape.iter().zip(&self.strides).rev() {
            if stride != expected && size != 1 {
                return self.shape.contains(&0);
            }
            expected = expected.saturating_mul(size);
        }
        true
    }

    /// Whether nesting the dims as `order` lists them, fastest first, visits consecutive
    /// positions. The stride of a dim of size 1 is never used, so it does not count.
    pub fn is_dense_in(&self, order: impl IntoIterator<Item = usize>) -> bool {
        let mut expected = 1usize;
        order.into_iter().filter(|&dim| self.shape[dim] != 1).all(|dim| {
            let fits = self.strides[dim] == expected;
            expected = expected.saturating_mul(self.shape[dim]);
            fits
        })
    }

    /// The dims from the smallest stride to the largest; later dims first among equals.
    pub fn dims_by_stride(&self) -> Dims {
        let mut dims: Dims = (0..self.rank()).rev().collect();
        dims.sort_by_key(|&dim| self.strides[dim]);
        dims
    }

    /// The sizes and strides that remain when evenly spaced dims are merged, fastest first.
    pub fn merged_dims(&self) -> SmallVec<[(usize, usize); 4]> {
        let mut merged: SmallVec<[(usize, usize); 4]> = SmallVec::new();
        for (size, stride) in self.dims().rev().filter(|&(size, _)| size != 1) {
            match merged.last_mut() {
                Some((len, step)) if len.saturating_mul(*step) == stride => *len *= size,
                _ => merged.push((size, stride)),
            }
        }
        merged
    }

    /// With each expanded dim cut to one element, which stands for all of its repeats.
    pub fn without_repeats(&self) -> Self {
        let once = |(size, stride): (usize, usize)| match stride {
            0 => (size.min(1), stride),
            _ => (size, stride),
        };
        Self::from_dims(self.dims().map(once), self.offset)
    }

    /// Whether each dim steps past all that the faster ones reach. Then no cell is seen twice.
    pub fn is_spaced(&self) -> bool {
        let mut reach = 0usize;
        let dims = self.dims_by_stride().into_iter().filter(|&dim| self.shape[dim] > 1);
        dims.map(|dim| (self.shape[dim], self.strides[dim])).all(|(size, stride)| {
            let clears = stride > reach;
            reach = reach.saturating_add((size - 1).saturating_mul(stride));
            clears
        })
    }

    /// The listed dims, in that order.
    pub fn select_dims(&self, dims: impl IntoIterator<Item = usize>) -> Self {
        let (shape, strides) = (&self.shape[..], &self.strides[..]);
        Self::from_dims(dims.into_iter().map(|dim| (shape[dim], strides[dim])), self.offset)
    }

    /// The position of the element at `index`.
    pub fn position(&self, index: &[usize]) -> usize {
        let steps = index.iter().zip(&self.strides).map(|(at, stride)| at * stride);
        self.offset + steps.sum::<usize>()
    }

    /// The index of the `nth` element in row-major order.
    pub fn index_of(&self, mut nth: usize) -> Dims {
        let mut index = self.shape.clone();
        for (at, &size) in index.iter_mut().zip(&self.shape).rev() {
            *at = nth % size;
            nth /= size;
        }
        index
    }

    /// The index of the first element that lies at `position`.
    pub fn index_at(&self, position: usize) -> Option<Dims> {
        let once = self.without_repeats();
        if !once.is_spaced() {
            return once.positions().position(|at| at == position).map(|nth| once.index_of(nth));
        }
        let mut rest = position.checked_sub(self.offset).filter(|_| self.numel() > 0)?;
        let mut index: Dims = smallvec![0; self.rank()];
        for dim in once.dims_by_stride().into_iter().rev().filter(|&dim| once.shape[dim] > 1) {
            index[dim] = (rest / once.strides[dim]).min(once.shape[dim] - 1);
            rest -= index[dim] * once.strides[dim];
        }
        (rest == 0).then_some(index)
    }

    /// Every element's position, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let layout = self.clone();
        let mut index: Dims = smallvec![0; self.rank()];
        let mut position = self.offset;
        (0..self.numel()).map(move |_| {
            let current = position;
            for (at, (size, stride)) in index.iter_mut().zip(layout.dims()).rev() {
                if *at + 1 < size {
                    *at += 1;
                    position += stride;
                    break;
                }
                position -= *at * stride;
                *at = 0;
            }
            current
        })
    }
}
