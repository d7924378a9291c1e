"""What one printed line says: which of its numbers are counters and metrics, and their names.

Lines that differ only in their digits say the same, so each such shape is understood once.
"""

import re
from dataclasses import dataclass
from functools import lru_cache, reduce

from coi_cli.column_names import EPOCH_NAMES, SPLITS, STEP_NAMES, normalise, parse_name, word_set

EPOCH, LAST_EPOCH, STEP, LAST_STEP, SECONDS, RATE = (
    "epoch",
    "last epoch",
    "step",
    "last step",
    "epoch time",
    "lr",
)
COUNTERS = (EPOCH, LAST_EPOCH, STEP, LAST_STEP)
LONGEST_LINE = 4000
"""Characters of a line that are looked at."""

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?i:nan|inf)\b"
_ESCAPE = re.compile(r"(?:\x1b|\\x1b|\\033|\^\[)\[[\d;?]*[A-Za-z]|\[\d[\d;]*m(?![a-z])")
_PATH = re.compile(
    r"(?<![^\s=(\['\"])(?:[.~]{0,2}/|[A-Z]:\\)[A-Za-z_.][^\s,]*"
    r"|(?<![\w.-])[\w.-]{1,80}\.(?:py|cc|pth?|ckpt|h5|keras)\b(?::\d+)?"
)
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")
_CLOCK = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d[ T]?|(?<![\d:.])\d{1,3}:\d\d(?![\d.]|:\d\d\d)(?::\d\d(?:[.,]\d+)?)?)"
)
_BAR = re.compile(r"\d{1,3}%\|[^|]*\|\s*\S+\s*\[([^\]]*)\]?")
_EPOCH = re.compile(
    r"(?i)(?<![a-z_])(?<!best )(?<!per )(?:epoch|ep|epo)(?:[ _]?(?:no|num|idx|id))?"
    r"[\s'\":=#\[(.]{0,8}"
    r"(\d+(?:\.\d+)?)(?:\s*(?:/|of)\s*(\d+))?"
)
_STEP = re.compile(
    r"(?i)(?<![a-z/_])(?<!best )(?:(?:global|train)[_ ]|num_)?"
    r"(?:step|iter(?:ation)?|itr|it|batch(?:_idx)?|round|updates)"
    r"[\s'\":=#\[(]{1,8}(\d+)(?!\.?\d)(?:\s*(?:/|of)\s*(\d+))?"
)
_BRACKETED = re.compile(r"(?<![\w.])[\[(]\s*(\d+)\s*(?:/\s*(\d+)\s*)?[\])]|^\s*(\d+):\t")
_AFTER_TRAIN = re.compile(r"\bTrain: (\d+) \[")
_KERAS_BATCHES = re.compile(r"^\s*\d+/(?:\d+|Unknown)\s")
_KERAS_SECONDS = re.compile(r"(?<!\S)(\d+)s\s[-\s]*\d+.{0,2}s/(?:step|epoch|sample)")
_VALUE = re.compile(
    r"(?P<link>[:=]|->|\bis\b:?|(?<=[\s)\]]))[\s'\"]*(?:(?:tf\.)?[Tt]ensor\(|np\.float\d+\(|array\()?"
    rf"(?P<value>{_NUMBER})(?![\w.]*[\w])"
    rf"(?:\s*/\s*(?P<second>{_NUMBER}))?(?:\s*\(\s*(?P<aside>{_NUMBER})(?P<percent>%)?\s*\))?"
)
_WORD = r"[A-Za-z][\w@/.'-]*"
_NAME = re.compile(rf"{_WORD}(?: {{1,2}}{_WORD}){{0,4}}(?:\s?[(\[][\w%@ /.-]{{1,20}}[)\]])?$")
_TRAILING = " \t'\""
_PHASES = SPLITS | {"validating": "val", "evaluating": "val", "evaluate": "val"}
_MODIFIERS = word_set(
    "best min max smooth smoothed ema lowest highest previous prev last std total mean "
    "average avg running delta"
)
_NOT_THE_VALUE = word_set("smooth smoothed lowest highest previous prev last delta")
_LINKING = word_set("with at on of for and the in to from set done results result metrics")
_ECHO = re.compile(
    r"(?i)(?<![a-z])(?:best|improv\w*|sav(?:ed|ing)|decreased|increased|reached|early.?stop\w*|"
    r"restor\w*|load(?:ed|ing)|final|lowest|highest|so far|overall|across|summary)(?![a-z])"
)
_MAY_MATTER = re.compile(
    r"(?i)epo|\bep|step|iter|round|val|test|dev|train|learn|loss|acc|err|auc|mse|mae|ppl"
)
_CELL_BREAK = re.compile(r"\s*[|\t]\s*|\s{2,}")
_ROW = re.compile(rf"(?:[\s|*+]|(?:{_NUMBER}|\d[\d:/]*|No log|None|-)(?:%|m?s)?(?![^\s|*]))+")

