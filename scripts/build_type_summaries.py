"""Recompute `mutstudy/data/type_summaries.json` from the composite study's cohort. Needs MUTSTUDY_DATA."""

import json

from mutstudy import Study
from mutstudy.dataset.summaries import SUMMARIES_PATH, summarize_types

if __name__ == "__main__":
    cohort = Study("composite").cohort
    summaries = summarize_types(cohort, cohort.samples.source_type.to_numpy(str))
    lines = [f'"{code}": {json.dumps(summary)}' for code, summary in summaries.items()]
    SUMMARIES_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
