//! Properties of whole sessions, on seeded random programs.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use tsr_lang::{Console, Document, Options, Session, Status, TextStyle};

/// Expressions whose values PyTorch defines without regard to layout. On small whole numbers they
/// are exact, so the order of a sum does not count either. `#` stands for a small integer.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "x + y", "x - y.flip(#)", "x * y", "x * #", "x.abs()", "x.clamp(#, 2)", "x % 3", "x.sign()",
    "x.maximum(y)", "torch.where(x > #, x, y)", "x.masked_fill(y > 0, #)", "x.double()", "x.long()",
    "x.sum(#, keepdim=True)", "x.amax(#, keepdim=True)", "x.cumsum(#)", "x.argmax(#, keepdim=True)",
    "x.sort(dim=#, stable=True).indices", "x.cummin(#).values", "x.median(#).values", "x.roll(#, #)",
    "x.transpose(#, #)", "x.movedim(#, #)", "x.flatten(#)", "x.reshape(2, -1)", "x.unsqueeze(#)",
    "x.select(#, #)", "x.narrow(#, 1, 2)", "x[#:]", "x[..., ::2]", "x[[#, #]]", "x[y > #]", "x.tril(#)",
    "x.diagonal(#)", "x.unfold(#, 2, 1)", "x.repeat_interleave(2, #)", "torch.cat([x, y], #)",
    "x.index_select(#, torch.tensor([1, 0]))", "x.gather(#, (y > 0).long())", "x @ y", "x.unique()",
    "x.nonzero()", "F.pad(x, (#, #))", "F.max_pool2d(x, 2)", "F.interpolate(x, size=5)",
    "F.conv2d(x, y, padding=1)", "x.clone().add_(y)", "x.clone().index_fill_(#, torch.tensor(0), 7)",
];

/// Those that write, draw, leave elements unwritten, or depend on layout.
#[rustfmt::skip]
const WILD: &[&str] = &[
    "x.add_(y)", "y.mul_(x)", "x.transpose_(#, -1)", "x.resize_(3, 4, 3, 3)", "torch.empty_like(x)", "x.view(-1)",
    "x + torch.rand(x.shape)", "F.dropout(x)", "y.normal_()", "x.half()", "x / y", "x.log()",
    "x.as_strided((3, 3), (1 + #, #))", "x[:1].expand_as(x)", "torch.add(x, y, out=y)", "x.softmax(#)",
    "x.bfloat16().cumsum(#)", "x.to(torch.complex64)", "x.bool()", "x.mean(#)", "x.requires_grad_()",
    "x.requires_grad_().sum().backward() or x",
];

const LAYOUTS: &[&str] = &[
    "t.contiguous(memory_format=torch.channels_last)",
    "t.permute(3, 2, 1, 0).contiguous().permute(3, 2, 1, 0)",
    "torch.stack([t, t, t], -1)[..., 1]",
];

/// `@` stands for the step that is about to run.
#[rustfmt::skip]
const LOOKS: &[&str] = &[
    "x", "print(x, y)", "%layout x", "%why x", "%diff x, y", "%who", "tsr.uninitialized(x)",
    "%trace @", "%acc @", "%sweep @",
];

const START: &str = "x, y = torch.randint(-3, 4, (2, 2, 2, 3, 3)).float().unbind()
x, y = x.clone(), y.clone()";

/// All that a user can observe, the generator and the findings included.
const STATE: &str = "for t in (x, y):
    print(t, t.stride(), t.storage_offset(), t._version, tsr.uninitialized(t).sum())
print(x.data_ptr() == y.data_ptr(), torch.rand(1), len(tsr.findings()))";

/// The classes of exception with which PyTorch refuses an argument.
const REFUSALS: &[&str] = &["RuntimeError", "IndexError", "ValueError", "NotImplementedError"];

/// `judge` checks a comparison's models against its CPU, and gives the class that the CPU raised.
const JUDGE_MODELS: &str = "models = ['cuda[model=True]', 'rocm', 'mps', 'xla', 'tensorrt']
def judge(c):
    cpu = c['cpu']
    if cpu.error is not None:
        # A bad argument is refused on a GPU too. XLA lets some pass.
        assert c['cuda[model=True]'].error is not None and c['rocm'].error is not None
        return type(cpu.error).__name__
    for model in models:
        column = c[model]
        if column.source == 'unknown':
            assert model in ('mps', 'xla', 'tensorrt'), 'the rules of the GPUs are complete'
        elif column.error is not None:
            assert f'on {model.split(\"[\")[0]}, ' in str(column.error), 'only a rule may refuse more'
        else:
            assert facts(column.value) == facts(cpu.value), model
    return ''
";

#[derive(Clone, Default)]
struct Printed(Rc<RefCell<String>>);

impl Console for Printed {
    fn print(&mut self, text: &str) -> io::Result<()> {
        self.0.borrow_mut().push_str(text);
        Ok(())
    }

    fn show(&mut self, document: &Document) -> io::Result<()> {
        self.print(&document.render(TextStyle::PLAIN))
    }

    fn diagnose(&mut self, _: &Document) {}

    fn width(&self) -> usize {
        TextStyle::PLAIN.width
    }
}

