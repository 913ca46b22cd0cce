"""Seeded faults against one process for each service, over a real Redis.

It touches only the processes, files and servers that it is given.
"""

import copy
import random
import resource
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx2
import psutil
import redis

from remem.times import MINUTE
from remem_cli.bot.wiring import SERVICES
from remem_simulator.faults import Faults
from tests.support.homes import empty, truncate, zero_a_page
from tests.support.processes import eventually, remem

_BAR_FAULTS = ("event_time_ahead", "bar_time_ahead", "missed_close", "flat_candle", "hole", "impossible_bar")
_SWITCHES = ("server_time_ahead", "repeated_close", "silent", "stream_down")
_OF_THE_EXCHANGE = (*_BAR_FAULTS, *_SWITCHES, "quiet_symbol", "quiet_symbol_and_no_rest", "halt_symbol")
_OF_SERVERS = ("cut_stream", "refuse_rest", "refuse_handshake", "empty_index", "lose_index")
_MOST_AT_ONCE = 4
_NO_FAULTS = Faults().model_dump()
_PROCESS_WAIT_S = 600


class Saboteur:
    """These faults change no decision of a bot in lockstep."""

    def __init__(self, stack, redis_server, qdrant, seed):
        self._stack, self._redis, self._qdrant = stack, redis_server, qdrant
        self._random, self.done = random.Random(seed), Counter()

    def plan(self, count):
        """Rounds of one fault each."""
        rest = ["freeze", "lose_redis", "empty_redis", "duplicate", "empty_index", "cut_stream"]
        rest += ["command_during_recall"]
        faults = ["kill"] * (count // 2) + [rest[number % len(rest)] for number in range(count - count // 2)]
        self._random.shuffle(faults)
        return [[fault] for fault in faults]

    def strike(self, fault):
        """Then waits until the bot has decided again, so that each fault meets a working system."""
        before = self._stack.api.wait(lambda status: status["counts"]["decisions"], "the executor")
        time.sleep(self._random.uniform(0, 0.1))
        getattr(self, fault)()
        self.done[fault] += 1
        self._stack.api.wait_for_decisions(before + 10)

    def kill(self):
        names = ["executor", *SERVICES, "simulator"]
        with self._stopped(names[self.done["kill"] % len(names)]):
            pass

    def freeze(self):
        process = self._stack.children[self._random.choice(list(SERVICES))].process
        process.send_signal(signal.SIGSTOP)
        time.sleep(self._random.uniform(0.5, 4))
        process.send_signal(signal.SIGCONT)

    def command_during_recall(self):
        """The executor has taken in a batch, and waits for memory."""
        memory = self._stack.children["memory"].process
        memory.send_signal(signal.SIGSTOP)
        try:
            time.sleep(self._random.uniform(0.6, 1))
            self._interrupt("main")
        finally:
            memory.send_signal(signal.SIGCONT)

    def _interrupt(self, portfolio):
        """A command that changes nothing, but makes the executor load the books again."""
        self._obey("resume", portfolio=portfolio)

    def _obey(self, command, **query):
        """Whether it was carried out. A refusal with a reason is an answer too."""
        reply = self._stack.api.http.post(f"control/{command}", params=query)
        assert reply.status_code in (200, 422, 503), reply.text
        return reply.status_code == 200

    def lose_redis(self):
        self._redis.stop()
        time.sleep(self._random.uniform(0, 2))
        self._redis.start()

    def empty_redis(self):
        redis.Redis.from_url(self._redis.url).flushall()

    def duplicate(self):
        client = redis.Redis.from_url(self._redis.url, protocol=2)
        for stream in client.scan_iter():
            for _, fields in client.xrevrange(stream, count=20):
                client.xadd(stream, fields)
            client.xadd(stream, {"seq": "nonsense", "body": "{"})

    def empty_index(self):
        self._qdrant.collections = {}

    def cut_stream(self):
        self._tell_simulator("disconnect", manner="drop")

    def _tell_simulator(self, action, /, **body):
        with suppress(httpx2.TransportError):  # it may be starting again
            url = f"{self._stack.simulator_url}/simulator/{action}"
            return httpx2.post(url, json=body, trust_env=False, timeout=60).raise_for_status().json()

    @contextmanager
    def _stopped(self, *names):
        for name in names:
            self._stack.children[name].stop()
        yield
        for name in names:
            self._stack.children[name].start()


class FreeRunSaboteur(Saboteur):
    """Every kind of fault, against a market that does not wait."""

    WEIGHTS = {
        **dict.fromkeys([*_BAR_FAULTS, "quiet_symbol", "command", "cut_stream", "refuse_rest"], 30),
        **dict.fromkeys([*_SWITCHES, "quiet_symbol_and_no_rest", "halt_symbol", "refuse_handshake"], 15),
        **dict.fromkeys(["freeze", "lose_redis", "empty_redis", "duplicate", "flood_stream"], 15),
        **dict.fromkeys(["command_during_answer", "command_during_recall"], 25),
        **dict.fromkeys(["empty_index", "lose_index", "sleep", "delist", "fill_disk", "break_strategy"], 8),
        "kill": 14,
        **dict.fromkeys(["damage_checkpoint", "damage_gateway_store", "back_up"], 2),
        **dict.fromkeys(["kill_training", "damage_ledger"], 1),
    }
    """Those that start a process are rarer, since a start costs a hundred times what the others do."""

    def __init__(self, stack, redis_server, qdrant, seed, witness, bar_s):
        super().__init__(stack, redis_server, qdrant, seed)
        self._bar_s, self._api, self._home = bar_s, stack.api, stack.home
        self._recover = witness.wait_for_recovery
        self._recover("the first decisions")
        self._symbols = self._api.get("status")["symbols"]
        self._portfolios = [each["name"] for each in self._api.get("portfolios")["items"]]

    def plan(self, count):
        """Rounds of faults that strike at once. Each kind comes at least once."""
        kinds, weights = list(self.WEIGHTS), list(self.WEIGHTS.values())
        faults = kinds + self._random.choices(kinds, weights, k=max(0, count - len(kinds)))
        self._random.shuffle(faults)
        rounds = []
        for fault in faults[:count]:
            if not (fitting := next((each for each in rounds[-3:] if _has_room(each, fault)), None)):
                rounds.append(fitting := [])
            fitting.append(fault)
        return rounds

    def strike(self, *faults):
        """Then waits until every symbol is decided again, which must need nobody's help."""
        now = self._tell_simulator("faults")["time"] // MINUTE * MINUTE
        with ThreadPoolExecutor() as threads:
            for job in [threads.submit(self._twin()._cause, fault, now) for fault in faults]:
                job.result()
        self.done.update(faults)
        self._recover(f"recovery from {faults}")

    def _twin(self):
        """With dice of its own, so that the order of the threads changes no choice."""
        twin = copy.copy(self)
        twin._random = random.Random(self._random.random())
        return twin

    def _cause(self, fault, now):
        if fault in _BAR_FAULTS:
            self._misbehave(**{fault: {"symbol": self._random.choice([*self._symbols, None]), "start": now}})
        elif fault in _SWITCHES:
            self._misbehave(**{fault: True})
        else:
            getattr(self, fault)()

    def _let_bars_pass(self):
        """Some faults are over before they must be named, and some are not."""
        time.sleep(self._random.uniform(0.5, 5.5) * self._bar_s)

    @contextmanager
    def misbehaving(self, **faults):
        self._tell_simulator("faults", **faults)
        yield
        self._tell_simulator("faults", **{name: _NO_FAULTS[name] for name in faults})

    def _misbehave(self, reconnect=False, **faults):
        with self.misbehaving(**faults):
            if reconnect:
                self.cut_stream()
            self._let_bars_pass()

    def quiet_symbol(self):
        self._misbehave(quiet_symbol=self._random.choice(self._symbols))

    def quiet_symbol_and_no_rest(self):
        self._misbehave(quiet_symbol=self._random.choice(self._symbols), refuse_rest=503)

    def halt_symbol(self):
        self._misbehave(status={self._random.choice(self._symbols): "BREAK"})

    def delist(self):
        symbol = self._random.choice(self._symbols)
        with self.misbehaving(delisted=symbol):
            self._let_bars_pass()
            self._obey("close", portfolio=self._random.choice(self._portfolios), symbol=symbol)

    def refuse_rest(self):
        self._misbehave(self._random.random() < 0.3, refuse_rest=self._random.choice([403, 418, 429, 503]))

    def refuse_handshake(self):
        self._misbehave(reconnect=True, refuse_handshake=self._random.choice([403, 503]))

    def sleep(self):
        """As a laptop's lid does. The bot is stopped meanwhile, so nobody can read an old status."""
        processes = [self._stack.children[name].process for name in SERVICES]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
        self._let_bars_pass()
        for process in processes:
            process.send_signal(signal.SIGCONT)

    def lose_index(self):
        self._qdrant.down = True
        self._let_bars_pass()
        self._qdrant.down = False

    def command(self):
        self._interrupt(self._random.choice(self._portfolios))

    def command_during_answer(self):
        folder = self._home.root.parent
        (waiting := folder / "strategy-waits").unlink(missing_ok=True)
        (folder / "strategy-trouble").write_text("hang")
        with suppress(AssertionError):  # another fault of this round may keep the bars away
            eventually(waiting.exists, 4 * self._bar_s)
        self._interrupt("mine", meanwhile=lambda: (folder / "strategy-trouble").write_text(""))

    def _interrupt(self, portfolio, meanwhile=lambda: None):
        """Whatever the executor was doing, a pause that it has confirmed must hold."""
        is_paused = self._obey(self._random.choice(["pause", "flatten"]), portfolio=portfolio)
        purchases = self._last_purchase(portfolio)
        meanwhile()
        time.sleep(self._random.uniform(0, 2) * self._bar_s)
        if is_paused:
            assert self._api.get("portfolio", portfolio=portfolio)["paused"]
            assert self._last_purchase(portfolio) == purchases
        self._obey("resume", portfolio=portfolio)

    def _last_purchase(self, portfolio):
        found = self._api.get("decisions", portfolio=portfolio, action="BUY", limit=1)["items"]
        return [each["id"] for each in found]

    def flood_stream(self):
        gateway = self._stack.children["gateway"].process.pid
        limits = resource.prlimit(gateway, resource.RLIMIT_NOFILE)
        resource.prlimit(gateway, resource.RLIMIT_NOFILE, (256, limits[1]))
        with ExitStack() as clients:
            for _ in range(300):
                client = clients.enter_context(
                    socket.create_connection(("127.0.0.1", self._stack.ports["8000"]))
                )
                client.sendall(b"GET /api/v1/stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
            self._let_bars_pass()
        resource.prlimit(gateway, resource.RLIMIT_NOFILE, limits)

    def fill_disk(self):
        name = self._random.choice(["executor", "feed", "memory", "reasoning", "gateway"])
        service = self._stack.children[name].process.pid
        limits = resource.prlimit(service, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        self.command()
        self._let_bars_pass()
        resource.prlimit(service, resource.RLIMIT_FSIZE, limits)

    def break_strategy(self):
        switch = self._home.root.parent / "strategy-trouble"
        switch.write_text(self._random.choice(["raise", "raise", "hang"]))
        self._let_bars_pass()
        switch.write_text("")

    def damage_checkpoint(self):
        with self._stopped("lab"):
            self._random.choice([empty, truncate, zero_a_page])(self._home.checkpoint)

    def kill_training(self):
        """With no checkpoint to go back to. Decisions go on, and the lab trains again by itself."""
        with self._stopped("lab", "executor"):
            for path in self._home.checkpoint.parent.glob("*.safetensors"):
                truncate(path)
        lab = psutil.Process(self._stack.children["lab"].process.pid)
        eventually(lab.children, _PROCESS_WAIT_S, "a trainer")[0].kill()
        self._recover("decisions without a checkpoint")
        eventually(self._home.checkpoint.exists, _PROCESS_WAIT_S, "a new checkpoint")

    def damage_gateway_store(self):
        with self._stopped("gateway"):
            empty(self._home.store("gateway"))

    def damage_ledger(self):
        """The executor refuses to start on it, until its owner puts the sound files back."""
        executor, ledger = self._stack.children["executor"], self._home.store("executor")
        with self._stopped("executor"):
            sound = {path: path.read_bytes() for path in self._home.root.glob(f"{ledger.name}*")}
            empty(ledger)
            executor.start()
            assert executor.process.wait(_PROCESS_WAIT_S) == 1
            for path, content in sound.items():
                path.write_bytes(content)

    def back_up(self):
        done = remem("backup", self._home.root.parent / "backup.tar.gz", "--home", self._home.root)
        assert done.returncode == 0, done.stderr


def _has_room(faults, fault):
    """Only one in a round handles the bot itself, since a command or a freeze needs its process alive."""
    on_the_bot = {*faults, fault} - {*_OF_THE_EXCHANGE, *_OF_SERVERS}
    return len(faults) < _MOST_AT_ONCE and fault not in faults and len(on_the_bot) <= 1
