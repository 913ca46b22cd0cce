"""The memory service: turns bars, news and debate updates into memories, and answers recall."""

import asyncio
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TypeVar

import numpy as np
from prometheus_client import Gauge

from remem.contracts.common import Page, Progress
from remem.contracts.executor import MAIN, TRADES, Trades
from remem.contracts.feed import BAR_BATCHES, BarBatch, MarketInfo, fetch_daily, fetch_frame
from remem.contracts.memory import (
    Briefing,
    BriefingRequest,
    Census,
    Edit,
    Matches,
    Memory,
    MemoryDetail,
    MemoryFilter,
    MemoryStats,
    Note,
    NoteChange,
    PrecedentSummary,
    Search,
)
from remem.contracts.reasoning import DEBATE_UPDATES, DebateUpdate
from remem.errors import Unavailable, UserError
from remem.market.candles import Floats
from remem.market.panel import PanelScale
from remem.market.slow_frames import SlowFrames
from remem.memory import search as searching
from remem.memory import transfer, views
from remem.memory.bank import MemoryBank
from remem.memory.layers import LAYERS, NOTE_DAYS
from remem.memory.lifecycle import BEGINNING
from remem.memory.records import Record
from remem.memory.relative.episodes import RELATIVE_IDS
from remem.memory.slow.episodes import SlowEpisodes
from remem.memory.users_notes import UsersNotes, known_character, known_symbols
from remem.runtime.forgetting import Forgetting
from remem.runtime.service import Context, Service, retry_until_available, together
from remem.times import iso
from remem_memory.index import open_index
from remem_memory.index.keeper import IndexKeeper
from remem_memory.intake import Intake
from remem_memory.relative import RelativeKeeper
from remem_memory.store import MIGRATIONS, MemoryStore

T = TypeVar("T")
Addressed = TypeVar("Addressed", Note, NoteChange)

MEMORIES = Gauge("remem_memory_memories", "Live memories", ["layer"])
_STEPS_A_COMMIT = 120
_COMMITS_A_READ = 6
"""History is read in pieces: the room for years of episodes, made at once, is never given back."""
_BOUNDARY_WAIT_S = 10.0
_EMBED_EVERY_S = 2.0


