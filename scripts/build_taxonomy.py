"""Rebuild `mutstudy/data/taxonomy.csv.gz`: `python scripts/build_taxonomy.py $MUTSTUDY_DATA/reference`.

The codes, names and hierarchy are OncoTree's (CC BY 4.0). The groups, sexes, merges and priors are model-labelled.
"""

import sys
from pathlib import Path

import pandas as pd

from mutstudy.dataset.taxonomy import OTHER, TAXONOMY_PATH

# code: (display name, an OncoTree node with the same group and sex, TCGA's own name)
TCGA_TYPES = {
    "ACC": ("Adrenocortical carcinoma", "ACC", "Adrenocortical carcinoma"),
    "BLCA": ("Bladder urothelial carcinoma", "BLCA", "Bladder urothelial carcinoma"),
    "BRCA": ("Breast invasive carcinoma", "BRCA", "Breast invasive carcinoma"),
    "CESC": ("Cervical carcinoma", "CESC", "Cervical squamous cell carcinoma and endocervical adenocarcinoma"),
    "CHOL": ("Cholangiocarcinoma", "CHOL", "Cholangiocarcinoma"),
    "COAD": ("Colorectal adenocarcinoma", "COAD", "Colon adenocarcinoma"),
    "DLBC": ("Diffuse large B-cell lymphoma", "DLBCLNOS", "Lymphoid neoplasm diffuse large B-cell lymphoma"),
    "ESCA": ("Oesophageal carcinoma", "ESCA", "Esophageal carcinoma"),
    "GBM": ("Glioblastoma", "GB", "Glioblastoma multiforme"),
    "HNSC": ("Head and neck squamous cell carcinoma", "HNSC", "Head and neck squamous cell carcinoma"),
    "KICH": ("Kidney chromophobe carcinoma", "CHRCC", "Kidney chromophobe"),
    "KIRC": ("Kidney clear cell carcinoma", "CCRCC", "Kidney renal clear cell carcinoma"),
    "KIRP": ("Kidney papillary carcinoma", "PRCC", "Kidney renal papillary cell carcinoma"),
    "LAML": ("Acute myeloid leukaemia", "AML", "Acute myeloid leukemia"),
    "LGG": ("Lower-grade glioma", "ASTR", "Brain lower grade glioma"),
    "LIHC": ("Hepatocellular carcinoma", "HCC", "Liver hepatocellular carcinoma"),
    "LUAD": ("Lung adenocarcinoma", "LUAD", "Lung adenocarcinoma"),
    "LUSC": ("Lung squamous cell carcinoma", "LUSC", "Lung squamous cell carcinoma"),
    "MESO": ("Mesothelioma", "PLMESO", "Mesothelioma"),
    "OV": ("Ovarian serous carcinoma", "HGSOC", "Ovarian serous cystadenocarcinoma"),
    "PAAD": ("Pancreatic adenocarcinoma", "PAAD", "Pancreatic adenocarcinoma"),
    "PCPG": ("Phaeochromocytoma and paraganglioma", "PHC", "Pheochromocytoma and paraganglioma"),
    "PRAD": ("Prostate adenocarcinoma", "PRAD", "Prostate adenocarcinoma"),
    "READ": ("Rectal adenocarcinoma", "READ", "Rectum adenocarcinoma"),
    "SARC": ("Sarcoma", "LMS", "Sarcoma"),
    "SKCM": ("Cutaneous melanoma", "SKCM", "Skin cutaneous melanoma"),
    "STAD": ("Stomach adenocarcinoma", "STAD", "Stomach adenocarcinoma"),
    "TGCT": ("Testicular germ cell tumour", "SEM", "Testicular germ cell tumors"),
    "THCA": ("Thyroid carcinoma", "THPA", "Thyroid carcinoma"),
    "THYM": ("Thymoma", "THYM", "Thymoma"),
    "UCEC": ("Endometrial carcinoma", "UCEC", "Uterine corpus endometrial carcinoma"),
    "UCS": ("Uterine carcinosarcoma", "UCS", "Uterine carcinosarcoma"),
    "UVM": ("Uveal melanoma", "UM", "Uveal melanoma"),
}
# In the next three tables, a node inherits the value of its nearest listed ancestor.
GROUPS = {
    "Adrenal and paraganglial": "ADRENAL_GLAND PGNG NBL GNBL GN PNS",
    "Breast": "BREAST",
    "Central nervous system": "BRAIN",
    "Eye": "EYE",
    "Germ cell": "TESTIS OGCT BGCT VGCT EGCT GTD",
    "Gynaecological": "OVARY UTERUS CERVIX VULVA PERITONEUM",
    "Head and neck": "HEAD_NECK ONBL",
    "Hepatocellular": "LIVER",
    "Lower gastrointestinal": "BOWEL ARCH",
    "Lung, non-squamous": "LUNG",
    "Lymphoid": "LYMPH TLYM MLYM",
    "Melanoma": "MEL OM HNMUCM ARMM VMM ESMM URMM PCNSMT",
    "Mesothelial": "PLEURA PEMESO TMESO",
    "Myeloid": "MYELOID",
    "Neuroendocrine": "LNET CSCLC PANET PANEC GINET GINETES STSC MCC HGONEC SCGBC HNNE TNET CENE SCCE SCBC PRSCC PRNE "
    "UNEC NECNOS NETNOS SCUP RNET RSCC",
    "Pancreatobiliary": "PANCREAS BILIARY_TRACT AMPULLA_OF_VATER",
    "Prostate": "PROSTATE",
    "Renal": "KIDNEY",
    "Salivary": "SACA SBL EMYOCA LGT SGTTL",
    "Sarcoma": "SOFT_TISSUE BONE NST USARC PBS CELI CERMS DFSP DF AFX IMTB IMTL LAM LIAS UESL LIMNET SMN MCHSCNS "
    "HPCCNS SFTCNS",
    "Sex cord-stromal": "SCST TSCST",
    "Skin, basal cell and adnexal": "SKIN",
    "Squamous": "HNSC NPC LUSC CESC ANSC CSCC PENIS VSC SCCNOS SCLG USCC",
    "Thymic": "THYMUS",
    "Thyroid and parathyroid": "THYROID PTH",
    "Unknown primary": "OTHER TISSUE",
    "Upper gastrointestinal": "STOMACH",
    "Urothelial": "BLADDER",
}
SEXES = {"female": "OVARY UTERUS CERVIX VULVA", "male": "PROSTATE TESTIS PENIS"}  # men get breast cancer too
# Subtypes that the data's own mapping does not list.
MERGES = {
    "BLL": "BLL",
    "CMML": "CMML",
    "DLBC": "DLBCLNOS",
    "GBC": "GBAD",
    "GBM": "SCGBM",
    "LAML": "AMLNOS AMLMRC AMLRGA TAML",
    "LGG": "ASTR2 ASTR3 ODG",
    "MBL": "MBL DMBL AMBL MBEN MMB MMBL",
    "MDS": "MDS TMDS",
    "SKCM": "SKLMM",
}
# Rough new cases a year, in thousands, in a population like that of the United States. They come from general
# knowledge, not from any training set. CSCC counts only advanced tumours, since the rest are not sequenced.
PRIOR_WEIGHTS = dict(
    BRCA=300, PRAD=300, COAD=150, LUAD=100, SKCM=100, BLCA=80, UCEC=60, HNSC=60, PAAD=60, KIRC=55, LUSC=50, THCA=40,
    PCM=35, SCLC=30, LIHC=30, DLBC=27, STAD=26, ESCA=22, LAML=21, CLLSLL=20, MDS=15, CSCC=15, CESC=14, OV=13, GBM=13,
    SARC=10, KIRP=10, TGCT=10, CHOL=10, ANSC=8, SBWDNET=6, GIST=5, BLL=5, GBC=5, KICH=4, PANET=4, LGG=4, MESO=3, LUNE=3,
    MCC=3, UCS=3, APAD=3, URCC=3, UVM=2, AMPCA=2, DA=2, SBC=2, CMML=2, CCOV=1.5, ACYC=1.5, BL=1.5, THYM=1, PCPG=1,
    MUCM=1, THPD=1, LGSOC=1, OS=1, WDLS=1, PAST=1, NBL=0.7, MBL=0.5, ACC=0.5, OTHER=100,
)  # fmt: skip


