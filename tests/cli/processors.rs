//! Results do not depend on the vector instructions in use, or on the number of threads.

use crate::{finish, tsr};

/// Sizes are odd, so that every loop has a rim, and large enough for several threads.
const SCRIPT: &str = "
import torch.nn.functional as F
def show(name, result):
    bits = result.contiguous().flatten().view(torch.uint8).long()
    print(name, (bits * (torch.arange(len(bits)) % 65521)).sum().item())

for dtype in [torch.float32, torch.float64, torch.bfloat16, torch.float16]:
    x = (torch.randn(523, 531) * 3).to(dtype)
    for name in ['exp', 'tanh', 'erf', 'sigmoid', 'sum', 'amax', 't', 'half', 'square']:
        show(name, getattr(x, name)())
    for name in ['sum', 'softmax', 'log_softmax', 'cumsum', 'argmax']:
        show(name, torch.stack([getattr(x[:, :523], name)(dim) for dim in [0, 1]]))
    show('log', x.abs().log())
    show('gelu', F.gelu(x))
    show('layer_norm', F.layer_norm(x, [531]))
    show('rows', x[torch.randperm(523)])
    for columns in [5, 16, 23, 40, 64, 131]:
        show('matmul', x[:101, :263] @ x[:263, :columns])
        weight = x[:columns, :45].reshape(-1, 5, 3, 3)
        images = x[:10, :221].reshape(2, 5, 13, 17)
        show('conv2d', F.conv2d(images, weight, padding=1))
        show('transposed', F.conv_transpose2d(images, weight.transpose(0, 1), stride=2))
print('streamed', (torch.randn(1301, 1303).t().contiguous() * 2).sum().item())
";

#[test]
fn every_processor_and_thread_count_gives_the_same_bits() {
    let [plain, others @ ..] = [("default", "1"), ("avx2", "2"), ("avx512", "3")].map(|choice| {
        let (capability, threads) = choice;
        let mut command = tsr(&["--cpu-capability", capability, "-c", SCRIPT]);
        let ended = finish(command.env("RAYON_NUM_THREADS", threads));
        assert_eq!(ended.code, 0, "{}", ended.err);
        ended.out
    });
    assert_eq!(plain.lines().count(), 4 * (9 + 5 + 4 + 18) + 1);
    for other in others {
        plain.lines().zip(other.lines()).for_each(|(plain, other)| assert_eq!(plain, other));
    }
}
