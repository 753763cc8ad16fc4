"""Opening a run of 0.1.0 or 0.2.0 that never finished. Nothing in its folder is changed."""

from typing import Any

from rove_jax.config import DataConfig
from rove_jax.errors import RoveError
from rove_jax.model.checkpoints import restore_arrays
from rove_jax.serving.model_folder import absolute, format_1_model, read_model, reading
from rove_jax.serving.saved import SavedModel, nested
from rove_jax.text.alphabet import choose_alphabet
from rove_jax.text.rules import text_rules
from rove_jax.text.tokenize import is_plain_word
from rove_jax.training.data.corpus import load_corpus
from rove_jax.training.engine.run_folder import can_resume, read_record

# A run that began from a shipped model has that release's alphabet.
_SHIPPED_ALPHABETS = {
    "en": "etaionsrhldcumfpgbyw,.vk\"10-x'j29)(zq853647;:/%?",
    "ru": "оеаинтсрвлкмдпуяыг,бзьчй.хжшю\"ц-эфщ0eat1i2orn4u:s3lc)(d\\5pf'g9m7h86?!;by/vwъk%x{",
    "tr": "aeinrlıkdtsmyuobüşzg.chvçğp,'öf1\"02-35j49687:)(w",
}


def unfinished_model(run: Any) -> SavedModel:
    """The model of the last network checkpoint. Its alphabet has to come from the corpus."""
    record = read_record(run)
    assert record is not None
    if can_resume(record):
        raise RoveError(f"The run in {run} has not finished. Repeat its command to resume it.")
    if record["format"] == 3:
        raise RoveError(f"The run in {run} has not finished. Finish it with rove-jax 0.3.0.")
    folder = run / "checkpoints" / "network"
    saved = folder.iterdir() if folder.exists() else []
    steps = [int(e.name) for e in saved if e.name.isdigit() and (e / "commit_success.txt").exists()]
    if not steps:
        raise RoveError(f"The run in {run} stopped before its network had a checkpoint.")

    config, language = record["config"], record["config"]["language"]
    data = DataConfig(**{**config["data"], "corpus": tuple(config["data"]["corpus"])})
    try:
        corpus = load_corpus(data, language, text_rules(language, version=1))
        if corpus.fingerprint != record["inputs"]["corpus"]:
            raise RoveError("it has changed")
    except RoveError as error:
        raise RoveError(f"The unfinished run in {run} needs its corpus to open: {error}") from error
    base = config["init_from"]
    known = _SHIPPED_ALPHABETS.get(base) or (read_model(absolute(base)).alphabet if base else "")
    counts = corpus.vocabulary.character_counts()
    alphabet = choose_alphabet(counts, config["model"]["alphabet_size"], known)[:255]
    words = corpus.vocabulary.words(corpus.vocabulary.commonest(80_000, min_count=3))
    training = {"config": config, "files": record["files"]}
    description = {
        "language": language,
        "alphabet": alphabet,
        "model": config["model"],
        "training": training,
    }
    with reading(folder / str(max(steps))):
        arrays = restore_arrays(folder / str(max(steps)))
        params = nested({name.replace("-", "."): x for name, x in arrays.items()})["params"]
        return format_1_model(description, params, list(filter(is_plain_word, words)))
