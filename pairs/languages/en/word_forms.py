"""English affixes, units, offensive words, search terms and regional spellings."""

import polars as pl

from pairs.languages.morphology import Morphology, SearchTerms


def _is_inflection(word: pl.Expr, base: pl.Expr) -> pl.Expr:
    """Whether `word` is the regular plural or the possessive of `base`: drills, but not drilles or thankss."""
    ending = pl.when(word.str.starts_with(base)).then(word.str.strip_prefix(base))
    takes_es = base.str.contains("(s|x|z|ch|sh)$")
    is_plural = pl.when(takes_es).then((ending == "es") & ~base.str.contains("[^siu]s$")).otherwise(ending == "s")
    is_irregular = base.str.contains("([^aeiou]y|ing|ed|ful|ly)$")
    return (is_plural & ~is_irregular | (ending == "'s")).fill_null(False)


MORPHOLOGY = Morphology(
    prefixes="un|re|de|dis|non|mis|pre|anti|sub|over|under|multi|auto|semi|inter|micro|hyper|co|bi|e|i",
    productive_prefixes="un|non|anti|re",
    negating_prefixes="un|non|dis|anti|de|re|mis",
    suffixes="s|es|ed|d|ing|er|ers|r|ly|y|ness|able|less|ish|ize|ise|ist|ism|ful|ville|ton|son|'s",
    inflection_endings="e|y|ies|ied|ic|s|es|ed|ing|er|ers|ly|'s",
    silent_ending="e",
    is_inflection=_is_inflection,
    unit_pattern=r"^(\d?x{1,5}[slt]|[kmcgtnpuμ]{1,2}(g|l|m|b|ib|hz|bps|bit|v|w|wh|ah|pa|px|ph|fps)s?"
    r"|[a-z]{0,2}(led|lcd|hd))$",
    offensive_pattern=r"fuck|shit|cunt|nigg|bitch|whore|fagg?ot|dildo|asshole|arsehole|wank"
    r"|^(ass|arse|anal|anus|cock|cum|dick|fag|nazi|penis|piss|porn|porno|pussy|rape|retard|slut|tit|twat)(s|es|ed)?$",
    clitics=("n't",),
    stop_words="a|an|and|are|as|at|be|but|by|for|if|in|into|is|it|no|not|of|on|or|such|that|the|their|then|there"
    "|these|they|this|to|was|will|with",  # Lucene's default set
)

SEARCH_TERMS = SearchTerms(
    plural_rules={  # these rules also shorten some singulars, so that both forms agree: cooky, siz
        r"(?<=..)ies?$": "y",
        r"(?:(?<=ch|sh|ss)|(?<=.[xz])|(?<=...o))es?$": "",
        r"(?<=kni)ves$": "fe",
        r"(?:(?<=el|al|ar|ol)|(?<=lea|loa))ves?$": "f",
        r"(?<=..[^su])s$": "",
    },
    derivation_suffixes=("", "e", "ing", "ed", "er", "or", "y", "ion", "en", "al", "able"),
    measures="""
        in inch, ft foot feet, yd yard, mm millimeter, cm centimeter, lb lbs pound, oz ounce, g gram, kg kilogram,
        mg milligram, gal gallon, qt quart, ml milliliter, l liter, v volt, w watt, amp ampere, hp horsepower,
        sq square, cu cubic, ga gauge, degree deg, dia diameter, pk pack, pc pcs piece, ct count, gb gigabyte,
        tb terabyte, x by, 2 two, 3 three, 4 four, 5 five, 6 six, 7 seven, 8 eight, 9 nine, 10 ten, 12 twelve
    """,
    signs={'"': "in", "''": "in", "′′": "in", "”": "in", "'": "ft", "′": "ft", "*": "x", "×": "x", "°": "degree"}
    | {"&": "and", "+": "plus", "%": "percent", "w/": "with"},
    accessory_markers=("for", "with", "without", "fits", "compatible"),
    prepositions=("in", "by", "of"),
)

_ENDING = r"(s|d|ed|ing|ings|er|ers|r|rs|ly|al|ally|able|ably|ful|fully|less|ite|ites|ist|ists|hood|hoods|y|ies|'s)?$"

