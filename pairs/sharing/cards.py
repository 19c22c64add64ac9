"""Dataset and model cards: README files with the metadata that the Hugging Face Hub reads."""

import json

from pairs.languages import WORD_LANGUAGE, get_language
from pairs.model.metadata import ModelMetadata
from pairs.version import __version__

_PRIVACY_NOTICE = """It contains words from its owner's logs, which may be names. Numbers, addresses and ids were
masked. Choose a licence, and read the words, before you share it."""
_TOOL_TERMS = "The code of pairs is Apache-2.0. That licence does not cover the logs or the third-party data below."
_WORDFREQ_TERMS = """derive from wordfreq's data, by Robyn Speer, under
  [CC BY-SA 4.0](https://creativecommons.org/licenses/by-sa/4.0/): keep this credit, and share that part under the same
  licence. Its sources include Wikipedia, OpenSubtitles, Google Books Ngrams and SUBTLEX, which is freely available
  data by Marc Brysbaert et al."""
_RANKER_CREDIT = f"""Mined {WORD_LANGUAGE.name} pairs were selected by a scorer fitted on public logs: Ubuntu IRC
  (Kummerfeld et al., CC BY 4.0), MultiDoGO (Amazon, CDLA-Permissive 1.0), ESCI (Amazon, Apache-2.0), the Bing
  Coronavirus Query Set (Microsoft, O-UDA 1.0) and TREC Million Query (NIST, no terms stated)."""


def render_dataset_card(title: str, description: str, languages: list[str], row_counts: dict[str, int]) -> str:
    files = [{"split": split, "path": f"data/{split}-*"} for split in row_counts]
    configs = [{"config_name": "default", "default": True, "data_files": files}]
    header = _format_header(languages, pretty_name=title, task_categories=["sentence-similarity"], configs=configs)
    splits = "\n".join(f"| {split} | {row_count:,} |" for split, row_count in row_counts.items())
    return f"""{header}
# {title}

Mined from logs, or imported, with pairs {__version__}. Mined pairs are model-labelled, and some are wrong.
{description}

| Split | Rows |
|---|---|
{splits}

The splits share no correct word.

{_format_footer([f"The hard negatives {_WORDFREQ_TERMS}"], languages)}"""


def render_model_card(metadata: ModelMetadata, languages: list[str], word_count: int) -> str:
    terms = [f"The lexicon's words and frequencies {_WORDFREQ_TERMS}"]
    semantics = "Its embeddings encode spelling, and no semantics."
    if metadata.teacher:
        semantics = f"Its semantic embeddings are distilled from `{metadata.teacher}`."
        terms.append(f"The licence of the teacher, `{metadata.teacher}`, may apply to the distilled weights.")
    return f"""{_format_header(languages, library_name="pairs", pipeline_tag="feature-extraction")}
# A misspelling-resilient embedding model

It encodes misspelled text as if it were spelled correctly, on a CPU and without PyTorch. {semantics}

```python
import pairs

model = pairs.load("path/to/this/directory")  # or its Hub name, after `hf download`
model.suggest(["refrigirator"])
model.correct(["Wait, is it brokn?"])
model.embed(["garden hoze"])
```

| Parameters | Dimensions | Words | Made by |
|---|---|---|---|
| {metadata.parameters:,} | {metadata.network.dimensions} | {word_count:,} | pairs {__version__} |

`model.json` has the training curves, and `pairs eval` measures it on your own pairs. It is most accurate in the domain
of its logs, may treat a rare name as a misspelling, and seldom corrects real-word errors.

{_format_footer(terms, languages)}"""


def _format_header(languages: list[str], **fields: object) -> str:
    """The YAML front matter. Values are written as JSON, which is valid YAML."""
    fields = {"language": languages, **fields, "license": "unknown", "tags": ["spelling", "typos"]}
    return "\n".join(["---", *(f"{name}: {json.dumps(value)}" for name, value in fields.items()), "---", ""])


def _format_footer(terms: list[str], languages: list[str]) -> str:
    terms = [*terms, _RANKER_CREDIT, *(term for code in languages for term in get_language(code).license_terms)]
    return f"{_PRIVACY_NOTICE}\n\n## Licence terms\n\n{_TOOL_TERMS}\n\n" + "".join(f"- {term}\n" for term in terms)
