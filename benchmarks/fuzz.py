"""Coverage-guided fuzzing of the file readers or the reply reader. It needs Linux and `pip install atheris`.

    python -m benchmarks.fuzz files|replies FOLDER [SECONDS]

Every input must get a result or a message, within 2 GB and 90 seconds, which outlasts the deadline of the
child that decodes binary formats. The first that does not is saved in FOLDER, and the run fails. FOLDER also
keeps the corpus, so that a later run goes on from it.
"""

import hashlib
import json
import logging
import os
import resource
import sys
import tempfile
from pathlib import Path

import atheris

MEMORY_CAP_BYTES = 2 * 10**9
TEN_MINUTES = 600


def files():
    """The first byte chooses the reader, and the second its options."""
    with atheris.instrument_imports(include=["remem"]):
        from tests.support.file_samples import OPTIONS, READERS, is_read, samples

    readers, scratch = list(READERS), tempfile.TemporaryDirectory()

    def read(data):
        if len(data) >= 2:
            reader, options = readers[data[0] % len(readers)], OPTIONS[data[1] % len(OPTIONS)]
            is_read(reader, data[2:], options, Path(scratch.name))

    return read, [bytes([readers.index(reader), 0]) + content for reader, content in samples()]


def replies():
    with atheris.instrument_imports(include=["remem.llm.replies", "json_repair"]):
        from remem.llm.replies import read_views

    names = ["asset_1", "asset_2"]

    def read(data):
        views = read_views(data.decode(errors="replace"), names)
        assert views.opinions.keys() <= set(names)
        assert all(0 <= view.confidence <= 1 for view in views.opinions.values())
        str(views).encode()

    view = {
        "action": "strong buy",
        "confidence": 0.8,
        "rationale": "Up \u2191",
        "cited": [1, "m2"],
        "feedback": "",
    }
    whole = json.dumps({"opinions": dict.fromkeys(names, view), "lesson": "Mind the fees."})
    seeds = [
        whole,
        f"<think>[-2099,-2181] {whole[:40]}</think>```json\n{whole}\n```",
        json.dumps({"answer": [view | {"asset": name, "confidence": "8/10"} for name in names]}),
        "{'asset_1': {action: 'sell', /* why */ confidence: 80%, // so\n cited: (1, 2), x: True,},}",
    ]
    return read, [seed.encode() for seed in seeds]


def main(target, folder, seconds=TEN_MINUTES):
    # The cap is inherited by the child that decodes binary formats.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    os.environ.update(POLARS_MAX_THREADS="1", RUST_BACKTRACE="0")
    logging.disable()
    read, seeds = {"files": files, "replies": replies}[target]()
    corpus = Path(folder, target)
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (corpus / hashlib.sha256(seed).hexdigest()).write_bytes(seed)
    flags = [
        f"-max_total_time={seconds}",
        "-timeout=90",
        f"-artifact_prefix={folder}/",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *flags], read)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