struct User {
    session: Session,
    printed: Printed,
}

impl User {
    fn new() -> Self {
        let printed = Printed::default();
        let session = Session::new(&Options::default(), Box::new(printed.clone()), <_>::default());
        let mut user = Self { session, printed };
        user.ask(START);
        user
    }

    /// Runs an input, and gives the class of its exception if it raises one. That must be a class
    /// with which PyTorch refuses arguments: tsr lacks nothing that these programs use.
    fn attempt(&mut self, input: &str) -> Result<(), String> {
        let status = self.session.run_input(input);
        if status == Status::Success {
            return Ok(());
        }
        let failure = self.session.failure().expect("an input that fails leaves its failure");
        let is_refusal = status == Status::Failed && REFUSALS.contains(&failure.name.as_str());
        assert!(is_refusal, "`{input}` ended with {}: {}", failure.name, failure.message);
        Err(failure.name.clone())
    }

    fn step(&mut self, expression: &str) -> Result<(), String> {
        self.attempt(&format!("x = {expression}"))
    }

    /// Runs an input that must succeed, and gives what it prints.
    fn ask(&mut self, input: &str) -> String {
        self.printed.0.take();
        let status = self.session.run_input(input);
        let message = self.session.failure().map(|failure| &failure.message);
        assert_eq!(status, Status::Success, "`{input}`: {message:?}");
        self.printed.0.take()
    }
}

fn fill(template: &str, numbers: [i8; 2]) -> String {
    let fill_one = |text: String, number: i8| text.replacen('#', &number.to_string(), 1);
    numbers.into_iter().fold(template.to_owned(), fill_one)
}

fn program(templates: Vec<&'static str>) -> impl Strategy<Value = Vec<String>> {
    let step = (select(templates), [-2..3i8, -2..3i8])
        .prop_map(|(template, numbers)| fill(template, numbers));
    prop::collection::vec(step, 1..6)
}

fn any_program() -> impl Strategy<Value = Vec<String>> {
    program([PLAIN, WILD, WILD].concat())
}

/// `facts` is an expression of a result `t`, on which each model must agree with the CPU.
fn hold_models_to_the_cpu(steps: &[String], facts: &str) {
    let mut user = User::new();
    user.ask(&format!("facts = lambda t: ({facts})"));
    user.ask(JUDGE_MODELS);
    for step in steps {
        user.ask(&format!("c = tsr.compare(lambda: {step}, 'cpu', *models)"));
        let raised = user.ask("print(judge(c), end='')");
        assert_eq!(user.step(step).err().unwrap_or_default(), raised, "{step}");
    }
}

/// Two sessions that refuse a step alike satisfy the properties below, so each step must work too.
#[test]
fn every_step_works_on_the_first_tensors() {
    for template in [PLAIN, WILD].concat() {
        let mut user = User::new();
        user.ask(&format!("assert torch.is_tensor({})", fill(template, [-1, 1])));
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn values_do_not_depend_on_layout(steps in program(PLAIN.to_vec()), layout in select(LAYOUTS)) {
        let (mut plain, mut arranged) = (User::new(), User::new());
        for step in &steps {
            arranged.ask(&format!("x, y = [{layout} if t.dim() == 4 else t for t in (x, y)]"));
            prop_assert_eq!(plain.step(step), arranged.step(step));
            // Adding zero hides the sign of a zero, which may depend on an order.
            let values = "print(x.dtype, x.shape, (x + 0).tolist())";
            prop_assert_eq!(plain.ask(values), arranged.ask(values));
        }
    }

    #[test]
    fn looking_changes_nothing(steps in any_program(), look in select(LOOKS)) {
        let (mut blind, mut curious) = (User::new(), User::new());
        for step in &steps {
            let looked = curious.attempt(&look.replace('@', step));
            let stepped = blind.step(step);
            prop_assert_eq!(&curious.step(step), &stepped);
            // A look may fail only where it runs a step that fails.
            if stepped.is_ok() || !look.contains('@') {
                prop_assert_eq!(looked, Ok(()));
            }
        }
        prop_assert_eq!(blind.ask(STATE), curious.ask(STATE));
    }

    #[test]
    fn comparing_leaves_the_session_as_it_was(steps in any_program()) {
        let (mut blind, mut curious) = (User::new(), User::new());
        for step in &steps {
            let compared = curious.attempt(&format!("%compare cpu,cuda[model=True],xla {step}"));
            let stepped = blind.step(step);
            prop_assert_eq!(&curious.step(step), &stepped);
            if stepped.is_ok() {
                prop_assert_eq!(compared, Ok(()));
            }
        }
        prop_assert_eq!(blind.ask(STATE), curious.ask(STATE));
    }

    #[test]
    fn models_give_the_values_of_the_cpu_where_these_are_exact(steps in program(PLAIN.to_vec())) {
        hold_models_to_the_cpu(&steps, "t.dtype, t.shape, t.tolist()");
    }

    #[test]
    fn models_give_the_dtype_and_shape_of_the_cpu(steps in any_program()) {
        hold_models_to_the_cpu(&steps, "t.dtype, t.shape");
    }
}