Span = tuple[int, int]


@dataclass(frozen=True)
class Form:
    """What is common to lines that a program printed with the same statement."""

    names: tuple[str, ...] = ()
    wording: str = ""
    """Its letters."""
    is_echo: bool = False
    """It speaks of a value, as in "improved to", rather than reporting a new one."""
    is_progress: bool = False
    """Its values are running ones, from within an epoch."""
    announces: bool = False
    """It says that the next line repeats the best one."""
    is_summary: bool = False
    phase: str | None = None
    """The split that it may lend to the next line, as a heading or a last batch does."""
    header: tuple[str, ...] = ()
    is_row: bool = False


@dataclass(frozen=True)
class Shape:
    form: Form
    spans: tuple[Span, ...] = ()
    """Where each of the form's named numbers is."""
    stamp: int = -1
    """Where its date and time start."""


def blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the matches, so that everything else stays where it was."""
    return pattern.sub(lambda found: " " * len(found[0]), text)


def without_colours(line: str) -> str:
    return _ESCAPE.sub("", line)


def printable(line: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", without_colours(line)).split())


def cells_of(line: str) -> list[str]:
    """The cells of a row that holds only numbers, times and blanks."""
    return re.findall(r"No log|[^\s|*]+", re.sub(r"(?<!\S)\+(?!\S)", "", blanked(_ESCAPE, line)))


def cell_values(title: str, cell: str) -> list[tuple[str, float]]:
    """What a cell of an aligned table gives, under the names that printed values have."""
    name, parts = normalise(title), cell.removesuffix("%").split("/")
    if ":" in cell:
        seconds = (
            reduce(lambda total, own: 60 * total + float(own or 0), cell.split(":"), 0.0)
            if cell.replace(":", "").isdecimal()
            else None
        )
        return [(SECONDS, seconds)] if name == "time" and seconds is not None else []
    if not all(re.fullmatch(_NUMBER, own) for own in parts):
        return []
    if name in (*EPOCH_NAMES, *STEP_NAMES):
        names = COUNTERS[:2] if name in EPOCH_NAMES else COUNTERS[2:]
        return list(zip(names, map(float, parts), strict=False))
    return [(title, float(parts[0]))] if parse_name(title).mode or name == RATE else []


def understand(line: str) -> Shape | None:
    """None for a line that says nothing of training."""
    text = blanked(_ESCAPE, line[:LONGEST_LINE])
    if not _MAY_MATTER.search(text):
        is_row = len(text) < 400 and len(cells_of(text)) > 1 and _is_row(text)
        return Shape(Form(is_row=True)) if is_row else None
    if header := _header(text):
        return Shape(Form(header=header))
    stamp = _STAMP.search(text)
    text, bar_end = _without_bar(blanked(_CLOCK, blanked(_PATH, text)))
    says_batch = "batch" in text.lower()
    fields, text, in_batches = _counters(text)
    metrics, lead, averaged = _metrics(text, has_counter=bool(fields))
    splits = {parse_name(name).split for name in metrics if parse_name(name).mode}
    is_scoring = splits <= {"val", "test"} and (averaged or (says_batch and LAST_STEP in fields))
    words = re.findall(r"[A-Za-z]{2,}", text)
    is_echo = bool(_ECHO.search(lead))
    if not metrics:
        if is_echo and re.search(r"(?i)best (iteration|round|epoch).{0,6}:\s*$", text):
            return Shape(Form(announces=True))
        if not fields and len(words) <= 5 and (phase := _phase(text)):
            return Shape(Form(phase=phase))
        if is_echo or len(words) > 4 or not fields:
            return None
    if took := _KERAS_SECONDS.search(text):
        metrics[SECONDS] = took.span(1)
    first = min((span[0] for span in metrics.values()), default=0)
    spans = dict(sorted((fields | metrics).items(), key=lambda item: item[1]))
    form = Form(
        names=tuple(spans),
        wording=" ".join(words[:12]) if metrics else "",
        is_echo=is_echo,
        phase=_phase(text) if is_scoring and averaged else None,
        is_progress=is_scoring
        or (averaged and bool(fields))
        or first < bar_end
        or (in_batches and not _has_validation(metrics)),
        is_summary="train_runtime" in text and "train_loss" in metrics,
    )
    unsigned = tuple((start + (text[start] == "+"), end) for start, end in spans.values())
    return Shape(form, unsigned, stamp.start() if stamp and _has_validation(metrics) else -1)


def _is_row(text: str) -> bool:
    return all(_ROW.fullmatch(cell) for cell in cells_of(text))


def _has_validation(names: dict[str, Span]) -> bool:
    return any(parse_name(name).split in ("val", "test") for name in names)


def _header(text: str) -> tuple[str, ...]:
    """The names over an aligned table that has a validation column."""
    if len(text) > 400 or re.search(r"[:=,]|(?<![\w@.-])\d", text):
        return ()
    spaced = [cell for cell in _CELL_BREAK.split(text.strip(" \t|")) if cell]
    for cells in (spaced, text.replace("|", " ").split()):
        meanings = [parse_name(cell) for cell in cells if len(cell.split()) <= 3]
        scored = any(own.split in ("val", "test") and own.mode for own in meanings)
        if scored and len(meanings) == len(cells) >= 2:
            return tuple(cell for cell in cells if cell != "cp")  # skorch's mark for a checkpoint.
    return ()


def _without_bar(text: str) -> tuple[str, int]:
    """Also where a progress bar's own values end. A print may follow it on the same line."""
    end = 0
    for bar in _BAR.finditer(text):
        end = bar.end()
        text = text[: bar.start()] + " " * (bar.start(1) - bar.start()) + text[bar.start(1) :]
    if end and re.search(r"[A-Za-z].*\d", text[end:]):
        return " " * end + text[end:], 0
    return text, end