def build_taxonomy(reference_directory: Path) -> pd.DataFrame:
    """Build the table that `Taxonomy.types` describes."""
    options = {"sep": "\t", "dtype": str, "keep_default_na": False}
    # OncoTree's TGCT is a tenosynovial tumour. TCGA's testicular germ cell tumour keeps the code.
    tree = pd.read_csv(reference_directory / "oncotree.tsv", **options).replace({"code": {"TGCT": "TSGCT"}})
    tree = tree.set_index("code")
    mapping = pd.read_csv(reference_directory / "oncotree_to_type.tsv", **options).set_index("oncotree")["type"]

    def inherit_values(nodes_by_value: dict[str, str]) -> dict[str, str]:
        values = {node: value for value, nodes in nodes_by_value.items() for node in nodes.split()}
        for code in tree.sort_values("level").index:
            values.setdefault(code, values.get(tree.parent[code], ""))
        return values

    groups, sexes, merges = map(inherit_values, (GROUPS, SEXES, MERGES))
    rows = {}
    for code, node in tree.iterrows():
        rows[code] = {
            "name": node["name"],
            "group": groups[code],
            "sex": sexes[code],
            "canonical_code": mapping.get(code) or merges[code] or code,
            "is_specific": int(node.level) > 1 and mapping.get(code) != "",
            "aliases": [alias for alias in node.former_codes.split(",") if alias and alias not in mapping],
        }
    for code, (name, node, tcga_name) in TCGA_TYPES.items():
        aliases = [tcga_name, f"TCGA-{code}", *([rows[code]["name"]] if code in rows else [])]
        canonical_code = "COAD" if code == "READ" else code
        rows[code] = rows[node] | {"name": name, "canonical_code": canonical_code, "aliases": aliases}
    rows["MUCM"] = rows["HNMUCM"] | {"name": "Mucosal melanoma", "aliases": []}
    rows[OTHER] |= {"name": "Other tumour type", "group": "Other", "is_specific": True}
    for code, canonical_code in mapping.items():  # retired codes
        if code not in rows:
            target = canonical_code or tree.former_codes.str.contains(code).idxmax()
            rows[target]["aliases"].append(code)
    types = pd.DataFrame.from_dict(rows, orient="index").rename_axis("code").sort_index()
    types["group"] = types.group[types.canonical_code].to_numpy()
    weights = [PRIOR_WEIGHTS.get(code, 1) for code in types.index]
    return types.assign(aliases=types.aliases.str.join("|"), prior_weight=weights)


if __name__ == "__main__":
    compression = {"method": "gzip", "mtime": 0}
    build_taxonomy(Path(sys.argv[1])).to_csv(TAXONOMY_PATH, compression=compression)
