import signal
import subprocess
import sys
import time
from pathlib import Path


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def workers(tsr):
    return (tsr.folder / "pids").read_text().split()


def is_gone(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_sweep_finds_a_layout_bug_and_export_shows_it_to_python(faulty):
    typed = (
        "x = torch.randn(5, 7)\n"
        "%sweep torch:cpu torch.flip(x * 1, [0]) + torch.flip(x, [1])\n"
        "%export bug.py\n%export bug.tsr\n"
    )
    code, output = faulty(typed=typed)
    assert code == 0 and "gapped differ ≠" in output and "offset agree" in output, output

    script = faulty.folder / "bug.py"
    assert len(script.read_text().splitlines()) < 10
    planted = subprocess.run(
        [sys.executable, script], env=faulty.env, capture_output=True, check=False
    )
    assert b"AssertionError: Tensor-likes are not" in planted.stderr
    subprocess.run([sys.executable, script], check=True)
    assert faulty("test", "bug.tsr")[0] == 1
    del faulty.env["PYTHONPATH"]
    assert faulty("test", "bug.tsr")[0] == 0


def test_the_session_outlives_noise_a_crash_and_a_hang(faulty):
    typed = (
        "x = torch.ones(2, device='torch:cpu'); view = x[:1]\n"
        "print(torch.cos(x))\n"
        "%compare cpu,torch:cpu torch.sin(x)\n"
        "%compare cpu,torch:cpu torch.tan(x)\n"
        "view += 1\n"
        "print(x)\n"
    )
    code, output = faulty("--worker-timeout", 2, typed=typed)
    assert code == 0 and output.startswith("tensor([2., 2.])"), output
    assert "SIGFPE" in output and "hung for 2s" in output and "crash:" in output
    assert output.endswith("tensor([2., 1.])")
    assert len(workers(faulty)) == 3
    wait_until(lambda: all(map(is_gone, workers(faulty))))


def test_a_worker_whose_device_is_broken_is_replaced(faulty):
    typed = (
        "x = torch.ones(2, device='torch:cpu')\n"
        "torch.exp(x)\n"
        "print(torch.neg(x))\n"
        "torch.log(x)\n"
        "print(torch.neg(x) * 2)\n"
        "x[[5]]\n"
        "print(x * 3)\n"
    )
    output = faulty(typed=typed)[1]
    assert output.count("RuntimeError: CUDA error: device-side assert triggered") == 2, output
    assert "tensor([-1., -1.])" in output and "tensor([-2., -2.])" in output, output
    assert "IndexError" in output and output.endswith("tensor([3., 3.])"), output
    # An ordinary error costs no worker.
    assert len(workers(faulty)) == 3


def test_ctrl_c_ends_one_column(faulty):
    session = faulty.start()
    session.stdin.write("x = torch.ones(1)\n%compare torch:cpu,cpu torch.tan(x)\nprint(x)\n")
    session.stdin.flush()
    wait_until((faulty.folder / "pids.hanging").exists)
    session.send_signal(signal.SIGINT)
    output = " ".join(session.communicate(timeout=120)[0].split())
    assert "was interrupted" in output and "1.5574" in output and output.endswith("tensor([1.])")


def test_a_hung_worker_dies_with_tsr(faulty):
    session = faulty.start("--device", "torch:cpu", "-c", "torch.tan(torch.ones(1))")
    wait_until((faulty.folder / "pids.hanging").exists)
    session.kill()
    session.wait()
    wait_until(lambda: is_gone(workers(faulty)[0]))