def _counters(text: str) -> tuple[dict[str, Span], str, bool]:
    """The counters, the text without them, and whether the line counts batches of an epoch."""
    fields: dict[str, Span] = {}
    in_batches = bool(_KERAS_BATCHES.match(text))
    for pattern, names in [(_EPOCH, COUNTERS[:2]), (_STEP, COUNTERS[2:])]:
        if found := pattern.search(text):
            fields |= {name: found.span(n) for n, name in enumerate(names, start=1) if found[n]}
            text = text[: found.start()] + ";".ljust(len(found[0])) + text[found.end() :]
    if EPOCH not in fields and (found := _AFTER_TRAIN.search(text)):
        fields[EPOCH], in_batches = found.span(1), True
        text = text[: found.start(1)] + ";".ljust(len(found[1])) + text[found.end(1) :]
    found = _BRACKETED.search(text)
    before = text[: found.start()] if found else ""
    if found and not re.search(r"(?i)\d\.\d|(fold|trial|rank|gpu|seed)\W*$", before):
        number = found.span(1 if found[1] else 3)
        if EPOCH not in fields and not found[2] and "epoch" in before.lower():
            fields[EPOCH], in_batches = number, text[found.end() :].startswith("[")
        elif EPOCH in fields or (found[2] and _phase(before[-12:])):
            in_batches = in_batches or bool(found[2])
            if found[2] and STEP not in fields:
                fields[STEP] = number
        elif STEP not in fields and (found[2] or not before.strip()):
            fields[EPOCH if found[2] else STEP] = number
            fields |= {LAST_EPOCH: found.span(2)} if found[2] else {}
        text = text[: found.start()] + ";".ljust(len(found[0])) + text[found.end() :]
    return fields, text, in_batches or (EPOCH in fields and STEP in fields)


