"""A block's record in words."""

from typing import Any

from .regimes import ABERRANT, COMBINED, CONSISTENT, DRIFT, RETURN, SHIFTED, WEAK

_REASONS = {
    CONSISTENT: "its directions agree with the regime's",
    SHIFTED: "it has the regime's directions, but was predicted far worse than usual",
    ABERRANT: "its directions agree with no regime's, so it is set aside",
    DRIFT: "its directions differ, as the last block's did, so a new regime begins",
    RETURN: "its directions are those of an earlier regime",
    WEAK: "X says too little of y in it",
    COMBINED: "its directions are averaged in, unjudged",
}
_CLOSE = 0.8


def reason(record: dict[str, Any]) -> str:
    verdict = record["verdict"]
    opens = verdict == CONSISTENT and record["proximity"] != record["proximity"]
    parts = ["it opens the first regime" if opens else _REASONS[verdict]]
    if verdict == CONSISTENT and record["proximity"] < _CLOSE:
        parts = [
            "its directions differ from the regime's no more than chance or this stream's usual steps explain"
        ]
    parts += [f"loadings that moved most: {', '.join(record['moved'])}"] * (
        verdict in (ABERRANT, DRIFT, RETURN)
    )
    lead = "likely cause" if verdict == SHIFTED else "predicted far worse than usual; likely cause"
    parts += [f"{lead}: {record['cause']}"] * bool(record["cause"])
    parts += [f"out of range: {', '.join(record['out_of_range'])}"] * bool(record["out_of_range"])
    return "; ".join(parts)


def place(file: str, key: str | None) -> str:
    return file + f" [{key}]" * (key is not None)


def block_line(record: dict[str, Any]) -> str:
    """Return a block's record as the line that the command prints."""
    where = place(record["file"], record.get("key"))
    if "block" not in record:
        meanings = {
            "skipped": "skipped, already taken in",
            "empty": "no complete rows",
            "waiting": f"waiting, with {record.get('n_rows')} of the {record.get('needed')} rows that a block needs",
        }
        return f"{where}: {meanings[record['verdict']]}"
    size = f"{record['n_rows']:,} rows" + f", {record['n_waited']} of them from before" * bool(
        record["n_waited"]
    )
    parts = [f"block {record['block']}", where, size, record["verdict"]]
    parts += [f"regime {record['regime']}"] * (record["regime"] >= 0 and record["verdict"] != COMBINED)
    figures = (
        ("proximity", "proximity", ".3f"),
        ("p", "p_value", ".2g"),
        ("RMSE", "rmse", ".4g"),
        ("bias", "bias", "+.3g"),
    )
    parts += [f"{name} {record[key]:{style}}" for name, key, style in figures if record[key] == record[key]]
    return "  ".join([*parts, f"({reason(record)})"])
