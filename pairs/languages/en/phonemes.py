"""English pronunciations from CMUdict, with one character per ARPAbet phoneme."""

import polars as pl

_VOWELS = "AA AE AH AO AW AY EH EY IH IY OW OY UH UW ER"
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
PHONEMES = dict(zip(f"{_VOWELS} {_CONSONANTS}".split(), "aAuoWIeEiYOQUVRbCdDfghjklmnNprsStTvwyzZ", strict=True))


def read_pronunciations() -> pl.DataFrame:
    """`word` and `phonemes` for the first pronunciation of each word."""
    import pronouncing

    pronouncing.init_cmu()
    entries = pl.DataFrame(pronouncing.pronunciations, schema=["word", "phonemes"], orient="row")
    phonemes = pl.col("phonemes").str.extract_all("[A-Z]+").list.eval(pl.element().replace_strict(PHONEMES))
    return entries.unique("word", keep="first", maintain_order=True).with_columns(phonemes.list.join(""))


def compute_phonetic_key(phonemes: pl.Expr) -> pl.Expr:
    """Expands ER to a vowel and R. Merges Z with S, ZH with SH, DH with TH, NG with N, and each run of vowels or Y."""
    merged = phonemes.str.replace_many(["R", "z", "Z", "D", "N"], ["ar", "s", "S", "T", "n"])
    return merged.str.replace_all("[aAuoWIeEiYOQUVy]+", "a")