class MemoryService(Service):
    name = "memory"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._store = self.open_store(MIGRATIONS)
        self._index = open_index(self.settings.qdrant, self.home.cache / "vectors")
        self._batches = self.follow(BAR_BATCHES, BarBatch, lambda: self.peers.feed, self._on_batch)
        self._debate_updates = self.follow(
            DEBATE_UPDATES, DebateUpdate, lambda: self.peers.reasoning, self._on_debate_update
        )
        self._trades = self.follow(TRADES, Trades, lambda: self.peers.executor, self._on_trades)
        self._turn = asyncio.Condition()
        """Held by whoever uses the bank, and notified of each batch."""
        self._embedding = asyncio.Lock()
        lockstep, scale = self.settings.exchange.lockstep, PanelScale(self.settings.timescale.interval)
        self._keeper = IndexKeeper(self._index, self._turn, lockstep=lockstep)
        self._relative = RelativeKeeper(self._index, self.peers, scale, lockstep=lockstep)
        self._forgetting = Forgetting(self._store, self.peers, "memories", lambda now: self._file.forget(now))
        self._next_count = 0.0
        self._load()
        self._loaded_afresh = True

    def _load(self) -> None:
        self._bank = MemoryBank(
            self.settings.memory, self.settings.timescale, self._index, self.settings.slow
        )
        self._file = MemoryStore(self._store, self._bank)
        self._notes = UsersNotes(self._bank.repository)
        self._now: int = self._store.get("now", 0)
        self._failed_saves: asyncio.Queue[sqlite3.Error] = asyncio.Queue()
        self._is_ahead_of_the_file = False
        self._days = SlowFrames()
        self._days_until = BEGINNING
        """Slow memory has every day that had been published by this time."""

    async def run(self) -> None:
        async with self._turn:
            if not self._loaded_afresh:
                self._load()
            self._loaded_afresh = False
        market = await retry_until_available(self.peers.feed.market)
        self._intake = Intake(self._bank, self.peers, market)
        await self._remember_days(market)
        if self._bank.boundary < self._bank.timescale.boundary(market.live_from):
            await self._remember_history(market)
        self.phase, self.progress = "trading", None
        batches = self._batches.run(lambda: self.report_committed(self._batches.cursor))
        upkeep = self._keeper.keep_in_step(self._bank), self._embed_notes(), self._forgetting.run()
        followers = batches, self._debate_updates.run(), self._trades.run()
        rounds = self._relative.keep_in_step(self._bank.relative)
        await together(*followers, *upkeep, rounds, self._fail_with_a_save())

    async def close(self) -> None:
        async with self._turn, self._relative.turn:
            self._index.close()
        await super().close()

    async def _remember_days(self, market: MarketInfo) -> None:
        daily = await retry_until_available(lambda: fetch_daily(self.peers.feed, market, market.watermark))
        self._days = await asyncio.to_thread(SlowFrames.of, daily)
        await self._change(lambda: self._bank.slow.observe(self._days.values()))
        self._days_until = market.watermark

    async def _remember_history(self, market: MarketInfo) -> None:
        self.phase, self._now = "remembering", market.live_from
        stride = _STEPS_A_COMMIT * self._bank.timescale.step
        stops = range(max(market.history_start, self._bank.boundary), market.live_from + stride, stride)
        for done, stop in enumerate(stops):
            self.progress = Progress(label="Filling memory", done=done, total=len(stops))
            if done % _COMMITS_A_READ == 0:
                for symbol in market.symbols:
                    await self._intake.catch_up(
                        symbol, min(stop + _COMMITS_A_READ * stride, market.live_from)
                    )
            async with self._turn:
                edits = self._bank.advance(min(stop, market.live_from))
                with self._saving():
                    self._file.save(edits)
                    self._file.forget(self._bank.boundary)  # there is no fill yet
                    self._store.put("now", self._now)
            await asyncio.sleep(0)

    async def _on_batch(self, seq: int, batch: BarBatch) -> None:
        with self.handling(batch):
            await self._debate_updates.reach(batch.debate_seq)
            await self._intake.take(batch.bars)
            new_days = await asyncio.to_thread(self._days.extend, batch.daily) if batch.daily else []
            async with self._turn:
                self._now = batch.watermark
                self._days_until = max(self._days_until, batch.time)
                self._turn.notify_all()
                with self._saving():
                    if new_days:
                        self._bank.slow.observe(new_days)
                    if batch.news:
                        self._file.expect_news(batch.news)
                    if self._bank.timescale.boundary(batch.time) > self._bank.boundary:
                        self._intake.hand_over()
                        self._file.save(self._bank.advance(batch.time))
                    elif new_days:
                        self._file.save()
                    self._store.put("now", self._now)
                    self._store.set_cursor(BAR_BATCHES, seq)
        self._forgetting.reach(batch.time)
        if batch.round:
            self._relative.announced.set()

    async def _on_debate_update(self, seq: int, update: DebateUpdate) -> None:
        async with self._turn:
            with self._saving():
                self._file.expect_debate_update(update)
                self._store.set_cursor(DEBATE_UPDATES, seq)

    async def _on_trades(self, seq: int, trades: Trades) -> None:
        with self._store.transaction():
            self._file.note_actions(trades.of(MAIN).decisions)
            self._store.set_cursor(TRADES, seq)

    async def _with_index(self, work: Callable[[], T], boundary: int = BEGINNING, day: int = BEGINNING) -> T:
        """Do the work once the bank has reached `boundary`, and slow memory has reached `day`."""

        async def reach() -> None:
            def reached() -> bool:
                return self._bank.boundary >= boundary and self._days_until >= day

            with suppress(TimeoutError):
                async with asyncio.timeout(_BOUNDARY_WAIT_S):
                    await self._turn.wait_for(reached)
            if not reached():
                raise Unavailable(f"Memory has not yet reached {iso(max(boundary, day))}.")

        return await self._keeper.run(work, first=reach)

    async def _embed_notes(self) -> NoReturn:
        while True:
            await self._embed_waiting()
            await asyncio.sleep(_EMBED_EVERY_S)

    async def _embed_waiting(self) -> None:
        note_embeddings = self._bank.note_embeddings
        with suppress(Unavailable):
            while True:
                async with self._embedding:
                    notes = note_embeddings.next_batch()
                    embeddings = await self.peers.reasoning.embed([note.text for note in notes])
                    if not notes and embeddings.embedder == note_embeddings.embedder:
                        return
                    async with self._turn:
                        note_embeddings.take(notes, embeddings)
                        with self._saving():
                            self._file.save_vectors(notes)
                await asyncio.sleep(0)

    def degraded(self) -> list[str]:
        of_the_indexes = self._keeper.faults() + self._relative.index.faults()
        return [*dict.fromkeys(of_the_indexes), *self._relative.upkeep.faults]

    def lacks_a_server(self) -> bool:
        return bool(self.degraded())

    async def update_gauges(self) -> None:
        if time.monotonic() > self._next_count:
            for layer, count in (await self.stats()).layers.items():
                MEMORIES.labels(layer).set(count)
            self._next_count = time.monotonic() + 15

    async def recall(self, boundary: int, states: list[list[float]]) -> list[PrecedentSummary | None]:
        found = await self._with_index(lambda: self._bank.recall.find(np.array(states), boundary), boundary)
        return [found.precedents(row) for row in range(len(states))]

    async def recall_slow(self, times: list[int], states: list[list[float]]) -> list[PrecedentSummary | None]:
        def find() -> list[PrecedentSummary | None]:
            return list(map(self._bank.slow.precedents, np.array(states), times))

        return await self._with_index(find, day=max(times, default=BEGINNING))

    async def recall_relative(
        self, time: int, states: list[list[float | None]]
    ) -> list[PrecedentSummary] | None:
        return await self._relative.recall(self._bank.relative, time, states)

    async def brief(self, boundary: int, requests: list[BriefingRequest]) -> list[Briefing]:
        if self.settings.exchange.lockstep and any(request.query for request in requests):
            await self._with_index(lambda: None, boundary)
            await self._embed_waiting()  # as a backtest does, so that both rank the same notes
        return await self._with_index(lambda: self._bank.brief(requests, boundary), boundary)

    async def memories(self, where: MemoryFilter, limit: int, cursor: int | None) -> Page[Memory]:
        ids = self._file.page(where, limit, cursor, self._now)
        return Page(items=await self.lookup(ids.items), next_cursor=ids.next_cursor)

    async def lookup(self, ids: list[int]) -> list[Memory]:
        memories = []
        for key in ids:
            if key in RELATIVE_IDS:
                memories += [found.memory] if (found := await self.memory(key)) else []
            elif record := self._file.get(key):
                memories.append(views.whole_memory_of(record, self._bank.layers, self._now))
        return memories

    async def memory(self, memory_id: int) -> MemoryDetail | None:
        if memory_id in RELATIVE_IDS:
            return await self._relative.detail(self._bank.relative, memory_id, self._now)
        record = self._file.get(memory_id)
        return views.detail_of(record, self._bank.layers, self._now) if record else None

    async def search(self, search: Search) -> Matches:
        as_of = search.like_time if search.as_of is None and search.like_symbol else search.as_of
        now = self._now if as_of is None else min(as_of, self._now)
        if search.like_symbol and search.where.timescale == "slow":
            return self._bank.slow_briefings.search(
                search, self._slow_state(search.like_symbol, search.like_time or now), now
            )
        if search.like_symbol and search.where.timescale == "relative":
            state = await self._relative.state(search.like_symbol, min(search.like_time or now, self._now))
            return await self._relative.search(self._bank.relative, search, state, now)
        if search.like_symbol:
            scale, time = self._bank.timescale, min(search.like_time or now, self._now)
            span = (time - max(scale.horizon, 2 * scale.longest_gap), time - scale.interval + 1)
            frame = await fetch_frame(self.peers.feed, search.like_symbol, scale.interval, *span)
            if not len(frame) or not frame.ready[-1]:
                raise UserError(f"There is no state of {search.like_symbol} at that time. Try a later one.")
            return searching.by_state(self._bank, search, frame.states[-1], now)
        text, query = search.text or "", None
        if self._bank.note_embeddings.know_meanings:
            with suppress(Unavailable):
                embeddings = await self.peers.reasoning.embed([text])
                query = self._bank.note_embeddings.query(embeddings.vectors[0], embeddings.embedder)
        return searching.by_text(self._bank, search, query, self._file.words.relevancies(text), now)

    def _slow_state(self, symbol: str, time: int) -> Floats:
        frame = self._days.get(symbol)
        if frame is None or (row := frame.rows_at(np.array([min(time, self._now)]))[0]) < 0:
            raise UserError(f"There is no slow state of {symbol} at that time. It takes 60 daily bars.")
        return np.asarray(frame.states[row])

    async def add_notes(self, notes: list[Note]) -> list[Memory]:
        self._require_filled()
        notes = [await self._addressed(note) for note in notes]
        added = await self._change(lambda: self._notes.add(notes, self._now))
        return await self.lookup([record.id for record in added])

    async def correct_note(self, memory_id: int, change: NoteChange) -> MemoryDetail | None:
        change = await self._addressed(change)
        return await self._change_note(memory_id, lambda note: self._notes.correct(note, change, self._now))

    async def remove_note(self, memory_id: int) -> MemoryDetail | None:
        return await self._change_note(memory_id, lambda note: self._notes.remove(note, self._now))

    async def _change_note(self, memory_id: int, change: Callable[[Record], object]) -> MemoryDetail | None:
        self._require_filled()
        if memory_id in RELATIVE_IDS and await self.memory(memory_id):
            raise UserError(f"Memory {memory_id} is an episode of the panel. Only notes can be changed.")
        await self._change(lambda: (note := self._file.get(memory_id)) and change(note))
        return await self.memory(memory_id)

    async def _addressed(self, note: Addressed) -> Addressed:
        """With its symbols and character as the bot spells them."""
        names = [character.name for character in self.settings.debate.characters]
        spelt: dict[str, object] = {"character": known_character(note.character, names)}
        if note.symbols:
            spelt["symbols"] = known_symbols(note.symbols, (await self.peers.feed.market()).instruments)
        return note.model_copy(update=spelt)

    async def stats(self) -> MemoryStats:
        layers, kinds = Counter[str](dict.fromkeys(LAYERS, 0)), Counter[str]()
        slow = int(self._bank.slow.matching(MemoryFilter(), self._now).sum())
        relative = self._bank.relative.counts(self._now)
        in_columns = [
            (layer, "episode", count) for layer, count in [("long", slow), *relative.items()] if count
        ]
        for layer, kind, count in [*self._file.counts(), *in_columns]:
            layers[layer] += count
            kinds[kind] += count
        facts = {"boundary": max(self._bank.boundary, 0), "embedder": self._bank.note_embeddings.embedder}
        episodes = {"slow_episodes": slow, "relative_episodes": sum(relative.values())}
        lasting = {"note_days": NOTE_DAYS if self._bank.layers.layered else {}}
        return MemoryStats.model_validate(facts | {"layers": layers, "kinds": kinds} | episodes | lasting)

    async def census(self) -> Census:
        return self._file.census.read(self._now)

    async def edits(self, limit: int, cursor: int | None) -> Page[Edit]:
        return self._file.edits(limit, cursor)

    async def undo(self, edit_id: int) -> Edit | None:
        def take_back() -> Edit | None:
            if (edit := self._file.edit(edit_id)) and not edit.undone:
                removed = [record for record in map(self._file.get, edit.removed) if record]
                edit = self._bank.refiner.undo(edit, removed, self._bank.boundary)
                self._file.save([edit])
            return edit

        return await self._change(take_back)

    async def export_memories(self, limit: int, cursor: int | None) -> Page[str]:
        ids = self._file.page(MemoryFilter(), limit, cursor, self._now)
        records = filter(None, map(self._file.get, ids.items))
        lines = [transfer.export_line(record, self._bank.timescale) for record in records]
        return Page(items=lines, next_cursor=ids.next_cursor)

    async def import_memories(self, lines: list[str]) -> int:
        self._require_filled()
        records = await asyncio.to_thread(transfer.read_lines, lines, self._bank.timescale)
        records.sort(key=lambda record: record.known_at)
        slow = SlowEpisodes.of_records([record for record in records if record.slow])
        notes = [record for record in records if record.kind == "note"]
        others = [record for record in records if not record.slow and record.kind != "note"]

        def add() -> int:
            added = sum(self._bank.repository.add(each) is each for each in others)
            return added + self._bank.slow.add(slow) + self._notes.add_exported(notes)

        return await self._change(add)

    def _require_filled(self) -> None:
        if self.phase != "trading":
            raise Unavailable("Memory is still being filled. Try again in a moment.")

    async def _change(self, change: Callable[[], T]) -> T:
        async with self._turn:
            with self._saving():
                result = change()
                self._file.save()
        return result

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """A transaction that writes from the bank.

        If it fails, the bank holds what the file does not. Nothing more is saved until `run` has started
        again and loaded the file, so a change that was refused is never stored later.
        """
        if self._is_ahead_of_the_file:
            raise Unavailable("Memory could not write to its store, and is starting again. Try again soon.")
        try:
            with self._store.transaction():
                yield
        except sqlite3.Error as error:
            self._is_ahead_of_the_file = True
            self._failed_saves.put_nowait(error)
            raise

    async def _fail_with_a_save(self) -> NoReturn:
        raise await self._failed_saves.get()
