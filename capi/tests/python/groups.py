import threading
import time

from confluent_kafka import KafkaError

from common import PARTITIONS, PATIENCE, TOPIC, at, committed, consumer, fill, offsets, producer, take, until

COOPERATIVE = dict(partition_assignment_strategy="cooperative-sticky")


class Member:
    """Reads on a thread of its own, and notes what its callbacks are told."""

    def __init__(self, read, commits_itself=False, **named):
        self.read, self.commits_itself = read, commits_itself
        self.owned, self.revokes, self.positions, self.is_leaving = set(), [], {}, False
        self.reader = consumer(enable_auto_commit=not commits_itself, **named)
        self.reader.subscribe([TOPIC], on_assign=self.on_assign, on_revoke=self.on_revoke)
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def on_assign(self, _, partitions):
        self.owned |= {found.partition for found in partitions}

    def on_revoke(self, reader, partitions):
        going = {found.partition for found in partitions}
        self.revokes.append(going)
        self.owned -= going
        positions = [at(number, self.positions.pop(number)) for number in going & self.positions.keys()]
        if self.commits_itself and positions:
            reader.commit(offsets=positions, asynchronous=False)

    def run(self):
        while not self.is_leaving and threading.main_thread().is_alive():
            self.step()
        self.reader.close()

    def step(self):
        message = self.reader.poll(0.05)
        if message is not None:
            assert not message.error() and message.partition() in self.owned, message.error()
            self.read.append((message.partition(), message.offset()))
            self.positions[message.partition()] = message.offset() + 1

    def leave(self):
        self.is_leaving = True
        self.thread.join()
        assert not self.owned


def come_and_go(stages=([4], [2, 2], [1, 1, 2], [2, 2], [4]), **named):
    """Messages flow while the members get each stage's shares. Returns the first member."""
    writer, read, members, count = producer(), [], [], 0

    def send():
        nonlocal count
        for partition in list(PARTITIONS) * 10:
            writer.produce(TOPIC, "work", partition=partition)
        count += 10
        time.sleep(0.01)
        assert all(member.thread.is_alive() for member in members)

    for shares in stages:
        if len(shares) > len(members):
            members.append(Member(read, **named))
        else:
            members.pop().leave()
        until(lambda: sorted(len(member.owned) for member in members) == shares, send)
        before = count
        until(lambda: len(read) > before * len(PARTITIONS), send)
    assert writer.flush(PATIENCE) == 0
    sent = [(partition, offset) for partition in PARTITIONS for offset in range(count)]
    until(lambda: len(set(read)) == len(sent))
    for member in members:
        member.leave()
    assert sorted(read) == sent, f"{len(read) - len(sent)} were repeated"
    assert committed(consumer()) == [count] * 4
    return members[0]


def eager_members_come_and_go_with_nothing_lost_or_repeated():
    assert len(come_and_go().revokes[0]) == 4


def cooperative_members_come_and_go_with_nothing_lost_or_repeated():
    assert len(come_and_go(**COOPERATIVE).revokes[0]) == 2


def members_that_commit_on_revoke_repeat_nothing():
    come_and_go(commits_itself=True)


def members_of_the_consumer_protocol_lose_and_repeat_nothing():
    # Each stage waits for heartbeats, whose pace the broker sets.
    come_and_go(([4], [2, 2]), group_protocol="consumer")


def a_rebalance_does_not_wait_behind_fetched_messages():
    leaving, gained = Member([], **COOPERATIVE), []
    until(lambda: len(leaving.owned) == 4)
    slow = consumer(**COOPERATIVE)
    slow.subscribe([TOPIC], on_assign=lambda _, partitions: gained.extend(partitions))
    until(lambda: len(gained) == 2, lambda: slow.poll(0.05))
    # One batch, which would take longer to work through than the test waits.
    fill(5000, [gained[0].partition])
    take(slow, 1)
    leaving.leave()
    until(lambda: len(gained) == 4, lambda: (slow.poll(0), time.sleep(0.05)))
    slow.close()


def a_pause_outlasts_rebalances():
    reader, sizes = consumer(), []
    reader.subscribe([TOPIC], on_assign=lambda _, partitions: sizes.append(len(partitions)))

    def idle():
        assert reader.poll(0.2) is None

    until(lambda: sizes == [4], idle)
    reader.pause(reader.assignment())
    other = Member([])
    until(lambda: sizes[-1] == 2, idle)
    other.leave()
    fill(1)
    until(lambda: sizes[-1] == 4, idle)
    idle()
    reader.resume(reader.assignment())
    assert offsets(take(reader, 4)) == [0] * 4
    reader.close()


def the_assign_callback_chooses_the_offsets():
    fill(10, [3])
    reader = consumer()
    reader.subscribe([TOPIC], on_assign=lambda _, given: reader.assign([at(3, 8)]))
    assert offsets(take(reader, 2)) == [8, 9]
    assert reader.assignment() == [at(3)]
    reader.close()


def a_member_that_stops_polling_loses_its_partitions_and_rejoins():
    fill(10, [0])
    limits, lost, read = dict(max_poll_interval_ms=6000, session_timeout_ms=6000), [], []
    stuck = consumer(enable_auto_commit=False, **limits)
    stuck.subscribe([TOPIC], on_lost=lambda _, partitions: lost.extend(partitions))
    stuck.commit(take(stuck, 3)[-1], asynchronous=False)
    other = Member(read)
    until(lambda: len(other.owned) == 4 and len(read) == 7)
    other.leave()
    assert stuck.poll(PATIENCE).error().code() == KafkaError._MAX_POLL_EXCEEDED
    fill(1, [0])
    assert offsets(take(stuck, 1)) == [10]
    assert len(lost) == 4
    stuck.close()


def a_slow_handler_keeps_its_partitions_and_commits():
    fill(5000, [0])
    reader = consumer(session_timeout_ms=6000, auto_commit_interval_ms=500, pollka_io_thread=False)
    reader.subscribe([TOPIC])
    for offset in range(800):
        assert offsets(take(reader, 1)) == [offset]
        time.sleep(0.01)
    assert committed(reader)[0] > 0
    reader.close()
