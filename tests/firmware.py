"""Runs examples/firmware under qemu against real Kafka. scripts/firmware starts it, and SEED chooses the resets."""

import os
import random
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

IMAGES, FOLDER, BROKER, *WANTED = sys.argv[1:]
KAFKA = Path(__file__).parent.parent / "scripts" / "kafka"
PATIENCE = int(os.environ.get("PATIENCE", 120))
RESETS = int(os.environ.get("RESETS", 8))


def qemu(name):
    # With restrict=on, these two ports are all that the board can reach.
    ports = "".join(f",guestfwd=tcp:10.0.2.100:{port}-cmd:nc.openbsd -N 127.0.0.1 {port}" for port in (19810, 19811))
    return ["qemu-system-arm", "-machine", "mps2-an386", "-display", "none", "-semihosting",
            "-nic", "user,restrict=on" + ports, "-kernel", f"{IMAGES}/{name}"]


class Board:
    """One start of the board, which ends as at a power cut."""

    def __init__(self, name="sensor"):
        self.lines = []
        self.process = subprocess.Popen(qemu(name), cwd=FOLDER, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                        stderr=subprocess.STDOUT, text=True)
        self.reader = threading.Thread(target=lambda: [self.lines.append(line) for line in self.process.stdout])
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.reader.join()
        OUTPUT.extend(self.lines)

    def expect(self, pattern):
        deadline, seen = time.monotonic() + PATIENCE, 0
        while True:
            is_running, lines = self.reader.is_alive(), self.lines[:]
            if any(re.search(pattern, line) for line in lines[seen:]):
                return
            assert is_running and time.monotonic() < deadline, f"no {pattern!r} in\n{''.join(lines[-60:])}"
            seen = len(lines)
            time.sleep(0.02)


def kcat(*arguments, text=""):
    return subprocess.run(["kcat", "-q", "-b", BROKER, *arguments], input=text, text=True, stdout=subprocess.PIPE,
                          check=True, timeout=PATIENCE).stdout


def trust(name):
    subprocess.run(["openssl", "x509", "-in", f"{name}.pem", "-outform", "der", "-out", "ca.der"],
                   cwd=FOLDER, check=True)


def reset_at_random(count):
    for _ in range(count):
        with Board() as board:
            time.sleep(random.uniform(0.05, 2.5))
            assert board.process.poll() is None, "".join(board.lines)


def print_sizes(name, lines):
    text, data, bss = map(int, subprocess.check_output(["size", f"{IMAGES}/{name}"], text=True).split()[6:9])
    found = re.findall(r"peaks: heap (\d+) stack (\d+) of (\d+)\n", "".join(lines))
    peaks = [tuple(map(int, numbers)) for numbers in found]
    heap, stack, room = map(max, zip(*peaks))
    assert stack < room, "the stack has overflowed"
    print(f"{name}: flash {text + data}, static RAM {data + bss} (heap used {heap}), stack {stack}")
    return heap


def check_readings():
    durable = {boot: int(last) for boot, last in re.findall(r"durable (\d+) (\d+),", "".join(OUTPUT))}
    stored = [line.split() for line in kcat("-C", "-e", "-t", "readings").splitlines()]
    # A reading that was delivered just before a reset comes again.
    firsts = list(dict.fromkeys((boot, int(number)) for boot, number in stored))
    boots = re.findall(r"boot (\d+) has", "".join(OUTPUT))
    counts = {boot: sum(of == boot for of, _ in firsts) for boot in boots}
    assert firsts == [(boot, number) for boot in boots for number in range(counts[boot])], "a gap, or out of order"
    lost = {boot: last + 1 - counts[boot] for boot, last in durable.items() if counts[boot] <= last}
    assert not lost, f"durable readings are missing: {lost}"
    print(f"{len(firsts)} readings in order over {len(boots)} starts, and {len(stored) - len(firsts)} repeats")


def test():
    with Board("first") as first:
        first.expect("peaks")
    assert kcat("-C", "-e", "-t", "first") == "hello from a board\n", first.lines

    trust("other-ca")
    kcat("-L", "-t", "readings")
    with Board() as board:
        board.expect("unknown CA")
        board.expect(r"durable \d+ [1-9]")
    assert kcat("-C", "-e", "-t", "readings") == ""

    trust("ca")
    with Board() as board:
        board.expect("interval is 5 ms")
        board.expect(r"durable \d+ \d\d\d")
    reset_at_random(RESETS)
    with Board() as board:
        board.expect("interval is 5 ms")
        subprocess.run([KAFKA, "down", "own", "1"], check=True)
        board.expect(r"durable .* \d\d\d\d waiting")
    reset_at_random(RESETS // 2)
    with Board() as board:
        board.expect("error")
        subprocess.run([KAFKA, "up", "own", "1"], check=True)
        board.expect("interval is 5 ms")
    reset_at_random(RESETS // 2)
    with Board() as board:
        board.expect("interval is 5 ms")
        kcat("-P", "-t", "commands", text="interval 200\n")
        board.expect("interval is 200 ms")
        board.expect(r"durable .* 0 waiting")
    check_readings()
    assert not [line for line in OUTPUT if re.search("damaged|panicked|kept aside", line)]
    assert print_sizes("first", first.lines) <= 24 * 1024
    print_sizes("sensor", OUTPUT[len(first.lines):])


OUTPUT = []
SEED = int(os.environ.get("SEED", 1))
random.seed(SEED)
Path(FOLDER, "flash.bin").write_bytes(b"\xff" * (256 << 10))
kcat("-P", "-t", "commands", text="interval 1000\n" if WANTED else "interval 5\n")
if WANTED:
    trust("ca")
    subprocess.run(qemu(*WANTED), cwd=FOLDER, check=True)
else:
    test()
