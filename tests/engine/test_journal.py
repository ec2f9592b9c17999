"""A fit that is resumed, or shared with helpers, gives the model of a plain one."""

import threading

import numpy as np
import pytest

import ensembles as e

BOOSTING = e.GradientBoosting(n_estimators=40, early_stopping=False)
SHARED = {
    "forest": {"learner": e.RandomForest(n_estimators=16)},
    "bag": {"learner": e.Bagging(base=e.Linear(), n_estimators=6)},
    "folds": {"learner": e.RandomForest(n_estimators=8), "validation": {"folds": 3}},
    "holdout": {"learner": e.RandomForest(n_estimators=8), "validation": {"holdout": 0.2}},
    "auto": {},
}
RESUMED = {
    **SHARED,
    "boosting": {"learner": BOOSTING, "validation": "none"},
    "huber": {
        "learner": BOOSTING.model_copy(update={"loss": "huber", "subsample": 0.7}),
        "validation": "none",
    },
    "early stopping": {"learner": e.GradientBoosting(feature_fraction=0.5)},
}


class Memory(e.Journal):
    least_work = interval = 0

    def __init__(self, saved=None, stages=None, on_open=lambda stage: None):
        self.saved = {} if saved is None else saved
        self.stages = {} if stages is None else stages
        self.on_open, self.n_saved, self.n_loaded, self.lock = on_open, 0, 0, threading.Lock()

    def save(self, key, content):
        self.saved[key] = content
        self.n_saved += 1

    def load(self, key):
        self.n_loaded += key in self.saved
        return self.saved.get(key)

    def open(self, stage, n_parts):
        self.stages.setdefault(stage, dict.fromkeys(range(n_parts), True))
        self.on_open(stage)

    def claim(self, stage):
        with self.lock:
            part = next((part for part, is_free in self.stages[stage].items() if is_free), None)
            if part is not None:
                self.stages[stage][part] = False
            return part

    def finish(self, stage, part):
        with self.lock:
            del self.stages[stage][part]

    def unfinished(self, stage):
        return self.stages[stage].copy() if stage in self.stages else None

    def after_crash(self):
        return Memory(self.saved, {stage: dict.fromkeys(parts, True) for stage, parts in self.stages.items()})


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, kind = rng.normal(size=60), rng.normal(size=60), rng.integers(3, size=60)
    return {"a": a, "b": b, "kind": [f"k{k}" for k in kind], "y": a * b + kind + rng.normal(size=60) / 3}


@pytest.fixture(scope="module")
def outcome(table):
    def of(fields, journal=None, threads=1, is_cancelled=lambda: False):
        monitor = e.Monitor(is_cancelled=is_cancelled, journal=journal)
        predictor = e.train(table, target="y", threads=threads, monitor=monitor, **fields)
        return list(predictor.predict(table).predictions), predictor.metrics, predictor.warnings

    return of


@pytest.mark.parametrize("fields", RESUMED.values(), ids=RESUMED)
def test_an_interrupted_fit_resumes(outcome, fields):
    first = Memory()
    with pytest.raises(e.Cancelled):
        outcome(fields, first, is_cancelled=lambda: first.n_saved > 0)
    second = first.after_crash()
    assert outcome(fields, second, threads=2) == outcome(fields)
    assert second.n_loaded


@pytest.mark.parametrize("fields", SHARED.values(), ids=SHARED)
def test_helpers_can_do_every_part(outcome, fields):
    def call_helper(stage):
        helper = Memory(owner.saved, owner.stages)
        helper.helps_with, helper.interval = stage, 60
        with pytest.raises(e.Cancelled):
            outcome(fields, helper)
        assert owner.stages[stage] == {}

    owner = Memory(on_open=call_helper)
    assert outcome(fields, owner) == outcome(fields)
    assert owner.stages
    assert owner.n_saved == 0


def test_votes_for_classes_survive_saving(table):
    fields, journal = {"target": "kind", **SHARED["forest"]}, Memory()
    e.train(table, monitor=e.Monitor(journal=journal), **fields)
    assert (
        e.train(table, monitor=e.Monitor(journal=journal), **fields).to_bytes()
        == e.train(table, **fields).to_bytes()
    )
    assert journal.n_loaded


def test_damaged_and_missing_parts_are_computed_again(outcome):
    journal = Memory()
    expected = outcome(SHARED["forest"], journal)
    missing, damaged, *_ = journal.saved
    del journal.saved[missing]
    journal.saved[damaged] = journal.saved[damaged][:900] + bytes(50) + journal.saved[damaged][950:]
    assert outcome(SHARED["forest"], journal.after_crash()) == expected


def test_a_part_whose_holder_died_is_taken_over(outcome):
    def hold_one(stage):
        journal.claim(stage)
        threading.Timer(0.05, journal.stages[stage].__setitem__, (0, True)).start()

    journal = Memory(on_open=hold_one)
    assert outcome(SHARED["forest"], journal) == outcome(SHARED["forest"])


def test_a_time_limit_leaves_free_parts_out(outcome):
    journal = Memory()
    *_, warnings = outcome({"learner": e.RandomForest(n_estimators=500), "time_limit": 1e-6}, journal)
    assert "time limit" in warnings[-1]
    assert journal.n_saved == 0


def test_small_fits_and_helpers_of_another_fit_save_nothing(outcome):
    small, stranger = Memory(), Memory()
    small.least_work, stranger.helps_with = 1e9, "another"
    outcome(SHARED["forest"], small)
    with pytest.raises(e.Cancelled):
        outcome(SHARED["forest"], stranger)
    assert not (small.stages or small.saved or stranger.stages or stranger.saved)
