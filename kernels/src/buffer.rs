use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cuda::{Gpu, Memory};
use crate::element::{Element, with_element};
use crate::memory::Block;
use crate::{DType, Fault, Scalar};

/// Has the bytes of a buffer that nobody has read yet, as a file does.
pub trait Loader: fmt::Debug {
    /// Fills all of `bytes`. An error is a message for the user.
    fn read_into(&self, bytes: &mut [u8]) -> Result<(), String>;
}

/// Memory for elements of any dtype: on the host, on a GPU, or the same on both. It is copied
/// when the other side first reads it, and a write on one side drops the other's copy.
#[derive(Debug)]
pub struct Buffer {
    host: OnceCell<Block<u8>>,
    gpu: RefCell<Option<Memory>>,
    /// It is dropped once it has given the bytes.
    loader: RefCell<Option<Box<dyn Loader>>>,
    byte_len: usize,
}

impl Buffer {
    /// Room for `len` elements on the host, all zero.
    pub fn zeroed(dtype: DType, len: usize) -> Result<Self, Fault> {
        Block::zeroed(len.saturating_mul(dtype.size())).map(Self::on_host)
    }

    /// As [`Self::zeroed`], for a caller that writes every element.
    pub fn unspecified(dtype: DType, len: usize) -> Result<Self, Fault> {
        Block::unspecified(len.saturating_mul(dtype.size())).map(Self::on_host)
    }

    fn nowhere(byte_len: usize) -> Self {
        Self { host: OnceCell::new(), gpu: None.into(), loader: None.into(), byte_len }
    }

    fn on_host(bytes: Block<u8>) -> Self {
        let nowhere = Self::nowhere(bytes.len());
        Self { host: bytes.into(), ..nowhere }
    }

    /// It takes no memory until it is first read.
    pub fn deferred(loader: Box<dyn Loader>, byte_len: usize) -> Self {
        Self { loader: Some(loader).into(), ..Self::nowhere(byte_len) }
    }

    pub(crate) fn zeroed_on(gpu: &'static Gpu, byte_len: usize) -> Result<Self, Fault> {
        Memory::zeroed(gpu, byte_len).map(|memory| Self::on_gpu(memory, byte_len))
    }

    pub(crate) fn unspecified_on(gpu: &'static Gpu, byte_len: usize) -> Result<Self, Fault> {
        Memory::allocate(gpu, byte_len).map(|memory| Self::on_gpu(memory, byte_len))
    }

    fn on_gpu(memory: Memory, byte_len: usize) -> Self {
        Self { gpu: Some(memory).into(), ..Self::nowhere(byte_len) }
    }

    pub fn byte_len(&self) -> usize {
        self.byte_len
    }

    /// `len` elements, each what `value` gives for its position. It is called in order.
    pub fn from_fn(
        dtype: DType,
        len: usize,
        value: impl FnMut(usize) -> Scalar,
    ) -> Result<Self, Fault> {
        let mut buffer = Self::unspecified(dtype, len)?;
        buffer.fill_range(dtype, 0..len, value);
        Ok(buffer)
    }

    pub fn try_clone(&self) -> Result<Self, Fault> {
        match &*self.gpu.borrow() {
            Some(memory) if self.host.get().is_none() => {
                Ok(Self::on_gpu(memory.try_clone()?, self.byte_len))
            }
            _ => self.grown(DType::UInt8, self.byte_len),
        }
    }

    /// A copy on the host with room for `len` elements, which is at least the present size.
    pub fn grown(&self, dtype: DType, len: usize) -> Result<Self, Fault> {
        let mut copy = Self::zeroed(dtype, len)?;
        copy.bytes_mut()[..self.byte_len].copy_from_slice(self.fetch()?);
        Ok(copy)
    }

