"""Whatever goes wrong, the kernel goes on serving, with its variables."""

import pytest
import zmq
from jupyter_client.session import Session


@pytest.fixture(autouse=True)
def variables_survive(kernel):
    kernel.run("x = torch.tensor(7)")
    yield
    assert kernel.text("x.item()") == "7"


def test_a_bad_signature_is_dropped(kernel):
    socket = kernel.client.shell_channel.socket
    Session(key=b"another key").send(socket, "execute_request", {"code": "x = None"})
    asked = kernel.client.kernel_info()
    assert kernel.client.get_shell_msg(timeout=60)["parent_header"]["msg_id"] == asked


def test_frames_that_are_no_message_are_dropped(kernel):
    session = kernel.client.session
    not_json = [b"{", b"{}", b"{}", b"{}"]
    for channel in [kernel.client.shell_channel, kernel.client.control_channel]:
        for frames in [
            [b""],
            [b"<IDS|MSG>"],
            [b"<IDS|MSG>", b"\xff", b"{}"],
            [b"<IDS|MSG>", session.sign(not_json), *not_json],
        ]:
            channel.socket.send_multipart(frames)
    kernel.client.control_channel.send(session.msg("kernel_info_request", {}))
    assert kernel.client.get_control_msg(timeout=60)["content"]["implementation"] == "tsr"


def test_a_request_that_cannot_be_served_gets_an_error(kernel):
    assert kernel.finish(kernel.request("dance_request", {})).reply["status"] == "error"
    assert (
        "malformed" in kernel.finish(kernel.request("execute_request", {"code": 1})).reply["evalue"]
    )
    assert kernel.finish(kernel.request("execute_request", {"code": "1"})).data["text/plain"] == "1"


def test_a_client_that_reads_nothing_holds_up_nobody(kernel):
    stalled = []
    for kind, channel in [(zmq.SUB, "iopub"), (zmq.DEALER, "shell")]:
        socket = kernel.client.context.socket(kind)
        socket.rcvhwm, socket.rcvbuf, socket.linger = 1, 1024, 0
        socket.connect(f"tcp://{kernel.manager.ip}:{getattr(kernel.manager, channel + '_port')}")
        stalled.append(socket)
    stalled[0].subscribe(b"")
    wordy = {"code": "", "user_expressions": {str(n): "'a' * 100_000" for n in range(10)}}
    for _ in range(12):
        kernel.client.session.send(stalled[1], "execute_request", wordy)
        assert len(kernel.run("print('a' * 900_000)").printed()) == 900_001
    for socket in stalled:
        socket.close()


def test_a_flood_of_prints_keeps_its_start_and_its_end(kernel):
    ran = kernel.run("for i in range(30_000): print(i, 'é' * 50)")
    total = sum(len(f"{i} {'é' * 50}\n".encode()) for i in range(30_000))
    assert ran.printed().startswith("0 é") and ran.printed().endswith(f"29999 {'é' * 50}\n")
    assert f"[{total - len(ran.printed().encode())} bytes of output left out]" in ran.printed(
        "stderr"
    )


def test_a_flood_of_results_is_cut(kernel):
    ran = kernel.run("for i in range(250):\n    %layout x")
    assert len(ran.contents("display_data")) == 200
    assert "50 more results left out" in ran.printed("stderr")


@pytest.mark.parametrize("code", ["torch._panic(x)", "%compare cpu,cuda torch._panic(x.add_(1))"])
def test_a_panic_in_an_op_costs_one_cell(kernel, code):
    reply = kernel.run(code).reply
    assert (reply["ename"], reply["evalue"]) == ("a bug in tsr", "a planted fault")


@pytest.mark.parametrize("code", [0, 3])
def test_exit_ends_the_cell_only(kernel, code):
    assert kernel.run(f"import sys; sys.exit({code})").reply["ename"] == "SystemExit"
