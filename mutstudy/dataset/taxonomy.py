"""The taxonomy of tumour types: TCGA's codes, and OncoTree's for the rest. `scripts/build_taxonomy.py` builds it."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

import pandas as pd

from mutstudy.files import DATA

TAXONOMY_PATH = DATA / "taxonomy.csv.gz"
OTHER = "OTHER"


def _normalize_label(text: str) -> str:
    """Remove case, punctuation and the differences between British and American spelling."""
    return re.sub(r"[\W_]|(?<=tumo)u|[ao](?=e)", "", text.casefold())


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """Tumour types. Every method accepts any string, including a user's own type.

    Attributes
    ----------
    types
        Indexed by code, with `name`, `group`, `sex` (empty if either), `prior_weight` (thousands of cases a year),
        `canonical_code` (COAD for READ), `is_specific` and `aliases`.
    """

    types: pd.DataFrame

    def get_name(self, code: str) -> str:
        """Return the readable name of `code`, or `code` itself if it is not in the taxonomy."""
        return self.types["name"].get(code, code)

    def get_group(self, code: str) -> str:
        """Return the readable group of `code`. A type that is not in the taxonomy is its own group."""
        return self.types.group.get(code, code)

    def get_sex(self, code: str) -> str:
        """Return the only sex in which `code` occurs, or an empty string if it occurs in both."""
        return self.types.sex.get(code, "")

    def is_specific(self, code: str) -> bool:
        """Return False if `code` spans several types, as NSCLC, CUP and a whole tissue do."""
        return bool(self.types.is_specific.get(code, True))

    def resolve_label(self, text: str) -> str | None:
        """Find the canonical code of a label.

        Parameters
        ----------
        text
            A TCGA code, a current or former OncoTree code, or a name, in any case. TGCT has TCGA's meaning.

        Returns
        -------
        The code, or None if `text` is unknown or names several types.

        Examples
        --------
        >>> [get_taxonomy().resolve_label(text) for text in ("READ", "ccrcc", "Small Cell Lung Cancer")]
        ['COAD', 'KIRC', 'SCLC']
        """
        code = self.types.canonical_code.get(text.strip().upper())
        return code or self._codes_by_label.get(_normalize_label(text))

    @cached_property
    def _codes_by_label(self) -> dict[str, str]:
        codes: dict[str, set[str]] = {}
        for name, aliases, code in self.types[["name", "aliases", "canonical_code"]].to_numpy():
            for label in filter(None, [name, *aliases.split("|")]):
                codes.setdefault(_normalize_label(label), set()).add(code)
        return {label: matches.pop() for label, matches in codes.items() if len(matches) == 1}


@cache
def get_taxonomy() -> Taxonomy:
    """Load the shipped taxonomy."""
    return Taxonomy(pd.read_csv(TAXONOMY_PATH, index_col="code", keep_default_na=False))