    /// Overwrites the elements in `range` with what `value` gives for each position.
    pub fn fill_range(
        &mut self,
        dtype: DType,
        range: Range<usize>,
        mut value: impl FnMut(usize) -> Scalar,
    ) {
        let len = whole_bytes(dtype, self.byte_len);
        with_element!(dtype, T => {
            let elements: &mut [T] = bytemuck::cast_slice_mut(&mut self.bytes_mut()[..len]);
            for position in range {
                elements[position] = T::from_scalar(value(position));
            }
        })
    }

    /// As [`Self::fill_range`], for values that repeat after `period` positions.
    pub fn fill_periodically(
        &mut self,
        (dtype, range): (DType, Range<usize>),
        period: usize,
        value: impl FnMut(usize) -> Scalar,
        cancel: &AtomicBool,
    ) -> Result<(), Fault> {
        self.fill_range(dtype, range.start..range.end.min(range.start + period), value);
        let bytes = &mut self.bytes_mut()[range.start * dtype.size()..range.end * dtype.size()];
        let (first, rest) = bytes.split_at_mut(bytes.len().min(period * dtype.size()));
        for repeat in rest.chunks_mut(period * dtype.size()) {
            if cancel.load(Ordering::Relaxed) {
                return Err(Fault::Cancelled);
            }
            repeat.copy_from_slice(&first[..repeat.len()]);
        }
        Ok(())
    }

    pub fn get(&self, dtype: DType, position: usize) -> Scalar {
        let bytes = &self.bytes()[..whole_bytes(dtype, self.byte_len)];
        with_element!(dtype, T => bytemuck::cast_slice::<u8, T>(bytes)[position].to_scalar())
    }

    /// The bytes, copied to the host if they are not there.
    pub fn fetch(&self) -> Result<&[u8], Fault> {
        if let Some(bytes) = self.host.get() {
            return Ok(bytes);
        }
        let mut bytes = Block::unspecified(self.byte_len)?;
        if let Some(memory) = &*self.gpu.borrow() {
            memory.download(&mut bytes)?;
        } else if let Some(loader) = &*self.loader.borrow() {
            loader.read_into(&mut bytes).map_err(Fault::Unreadable)?;
        }
        self.loader.take();
        Ok(self.host.get_or_init(|| bytes))
    }

    /// Panics if the bytes are on a GPU or in a file that fails. [`Self::fetch`] first to get an
    /// error instead.
    pub fn bytes(&self) -> &[u8] {
        self.fetch().unwrap_or_else(|fault| panic!("{fault}"))
    }

    /// The bytes, in the host's own memory and nowhere else.
    pub(crate) fn fetch_mut(&mut self) -> Result<&mut [u8], Fault> {
        self.fetch()?;
        self.gpu.take();
        Ok(self.host.get_mut().expect("the bytes were just fetched"))
    }

    /// Panics as [`Self::bytes`] does.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.fetch_mut().unwrap_or_else(|fault| panic!("{fault}"))
    }

    /// Frees the copy on a GPU, if the host has the bytes too.
    pub fn leave_gpu(&self) {
        self.gpu.borrow_mut().take_if(|_| self.host.get().is_some());
    }

    /// Where the bytes are on `gpu`, to which they are copied if need be.
    pub(crate) fn address_on(&self, gpu: &'static Gpu) -> Result<u64, Fault> {
        if let Some(memory) =
            self.gpu.borrow().as_ref().filter(|memory| std::ptr::eq(memory.gpu, gpu))
        {
            return Ok(memory.address);
        }
        let memory = Memory::upload(gpu, self.fetch()?)?;
        Ok(self.gpu.borrow_mut().insert(memory).address)
    }

    /// For a buffer that is on a GPU, and about to be written there.
    pub(crate) fn forget_host_copy(&mut self) {
        self.host.take();
    }
}

/// How many of `byte_len` bytes make whole elements. They may have been allocated for another dtype.
pub(crate) fn whole_bytes(dtype: DType, byte_len: usize) -> usize {
    byte_len & !(dtype.size() - 1)
}
