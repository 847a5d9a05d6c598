"""One vocabulary for the consequences and protein changes of MAF, VEP, SnpEff, ICGC, ANNOVAR and Funcotator."""

import re
from functools import lru_cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# From most to least severe. Terms are in lower case with everything but letters and digits taken out.
_TERMS = {
    "splice": "splicesite splice splicing essentialsplice spliceacceptorvariant splicedonorvariant splicesitesnp "
    "splicesitedel splicesiteins spliceacceptor splicedonor transcriptablation exonlossvariant "
    "splicesitevariant",
    "nonsense": "nonsensemutation nonsense stopgained stopgain stopgainsnv nonsensesnv codingnonsense",
    "frameshift": "frameshiftdel frameshiftins frameshift frameshiftvariant frameshiftdeletion frameshiftinsertion "
    "frameshiftsubstitution frameshiftelongation frameshifttruncation frameshiftindel insertionframeshift "
    "deletionframeshift",
    "stop lost": "nonstopmutation nonstop stoplost stoploss stoplosssnv stopcodondel stopcodonins",
    "start lost": "translationstartsite startlost startloss initiatorcodonvariant startcodonsnp startcodondel "
    "startcodonins initiatorcodonchange",
    "in-frame": "inframedel inframeins inframe inframedeletion inframeinsertion disruptiveinframedeletion "
    "disruptiveinframeinsertion conservativeinframedeletion conservativeinframeinsertion nonframeshiftdeletion "
    "nonframeshiftinsertion proteinalteringvariant inframeindel inframevariant inframecodonloss inframecodongain",
    "missense": "missensemutation missense missensevariant nonsynonymous nonsynonymoussnv nonsynonymouscoding "
    "nonframeshiftsubstitution rareaminoacidvariant nonsynonymouscodon missensesnv codingmissense misssense",
    "splice region": "spliceregion spliceregionvariant splicedonor5thbasevariant splicedonorregionvariant "
    "splicepolypyrimidinetractvariant",
    "silent": "silent synonymous synonymousvariant synonymoussnv synonymouscoding stopretainedvariant "
    "startretainedvariant synonymouscodon silentsnv codingsilent",
    "non-coding": "intron intronic intronvariant igr intergenic intergenicvariant intergenicregion intragenicvariant "
    "3utr 5utr utr3 utr5 3primeutrvariant 5primeutrvariant 5primeutrprematurestartcodongainvariant 3flank 5flank "
    "upstream downstream upstreamgenevariant downstreamgenevariant rna lincrna ncrna ncrnaexonic ncrnaintronic "
    "ncrnasplicing noncodingtranscript noncodingtranscriptvariant noncodingtranscriptexonvariant "
    "noncodingexonvariant exonvariant maturemirnavariant regulatoryregionvariant tfbindingsitevariant "
    "denovostartinframe denovostartoutofframe 2kbupstreamvariant 500bdownstreamvariant threeprimeutr fiveprimeutr "
    "threeprimeflank fiveprimeflank",
    "unknown": "",
    "promoter": "",  # assigned by position only
}
CONSEQUENCE = pd.CategoricalDtype(list(_TERMS), ordered=True)
SPLICE, NONSENSE, FRAMESHIFT, STOP_LOST, START_LOST, IN_FRAME, MISSENSE = range(7)
SPLICE_REGION, SILENT, NON_CODING, UNKNOWN, PROMOTER = range(7, 12)
_CODES = {term: code for code, terms in enumerate(_TERMS.values()) for term in terms.split()}
# These terms put a call in coding sequence without giving its consequence.
_CODING_TERMS = {"exonic", "codingsequencevariant", "cds", "proteinproteincontact", "structuralinteractionvariant"}
_THREE_LETTERS = "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val Sec Ter %3D"
_ONE_LETTER = dict(zip(_THREE_LETTERS.split(), "ARNDCQEGHILKMFPSTWYVU*=", strict=True))


@lru_cache(2**16)
def parse_consequence(terms: str) -> int:
    """Return the code of the most severe of `terms`, which are joined by any of `,&;+:`."""
    words = re.split("[,&;+:]", re.sub(r"[^a-z0-9,&;+:]", "", terms.lower()))
    code = min(_CODES.get(word, UNKNOWN) for word in words)
    return UNKNOWN if code == NON_CODING and _CODING_TERMS.intersection(words) else code


def shorten_protein_changes(text: pa.ChunkedArray) -> pd.Categorical:
    """Rewrite each protein change in `text`, such as `ENSP01:p.Ser249Cys`, as `S249C`. Other text becomes empty."""
    encoded = text.combine_chunks().dictionary_encode()
    changes = encoded.dictionary
    is_short = pc.match_substring_regex(changes, r"^p\.[A-Z*]\d+[A-Z*=]$")  # most are, and need no slower step
    others = changes.filter(pc.invert(is_short))
    others = pc.extract_regex(others, r"(?:^|p\.)\(?(?P<change>(?:[A-Z][a-z]{2}|[A-Z*])\d+[\w*=?>%]{1,60})")
    others = pc.fill_null(pc.struct_field(others, 0), "")
    for long, short in _ONE_LETTER.items():
        others = pc.replace_substring(others, long, short)
    changes = pc.replace_with_mask(pc.utf8_slice_codeunits(changes, 2), pc.invert(is_short), others)
    return changes.dictionary_encode().take(encoded.indices).to_pandas().array
