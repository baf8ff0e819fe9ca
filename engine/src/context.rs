use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::autocast::WeightCache;
use crate::autograd::LastPass;
use crate::compare::Sandbox;
use crate::findings::Findings;
use crate::history::History;
use crate::random::Generator;
use crate::run::Outermost;
use crate::{DType, Device, Remarks, Settings};

/// The state that PyTorch keeps per process, and the one door through which ops are called.
pub struct Context {
    pub(crate) globals: Globals,
    pub(crate) place: Option<Place>,
    pub(crate) module: Option<Rc<str>>,
    pub(crate) interrupt: Arc<AtomicBool>,
    /// The op that the user called, while it runs.
    pub(crate) outermost: Option<Outermost>,
    /// What that op has remarked so far.
    pub(crate) fresh_remarks: Rc<RefCell<Remarks>>,
    pub(crate) remarks: Remarks,
    pub(crate) findings: Findings,
    pub(crate) history: History,
    /// Whether the op that is running is a step of one that has its own derivative.
    pub(crate) is_within_derivative: bool,
    pub(crate) is_in_backward: bool,
    pub(crate) last_pass: Option<LastPass>,
    /// The columns of comparisons that are under way, outermost first.
    pub(crate) sandboxes: Vec<Sandbox>,
}

/// What a comparison must put back.
#[derive(Clone)]
pub(crate) struct Globals {
    pub settings: Settings,
    pub default_device: Device,
    /// In a column that runs code as it was written: the device that plays every accelerator.
    pub accelerator: Option<Device>,
    pub generator: Generator,
    pub grad_enabled: bool,
    /// The dtype that autocast lowers to on the CPU and on cuda, where it is on.
    pub autocast: [Option<DType>; 2],
    pub lowered_weights: WeightCache,
}

impl Globals {
    /// Where the code's ops and tensors on `device` really are.
    pub(crate) fn placed(&self, device: Device) -> Device {
        match self.accelerator {
            Some(column) if !device.is_host() => device.played_by(column),
            _ => device,
        }
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// Starts as if after `torch.manual_seed(0)`, so that every run is repeatable.
    pub fn new() -> Self {
        Self::with_interrupt(Arc::default())
    }

    /// Ops fail as interrupted while `interrupt` is set.
    pub fn with_interrupt(interrupt: Arc<AtomicBool>) -> Self {
        let globals = Globals {
            settings: Settings::default(),
            default_device: Device::CPU,
            accelerator: None,
            generator: Generator::new(0),
            grad_enabled: true,
            autocast: [None; 2],
            lowered_weights: WeightCache::default(),
        };
        Self {
            globals,
            place: None,
            module: None,
            interrupt,
            outermost: None,
            fresh_remarks: Rc::default(),
            remarks: Remarks::default(),
            findings: Findings::default(),
            history: History::default(),
            is_within_derivative: false,
            is_in_backward: false,
            last_pass: None,
            sandboxes: Vec::new(),
        }
    }

    /// Those in force, which within a comparison are the column's.
    pub fn settings(&self) -> Settings {
        self.globals.settings
    }

    /// A change within a comparison lasts until its column ends.
    pub fn settings_mut(&mut self) -> &mut Settings {
        &mut self.globals.settings
    }

    /// Where an op without operands or `device=` puts its result.
    pub fn default_device(&self) -> Device {
        self.globals.default_device
    }

    /// As `torch.set_default_device`.
    pub fn set_default_device(&mut self, device: Device) {
        self.globals.default_device = device.resolved();
    }

    /// As `torch.initial_seed`.
    pub fn seed(&self) -> u64 {
        self.globals.generator.seed
    }

    /// Restarts the generator, as `torch.manual_seed` does.
    pub fn manual_seed(&mut self, seed: u64) {
        self.globals.generator = Generator::new(seed);
        if let Some(sandbox) = self.sandboxes.last_mut() {
            sandbox.note_seed(seed);
        }
    }

    /// The one that random ops draw from, on every device. A clone saves its state.
    pub fn generator(&self) -> &Generator {
        &self.globals.generator
    }

    /// Makes random ops go on from the state of `generator`.
    pub fn set_generator(&mut self, generator: Generator) {
        self.globals.generator = generator;
    }

    /// False where `torch.no_grad` would be in force.
    pub fn is_grad_enabled(&self) -> bool {
        self.globals.grad_enabled
    }

    /// As `torch.set_grad_enabled`.
    pub fn set_grad_enabled(&mut self, enabled: bool) {
        self.globals.grad_enabled = enabled;
    }

    /// Says where in the user's code the next ops come from.
    pub fn set_place(&mut self, place: Place) {
        self.place = Some(place);
    }

    /// Names the layer, such as `Linear`, whose own code calls the next ops. Gives the name before.
    pub fn set_module(&mut self, module: Option<Rc<str>>) -> Option<Rc<str>> {
        std::mem::replace(&mut self.module, module)
    }

    /// What ops have remarked since [`Self::take_remarks`] was last called.
    pub fn remarks(&self) -> &Remarks {
        &self.remarks
    }

    /// Gives [`Self::remarks`], and starts them anew.
    pub fn take_remarks(&mut self) -> Remarks {
        std::mem::take(&mut self.remarks)
    }

    /// A number that grows whenever a tensor is made.
    #[doc(hidden)]
    pub fn tensors_made(&self) -> u64 {
        crate::Tensor::next_serial()
    }

    /// Large buffers are kept for the next ops. This gives them back, as before a pause.
    #[doc(hidden)]
    pub fn release_spare_memory(&self) {
        tsr_kernels::memory::release_spare();
    }
}

/// A line of the user's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// A file, or an input such as `In[2]`.
    pub source: Rc<str>,
    /// From 1; `None` where the source is a single line.
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}