# (pattern, replacement) rules from a British or older spelling to the American one. Rules are not chained.
_RESPELLING_RULES = (
    (rf"^(.{{2,}}[^aeoptfy]|.{{2,}}[pt])our{_ENDING}", "${1}or${2}"),
    (r"^(od|ard)our(s|less)?$", "${1}or${2}"),
    (r"^(.{3,}[iy])s(e|es|ed|er|ers|ing|ation|ations|ational|able)$", "${1}z${2}"),
    (r"^(.{2,}[tb])re(s|'s|piece|line|glass|board)?$", "${1}er${2}"),
    (r"^(.{2,}t)red$", "${1}ered"),
    (r"^(.*[aeiou].*[^aeiou][aeio]|.*[ui][ae])ll(ed|ing|er|ers|or|ors|ous|ously|en|ation)$", "${1}l${2}"),
    (r"^(fulfi|enro|insta|insti|disti|appa|enthra|ski|wi)l(s|ment|ments|ful|fully)?$", "${1}ll${2}"),
    (r"^(.*(?:def|off|lic|pret))ence(s|d|less)?$", "${1}ense${2}"),
    (r"^(.{3,})ogue(s)?$", "${1}og${2}"),
    (r"^(.*)ae(mi[ac]|m[ao][^n]|di[acs]|sth|ol[io]|col|sarea|val|ces|cal|tiol)(.*)$", "${1}e${2}${3}"),
    (r"^(.*(?:rrh|f|am|hom)|)oe(a$|al$|tus|tal|str|soph|dem|ba|op)(.*)$", "${1}e${2}${3}"),
    (r"^(.*gram)me(s)?$", "${1}${2}"),
    (r"^(.*dg)e(ments?)$", "${1}${2}"),
    (r"^(.*)(?:ellery)$", "${1}elry"),
    (r"^(.*m)ou(l[dt].*)$", "${1}o${2}"),
    (r"^(.*)sulph(.*)$", "${1}sulf${2}"),
    (r"^(.*(?:ag|lik|siz|liv|us|sal))e(ing|able|ability)$", "${1}${2}"),
    (r"^(.*(?:focus|bias|benefit|worship))[stp](ed|es|ing|er|ers)$", "${1}${2}"),
    (r"^(.*(?:gg|add|idd|unt))ie$", "${1}y"),
)
_IRREGULAR_STEMS = """
    aeroplane:airplane aluminium:aluminum artefact:artifact cheque:check cosy:cozy doughnut:donut draught:draft
    grey:gray kerb:curb liquorice:licorice manoeuvre:maneuver moustache:mustache omelette:omelet plough:plow
    practise:practice pyjama:pajama sceptic:skeptic speciality:specialty tyre:tire whisky:whiskey yoghurt:yogurt
"""
# Hand-tuned limits that exclude misspellings: a variant's minimum zipf, and its maximum gap to the American spelling.
_MIN_ZIPF, _MAX_ZIPF_GAP = 1.6, 1.6


def find_regional_spellings(words: pl.DataFrame) -> pl.DataFrame:
    word = pl.col("word")
    stem_pairs = (entry.split(":") for entry in _IRREGULAR_STEMS.split())
    stem_rules = [(rf"^{british}(s|d|ed|al|ism|ish)?$", american + "${1}") for british, american in stem_pairs]
    frequent = words.lazy().filter(pl.col("zipf") >= _MIN_ZIPF)
    respelled = pl.concat(
        frequent.filter(word.str.contains(pattern)).with_columns(variant_of=word.str.replace(pattern, replacement))
        for pattern, replacement in (*_RESPELLING_RULES, *stem_rules)
    )
    pairs = respelled.join(frequent.filter("known"), left_on="variant_of", right_on="word", suffix="_other")
    attested = pairs.filter(pl.col("zipf_other") - pl.col("zipf") <= _MAX_ZIPF_GAP)
    # A dictionary word that sounds different is another word: timbre and timber.
    attested = attested.filter(~(pl.col("known") & (pl.col("phonemes") != pl.col("phonemes_other")).fill_null(False)))
    return attested.group_by("word").agg(pl.col("variant_of").min()).collect()
