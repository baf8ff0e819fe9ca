import subprocess
import sys

from conftest import ROOT

SCRIPT = """
from record import Case, measure_all

codes = ["torch.exp(x)", "x + 1", "torch.sin(x)", "x[9]", "torch.rand_like(x)"]
cases = [Case("float32", code, False, 0, {"x": "torch.ones(1)"}, code) for code in codes]
print(*measure_all(cases, "cpu")[1], sep="\\n")
"""


def test_recording_goes_on_after_a_broken_device_and_a_crash(faulty):
    ended = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=ROOT / "tests/cuda/measured",
        env=faulty.env,
        capture_output=True,
        text=True,
        check=True,
    )
    assert ended.stdout.splitlines()[-5:] == [
        "['raises RuntimeError']",
        "[('torch.float32', [1], [], [2.0])]",
        "['crashes']",
        "['raises IndexError']",
        "[('torch.float32', [1], [], None)]",
    ]
