//! Reading elements on the host, from wherever they are.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::error::ensure;
use crate::{Context, Device, Result, Scalar, Tensor};

impl Context {
    /// Makes `tensor` ready to be read directly. A failure of its GPU is an error here, where
    /// reading would have to panic.
    pub fn fetch(&mut self, tensor: &Tensor) -> Result<()> {
        self.touch(tensor)?;
        ensure!(!tensor.device().is_meta(), Unsupported, "this use of a tensor on meta");
        tensor.storage().fetch()
    }

    /// The elements, for a composite that decides by them. They end early at an interrupt.
    pub(crate) fn elements(
        &mut self,
        tensor: &Tensor,
    ) -> Result<impl Iterator<Item = Scalar> + use<>> {
        let goes_on = self.start_reading(tensor)?;
        Ok(tensor.values().take_while(move |_| goes_on()))
    }

    /// As [`Self::elements`], without the uninitialized ones.
    pub(crate) fn initialized_elements(
        &mut self,
        tensor: &Tensor,
    ) -> Result<impl Iterator<Item = Scalar> + use<>> {
        // A tensor on meta has none, so it passes the checks that are made with this.
        let goes_on =
            (!tensor.device().is_meta()).then(|| self.start_reading(tensor)).transpose()?;
        let goes_on = move || goes_on.as_ref().is_some_and(|goes_on| goes_on());
        Ok(tensor.initialized_values().take_while(move |_| goes_on()).flatten())
    }

    /// Says that every element of `tensor` decides something, such as a number or a shape.
    pub(crate) fn watch_read(&mut self, tensor: &Tensor) -> Result<()> {
        if let Some(column) = self.columns.innermost() {
            column.note_read(tensor, self.location.place.clone());
        }
        self.watcher().before_reading(tensor)
    }

    fn start_reading(&mut self, tensor: &Tensor) -> Result<impl Fn() -> bool + use<>> {
        tensor.check_visit()?;
        self.fetch(tensor)?;
        let interrupt = Arc::clone(&self.interrupt);
        Ok(move || !interrupt.load(Ordering::Relaxed))
    }

    /// Waits until `device` has finished its work.
    pub fn synchronize(&self, device: Device) -> Result<()> {
        Ok(device.gpu(self.settings()).map_or(Ok(()), |gpu| gpu.synchronize())?)
    }
}
