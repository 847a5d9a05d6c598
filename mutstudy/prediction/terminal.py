"""Format results for a terminal."""

from typing import Any

import pandas as pd

from mutstudy.dataset.taxonomy import get_taxonomy


def _join_lines(lines: list[str]) -> str:
    """Join `lines`, replacing the control characters that a user's text may contain."""
    return "\n".join("".join(character if character.isprintable() else "?" for character in line) for line in lines)


def _format_counts(title: str, counts: dict[str, int]) -> list[str]:
    return [f"{title}: {', '.join(f'{label} ({count})' for label, count in counts.items())}"] if counts else []


def format_ranking(table: pd.DataFrame) -> str:
    """Return the three leading types of each row of a table from `predict`."""
    lines = []
    for row in table.to_dict("records"):
        lines += ["", f"{row['sample']}  ({row['mutations']:,} calls, {row['assay']})"]
        if row["prediction"]:
            ranked = sorted(((p, str(name)[2:]) for name, p in row.items() if str(name).startswith("p_")), reverse=True)
            lines += [f"  {p:6.1%}  {code:6} {get_taxonomy().get_name(code)}" for p, code in ranked[:3]]
            lines.append(f"  Confidence: {row['confidence']}. Group: {row['group']} ({row['group_probability']:.1%})")
            lines.append(f"  90% candidate set: {row['candidates']}")
        if row["note"]:
            lines.append(f"  {'Note' if row['prediction'] else 'No answer'}: {row['note']}")
    return _join_lines(lines[1:])


def format_evaluation(summary: dict[str, Any]) -> str:
    """Return the `summary` of `evaluate` as text."""
    lines = [
        f"{summary['sample_count']:,} labelled tumours; {summary['unanswered_count']:,} with no answer count as wrong"
    ]
    lines += [
        "{} accuracy: {:.1%} (95% interval {:.1%} to {:.1%})".format(name, *estimate)
        for name, estimate in summary["accuracy"].items()
    ]
    lines += [
        f"Confidence {level}: {correct:,} of {count:,} correct"
        for level, (correct, count) in summary["confidence"].items()
    ]
    if summary["reliability"]:
        lines.append(f"Expected calibration error: {summary['calibration_error']:.1%}")
    lines.append("Tumours  Precision  Recall  Type")
    lines += [
        "{Samples:7,}  {Precision:9.0%}  {Recall:6.0%}  ".format(**scores) + code
        for code, scores in summary["types"].items()
    ]
    lines += _format_counts("Types that the model lacks", summary["types_not_in_model"])
    lines += _format_counts("Labels that are unknown or span several types, not scored", summary["unmapped_labels"])
    lines += [f"Tumours with no label, not scored: {summary['unlabelled_count']:,}"] * (summary["unlabelled_count"] > 0)
    return _join_lines(lines)


def format_adaptation(table: pd.DataFrame) -> str:
    """Return the table of `adapt` as text."""
    summary = table.attrs["summary"]
    lines = [f"Accuracy in {summary['fold_count']}-fold cross-validation by patient", "Tumours  Before   After  Type"]
    lines += ["{tumours:7,}  {before:6.1%}  {after:6.1%}  {type}".format(**row) for row in table.to_dict("records")]
    lines.append("Change: {:+.1%} (95% interval {:+.1%} to {:+.1%})".format(*summary["change"]))
    lines += _format_counts("Types added", summary["added_types"])
    lines += _format_counts("Labels not used", summary["unused_labels"])
    return _join_lines([*lines, summary["calibration"]])
