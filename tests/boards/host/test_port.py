"""The host code against whole virtual boards: RTL shell, LiteDRAM, and a pseudo-terminal or UDP."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest

from gmmhw.blocks.bus.config import IDENTITY
from gmmhw.boards import protocol
from gmmhw.boards.cores.dram_model import READ_WINDOWS
from gmmhw.boards.host import streaming, transports
from gmmhw.boards.host.dram import DramStarter
from gmmhw.boards.host.keys import user_key
from gmmhw.boards.host.packets import decode_reply, encode_request
from gmmhw.boards.host.transports import LinkError, open_transport
from gmmhw.boards.protocol import Op, Space, Status
from gmmhw.boards.server import PseudoTerminal
from gmmhw.devices.open import Device
from gmmhw.errors import GmmhwError, InputError


@pytest.mark.slow
def test_a_run_longer_than_every_buffer_and_counter(board, connect, job):
    port, work = connect(board), job(1, lines=1000, items=11_500)
    assert [work.check(port) for _ in range(3)] == [False, True, True]
    assert port.channel.counters["produced"] > 2**16


def test_the_board_tells_its_configuration(dram_board, summer):
    board = dram_board
    port, config = Device.named(board.name).connect(summer[1], None, None)
    with closing(port), port.turn():
        assert config == summer[1]()
        assert port.memory_bytes == board.server.board.target.memory_bytes
        port.write([5, 4], [-1, 7])
        assert port.read([[IDENTITY.address, 4], [5, 4]]).tolist() == [
            [0xC0FFEE, 7],
            [2**32 - 1, 7],
        ]


def test_another_engine_is_refused(ecpix5):
    @dataclass
    class OtherConfig:
        memory_bits: int

    with pytest.raises(InputError, match="holds the Summer engine, and this job needs the Other"):
        Device.named(ecpix5.name).connect(OtherConfig, None, None)


@pytest.mark.parametrize("chance", [0.01, 0.08])
def test_faults_in_both_directions_change_nothing(board, connect, job, faulty, chance, monkeypatch):
    # On a busy machine a virtual board is so slow that 4 s would allow only four tries.
    monkeypatch.setattr(transports, "SILENCE_SECONDS", 60)
    port = connect(board, lambda transport: faulty(transport, chance, seed=3))
    faults = port.channel.transport.faults
    for seed in range(100):
        work = job(seed, lines=400, items=1200)
        with port.turn():
            work.load(port)
            np.testing.assert_array_equal(work.run(port), work.expected)
        if min(faults.values()) >= 3:
            break
    assert min(faults.values()) >= 3 and port.channel.repeats > 0


def test_an_upload_that_the_board_holds_is_skipped(ecpix5, connect, job):
    first, second, overlapping = job(1), job(2, address=1 << 20), job(3, address=64)

    def uploads(work):
        port, sizes = connect(ecpix5), []
        send = port.channel.transport.send
        port.channel.transport.send = lambda packet: (sizes.append(len(packet)), send(packet))
        work.check(port)
        return sum(size > 1024 for size in sizes) > 2  # the run's data takes one full packet

    order = first, second, first, second, overlapping, second, first
    assert [*map(uploads, order)] == [True, True, False, False, True, False, True]


def test_staging_over_an_upload_strikes_it_from_the_directory(ecpix5, connect, job):
    work, port = job(1), connect(ecpix5)
    work.check(port)
    with port.turn():
        port.stage(64, np.zeros(16, np.uint32))
    assert not work.check(connect(ecpix5))


def test_uploads_land_in_the_chip_in_order(dram_board, connect):
    board = dram_board
    port, data = connect(board), np.random.default_rng(0).bytes(5000)
    address = port.memory_bytes - 5056
    with port.turn():
        port.upload(address, np.frombuffer(data, np.uint8))
        with pytest.raises(InputError, match="do not fit"):
            port.upload(address + 64, np.frombuffer(data, np.uint8))
    assert board.simulator.memory[address:].tobytes() == data + bytes(56)


def test_clients_take_turns(board, connect, job):
    def client(seed):
        port, work = connect(board), job(seed, items=100)  # both at address 0, so they evict
        barrier.wait(30)
        return [work.check(port) for _ in range(6)]

    barrier = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        kept = list(pool.map(client, (1, 2)))
    assert [len(turns) for turns in kept] == [6, 6]


def test_a_turn_knows_whether_another_came_between(board, connect, job):
    one, other, work = connect(board), connect(board), job(1)
    turns = [work.check(port) for port in (one, one, other, one, one)]
    assert turns == [False, True, False, False, True]


def test_a_silent_holder_loses_the_board_and_its_run_is_cleared(ecpix5, connect, job, monkeypatch):
    dead, work = connect(ecpix5), job(1, items=2000)
    with pytest.raises(LinkError, match="passed to another client"), dead.turn():
        work.load(dead)
        dead.write(1, 1)
        dead.channel.write(Space.STREAM, 0, np.zeros(2000, np.uint32))  # stalls on its results
        dead.channel.flush()
        monkeypatch.setattr(protocol, "TICKS_PER_SECOND", 200)
        job(2).check(connect(ecpix5))
        dead.read(0)


def test_a_reset_in_mid_run_is_an_error_and_the_next_turn_recovers(board, connect, job):
    port, work = connect(board), job(1, items=3000)
    send, data_packets = port.channel.transport.send, []

    def send_then_reset(packet):
        send(packet)
        data_packets.append(len(packet) > 1024)
        if data_packets[-1] and sum(data_packets) == 5:
            board.reset()

    with pytest.raises(LinkError, match="was reset"), port.turn():
        work.load(port)
        port.channel.transport.send = send_then_reset
        work.run(port)
    assert work.check(port) is False


def test_a_silent_board_is_an_error(board, connect, job, monkeypatch):
    port = connect(board)
    monkeypatch.setattr(transports, "SILENCE_SECONDS", 0.3)
    with board.paused(), pytest.raises(LinkError, match="no answer"):
        job(1).check(port)


def test_a_pulled_cable_is_an_error(board, connect, job):
    port = connect(board)
    board.stop()
    board.server.links[0].close()
    with pytest.raises(LinkError, match=r"check its cable|cannot reach"):
        job(1).check(port)


def test_a_run_that_never_ends_is_an_error(ecpix5, connect, job, monkeypatch):
    port, work = connect(ecpix5), job(1, items=10)
    monkeypatch.setattr(streaming, "_WATCH_SECONDS", 0.05)
    with pytest.raises(GmmhwError, match="did not finish its run"), port.turn():
        work.load(port)
        port.run(np.zeros((9, 1), np.uint32), max_cycles=100)
    assert work.check(port) is False


@pytest.mark.parametrize(
    ("started", "address", "message"),
    [(False, 1 << 20, "failed its test at byte 0x100000"), (True, 640, "did not keep")],
)
def test_a_bad_memory_cell_is_an_error(ulx3s, connect, job, started, address, message):
    if started:
        job(2).check(connect(ulx3s))
    step = ulx3s.server.step

    def step_with_stuck_cells():
        ulx3s.simulator.memory[address : address + 8] = 0
        step()

    ulx3s.server.step = step_with_stuck_cells
    with pytest.raises(GmmhwError, match=message):
        job(1, lines=2000).check(connect(ulx3s))


def test_a_board_with_no_dram_refuses_its_spaces(icebreaker, connect):
    port = connect(icebreaker)
    with pytest.raises(InputError, match="do not fit"), port.turn():
        port.upload(0, np.zeros(16, np.uint32))
    with pytest.raises(LinkError, match="refused"), port.turn():
        port.channel.read(Space.MEMORY, 0, 16)


def test_a_device_names_its_baud_rate(serve, connect, job):
    port = connect(serve("icebreaker", PseudoTerminal(115_200)))
    assert port.channel.transport.name.endswith("?baud=115200")
    job(1, items=2000).check(port)


def test_levelling_picks_the_middle_of_each_lane(ecpix5, connect, job, monkeypatch):
    settings, real = [], DramStarter._set_read_timing
    monkeypatch.setattr(
        DramStarter, "_set_read_timing", lambda s, *a: (settings.append(a), real(s, *a))
    )
    job(1).check(connect(ecpix5))
    assert settings[-2:] == [
        (1 << lane, slip, window[1]) for lane, (slip, window) in enumerate(READ_WINDOWS)
    ]


def test_bad_packets_are_dropped_or_refused_and_repeats_do_nothing(ecpix5, connect, job):
    with closing(open_transport(ecpix5.name)) as link:

        def ask(sequence, op, payload=b"", session=7, **fields):
            fields |= {"session": session, "sequence": sequence, "op": op}
            link.send(encode_request(payload, user_key(), **fields))
            return decode_reply(link.receive(10)[0])

        good = encode_request(key=user_key(), session=9, op=Op.ACQUIRE)
        for junk in (
            b"",
            b"ab",
            good[:-4],
            good + good,
            good[:-1] + b"?",
            encode_request(bytes(1400)),
        ):
            link.send(junk)
        assert ask(0, Op.RESET).status == Status.STRANGER  # and is the first reply of all
        assert ask(2**32 - 2, Op.ACQUIRE).status == Status.DONE
        assert ask(0, Op.ACQUIRE, session=8).status == Status.TAKEN
        for op, fields in [
            (15, {}),
            (Op.READ, {"space": 7, "count": 1}),
            (Op.READ, {"space": Space.REGISTERS, "count": 257}),
            (Op.READ, {"space": Space.MEMORY, "count": 15}),
            (Op.CHECKSUM, {"space": Space.MEMORY, "count": 16, "address": 1}),
        ]:
            assert ask(2**32 - 1, op, **fields).status == Status.REFUSED
        data = {"op": Op.WRITE, "space": Space.STREAM, "payload": bytes(12)}
        statuses = [ask(sequence, **data).status for sequence in (0, -1, -1, 0, -1, 0)]
        assert statuses == [Status.EARLY] + [Status.DONE] * 5
        assert ask(1, Op.RELEASE).consumed == 6
    job(1).check(connect(ecpix5))


def test_fuzzed_requests_get_one_sound_reply_or_none(ecpix5, connect, job):
    rng = np.random.default_rng(0)
    with closing(open_transport(ecpix5.name)) as link:

        def ask(packet):
            link.send(packet)
            return decode_reply(link.receive(10)[0])

        assert (
            ask(encode_request(key=user_key(), session=7, sequence=-1, op=Op.ACQUIRE)).status
            == Status.DONE
        )
        sequence, statuses = 0, set()
        for _ in range(150):
            # Any request that leaves the DRAM controller's settings and the lease alone.
            op = int(rng.choice([Op.READ, Op.READ, Op.CHECKSUM, Op.RESET, rng.integers(6, 16)]))
            fields = {
                "session": int(rng.choice([7, 7, 7, 8])),
                "sequence": sequence + int(rng.choice([0, 0, 0, 1, 999])),
                "space": int(rng.integers(8)),
                "count": int(rng.choice([0, 1, 16, 256, 257, rng.integers(1 << 13)])),
                "address": int(rng.choice([0, 16, rng.integers(1 << 32)])),
            }
            packet = encode_request(
                rng.bytes(4 * rng.choice([0, 0, 3])), user_key(), op=op, **fields
            )
            damaged = bytearray(packet)
            damaged[rng.integers(len(packet))] ^= rng.integers(1, 256)
            for junk in (damaged, packet[: rng.integers(len(packet))], rng.bytes(40)):
                link.send(bytes(junk))
            reply = ask(packet)
            assert (reply.session, reply.sequence) == (fields["session"], fields["sequence"])
            assert reply.status == Status.DONE or not reply.payload
            sequence += reply.status == Status.DONE and fields["session"] == 7
            statuses.add(reply.status)
        assert statuses >= {Status.DONE, Status.EARLY, Status.STRANGER, Status.REFUSED}
        ask(encode_request(key=user_key(), session=7, sequence=sequence, op=Op.RELEASE))
    job(1).check(connect(ecpix5))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("udp://", "udp://HOST:PORT"),
        ("udp://127.0.0.1:99999", "cannot use"),
        ("serial://{folder}/absent", "No such file"),
        ("serial://{folder}/plain", "not a serial port"),
        ("serial://{folder}/plain?baud=1234", "one of 3000000, "),
        ("tcp://127.0.0.1", "unknown device"),
    ],
)
def test_bad_device_names(name, message, tmp_path):
    (tmp_path / "plain").touch()
    with pytest.raises(InputError, match=message):
        Device.named(name.format(folder=tmp_path)).connect(object, None, None)


def test_something_else_on_the_port_is_an_error(monkeypatch):
    monkeypatch.setattr(transports, "SILENCE_SECONDS", 0.2)
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        with pytest.raises(LinkError, match="no answer"):
            Device.named(f"udp://127.0.0.1:{other.getsockname()[1]}").connect(object, None, None)