def _phase(text: str) -> str | None:
    """The last word that names a split, as it was printed."""
    words = [
        own for own in re.findall(r"(?<![\w/])[A-Za-z]+(?![\w/])", text) if own.lower() in _PHASES
    ]
    if not words:
        return None
    return words[-1] if words[-1].lower() in SPLITS else "val"


def _metrics(text: str, has_counter: bool) -> tuple[dict[str, Span], str, bool]:
    """Each named number, the text up to the first, and whether they have running averages."""
    metrics: dict[str, Span] = {}
    phase, quantity, lead, start, averaged = None, None, "", 0, False
    for found in _VALUE.finditer(text):
        before, start = text[start : found.start()].rstrip(_TRAILING), found.end()
        label = _NAME.search(before[-90:])
        name = _trimmed(label[0], bool(found["link"])) if label else ""
        free = before[: len(before) - len(name)]
        phase = _phase(free) or phase
        quantity = _quantity(free) or quantity
        # After a counter, best_loss=0.3 is one field among others, and says nothing of the rest.
        lead += "" if metrics else f" {free if has_counter else before}"
        if not name:
            continue
        meaning = parse_name(name)
        if meaning.mode and _phase(name.split()[-1]):  # As in "loss train 0.5 valid 0.6".
            quantity = _quantity(name)
        if meaning.split:
            phase = _phase(name) or phase
        if normalise(name) in (RATE, "learning rate"):
            metrics.setdefault(RATE, found.span("value"))
            continue
        if not meaning.key and quantity and "/" not in name:
            name = f"{name} {quantity}"
        elif not meaning.split and phase:
            name = f"{phase} {name}"
        if parse_name(name).is_decoy or not _NOT_THE_VALUE.isdisjoint(meaning.key):
            continue
        if pair := re.fullmatch(r"(?i)(train\w*)\s?/\s?(val\w*|test|dev)(.*)", name):
            if found["second"]:
                metrics[pair[1] + pair[3]], metrics[pair[2] + pair[3]] = (
                    found.span("value"),
                    found.span("second"),
                )
        elif found["second"]:  # As in 9800/10000 (98%).
            metrics |= {name: found.span("aside")} if found["percent"] else {}
        elif meaning.mode or ("." in found["value"] or found["value"].isalpha()):
            is_running = found["aside"] and "." in found["aside"] and not found["percent"]
            averaged = averaged or bool(is_running)
            if parse_name(name).mode or parse_name(name).split:
                metrics.setdefault(name, found.span("aside" if is_running else "value"))
    return metrics, lead if metrics else text, averaged


def _quantity(text: str) -> str | None:
    """A metric named once for the splits after it, as in "loss: train 0.5, val 0.6"."""
    words = [own for own in re.findall(r"[A-Za-z]\w*", text[-40:]) if parse_name(own).mode]
    return words[-1] if words else None


@lru_cache(maxsize=4096)
def _trimmed(label: str, is_linked: bool) -> str:
    """A name less the prose before it. Without : or = it must end in a word that is known."""

    def telling(word: str) -> bool:
        meaning = parse_name(word)
        first = normalise(word).partition(" ")[0]
        return bool(meaning.split or meaning.mode or first in {*_MODIFIERS, RATE, "learning"})

    words = label.split()
    if not (is_linked or telling(words[-1]) or words[-1] == "rate"):
        return ""
    first = next((at for at, word in enumerate(words) if telling(word)), None)
    if first is None:
        return words[-1]
    # "Training finished with loss" names a loss, and "val focal loss" a kind of one.
    while len(words) - first > 3 or any(own.lower() in _LINKING for own in words[first:]):
        first += 1
    return " ".join(words[first:])
