"""Writes a teacher: a sentence-transformers model's vector for each of a corpus's commonest words.

pip install ".[baselines]"
python scripts/make_teacher.py en teachers/en.bin
"""

import argparse
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from rove_jax.config import DataConfig
from rove_jax.io.writers import write_word2vec
from rove_jax.model.products import uses_bfloat16
from rove_jax.training.data.corpus import load_corpus

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("language")
    parser.add_argument("output", type=Path, help="a word2vec file; binary if it ends in .bin")
    parser.add_argument("--model", help=f"default: {ENGLISH} for en, otherwise {MULTILINGUAL}")
    parser.add_argument("--corpus", nargs="+", default=[], help="default: the language's own")
    parser.add_argument("--words", type=int, default=100_000)
    args = parser.parse_args()

    vocabulary = load_corpus(DataConfig(tuple(args.corpus)), args.language).vocabulary
    words = vocabulary.words(vocabulary.commonest(args.words))
    model = SentenceTransformer(
        args.model or (ENGLISH if args.language == "en" else MULTILINGUAL),
        model_kwargs={"dtype": torch.bfloat16 if uses_bfloat16("auto") else torch.float32},
    )
    vectors = model.encode(words, batch_size=512, normalize_embeddings=True, show_progress_bar=True)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    write_word2vec(args.output, words, vectors, binary=args.output.suffix == ".bin")


if __name__ == "__main__":
    main()
